"""Agents, their tools and their conversations."""
