"""The calls of one turn: which may run, and how their results reach the history."""

import asyncio
import functools
from collections.abc import Callable, Sequence
from dataclasses import replace

from boltvoice.agent.context import ToolContext
from boltvoice.agent.conventions import cut
from boltvoice.agent.definition import Agent
from boltvoice.agent.events import Event, ToolResult
from boltvoice.agent.tasks import Task, same_call
from boltvoice.agent.visit import Visit
from boltvoice.chat.messages import Message, ToolCall
from boltvoice.chat.notation import compact
from boltvoice.settings import limits


class Calls:
    def __init__(self, agent: Agent, visit: Visit, emit: Callable[[Event], None]) -> None:
        self.results: dict[str, ToolResult] = {}
        """By call id, in the order of the calls."""
        self.announced: list[ToolResult] = []
        """The outcomes that this turn tells of. A small model is tempted to make those calls again."""
        self._tools = {tool.name: tool for tool in agent.tools}
        self._patience = agent.promote_after
        self._visit = visit
        self._emit = emit
        self._awaited: list[Task] = []

    @property
    def going_in_circles(self) -> bool:
        return any(result.status == "repeated" for result in self.results.values())

    async def make(self, calls: Sequence[ToolCall]) -> None:
        """Put a result for each call into the history, and only then let any of them run."""
        for call in calls:
            self._admit(call)
        if self._awaited:
            await asyncio.wait([task.outcome for task in self._awaited], timeout=self._patience)
        self.stop_waiting()

    def stop_waiting(self) -> None:
        """What still runs goes on in the background. Its result in the history already says "pending"."""
        for task in self._awaited:
            task.on_outcome = None
            if not task.outcome.done():
                self._emit(task.so_far)
        self._awaited = []

    def _admit(self, call: ToolCall) -> None:
        verdict = self._repeat_of(call) or self._start(call)
        result = verdict.so_far if isinstance(verdict, Task) else verdict
        self.results[call.id] = result
        message = Message("tool", _text_of(result), tool_call_id=call.id)
        self._visit.history.add(message)
        if isinstance(verdict, Task) and not (verdict.held or verdict.tool.background):
            verdict.on_outcome = functools.partial(self._settle, message)
            self._awaited.append(verdict)
        else:
            self._emit(result)

    def _start(self, call: ToolCall) -> Task | ToolResult:
        if (tool := self._tools.get(call.name)) is None:
            known = ", ".join(self._tools) or "none"
            return ToolResult(
                call, "invalid", {"error": f"There is no tool {call.name}. The tools are: {known}."}
            )
        try:
            arguments = tool.check(call.arguments)
        except Exception as error:  # A validator of the user's own may raise anything.
            return ToolResult(call, "invalid", {"error": f"Not done. The arguments are wrong: {error}"})
        if self._visit.aftermath.doubts(call):
            tool = replace(tool, confirm=tool.confirm or True)
        task = self._visit.tasks.start(call, tool, arguments, ToolContext(self._visit))
        self._ask_about(task)
        return task

    def _repeat_of(self, call: ToolCall) -> ToolResult | None:
        tasks = self._visit.tasks
        for task in (*tasks.unfinished, *tasks.untold):
            if same_call(task.call, call):
                self._ask_about(task)
                return ToolResult(call, "repeated", task.so_far.result)
        for earlier in (*self._visit.aftermath.recent, *self.announced, *self.results.values()):
            if same_call(earlier.call, call):
                return ToolResult(call, "repeated", earlier.result)
        return None

    def _ask_about(self, task: Task) -> None:
        if task.held and task.tool.confirm is True and task not in self._visit.asked:
            self._visit.asked.append(task)

    def _settle(self, pending: Message, outcome: ToolResult) -> None:
        self.results[outcome.call.id] = outcome
        self._visit.history.rewrite(pending, _text_of(outcome))


def _text_of(result: ToolResult) -> str:
    shown = result.result
    if result.status == "repeated":
        shown = {"note": "Not run again: the same call was already made.", "that_call": shown}
    text = shown if isinstance(shown, str) else compact(shown)
    return cut(text, limits().tool_result_bytes)
