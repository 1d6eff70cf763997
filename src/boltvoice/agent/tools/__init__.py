"""Tools: defining them, and running their calls."""

from boltvoice.agent.tools.base import DEFAULT_TIMEOUT, Confirm, Tool, tool

__all__ = ["DEFAULT_TIMEOUT", "Confirm", "Tool", "tool"]
