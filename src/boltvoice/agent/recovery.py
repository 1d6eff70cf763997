"""Crash recovery: what to do about the calls that were under way when a conversation's process ended."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from boltvoice.agent.events import ToolResult
from boltvoice.agent.tools.runner import ToolRun, same_call
from boltvoice.chat.messages import ToolCall

_UNKNOWN = {
    "status": "outcome unknown",
    "error": "The program stopped while this ran, so it may or may not have been done. "
    "Tell the user, and do not call it again.",
}
_NEVER_APPROVED = {"error": "The program stopped before it was approved, so it was not done."}


@dataclass(slots=True)
class Recovery:
    updates: list[Mapping[str, object]] = field(default_factory=list)
    """What the model is told before it next speaks."""
    recent: list[ToolResult] = field(default_factory=list)
    """Calls whose outcome the user may never have heard. Until a turn is complete, none is made again."""
    doubtful: list[ToolCall] = field(default_factory=list)
    """Calls of unknown outcome. However much later, one is made again only once it is approved."""

    def add_unfinished(self, run: ToolRun, *, tell: bool) -> None:
        if not run.held:
            self.recent.append(ToolResult(run.call, "unknown", _UNKNOWN))
            self.doubtful.append(run.call)
        if tell:
            verdict = _NEVER_APPROVED if run.held else _UNKNOWN
            self.updates.append({"task_id": run.id, "tool": run.call.name, **verdict})

    def add_logged(self, call: ToolCall) -> None:
        """Add a call that began after the last write, so that the history does not have it."""
        if not self.doubts(call):
            self.recent.append(ToolResult(call, "unknown", _UNKNOWN))
            self.doubtful.append(call)
            self.updates.append({"tool": call.name, "arguments": dict(call.arguments), **_UNKNOWN})

    def doubts(self, call: ToolCall) -> bool:
        return any(same_call(call, earlier) for earlier in self.doubtful)
