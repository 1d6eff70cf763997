"""Constrained decoding: GBNF grammars for tool calls and for JSON Schemas."""
