"""Parsing a model's streamed output into reasoning, text and tool calls."""
