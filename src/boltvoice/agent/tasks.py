"""Calls that are held, running, or finished and not yet told to the model."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from boltvoice.agent.context import ToolContext
from boltvoice.agent.conventions import plain_data
from boltvoice.agent.events import ApprovalNeeded, Event, Status, ToolResult, ToolStarted
from boltvoice.agent.tools import Tool
from boltvoice.chat.messages import ToolCall
from boltvoice.settings import limits

logger = logging.getLogger(__name__)


def same_call(one: ToolCall, other: ToolCall) -> bool:
    return (one.name, one.arguments) == (other.name, other.arguments)


@dataclass(eq=False)
class Task:
    id: str
    call: ToolCall
    tool: Tool
    context: ToolContext
    owner: "Tasks"
    approval: asyncio.Future[bool] = field(default_factory=asyncio.Future)
    outcome: asyncio.Future[ToolResult] = field(default_factory=asyncio.Future)
    supplied: asyncio.Future[object] = field(default_factory=asyncio.Future)
    """The result, or the exception, of a tool that the application runs."""
    on_outcome: Callable[[ToolResult], None] | None = None
    """Set while a turn waits to use the outcome as the call's own result. Otherwise it becomes an update."""
    work: asyncio.Task[None] = field(init=False)

    @property
    def held(self) -> bool:
        return not self.approval.done()

    @property
    def so_far(self) -> ToolResult:
        if self.outcome.done():
            return self.outcome.result()
        if not self.held:
            return ToolResult(self.call, "pending", {"status": "pending", "task_id": self.id})
        step = "Ask the user to confirm." if self.tool.confirm is True else "Say that it needs approval."
        return ToolResult(self.call, "held", {"status": "not done yet", "task_id": self.id, "next": step})

    @property
    def update(self) -> dict[str, object]:
        """The body of its `TOOL UPDATE:`."""
        now = self.so_far
        detail = {"result": now.result} if now.status == "ok" else now.result
        return {"task_id": self.id, "tool": self.call.name, **detail}

    async def result(self, arguments: Any) -> object:
        if not self.tool.run_by_application:
            return await self.tool.run(arguments, self.context)
        if isinstance(result := await self.supplied, Exception):
            raise result
        return result


class Tasks:
    def __init__(self, emit: Callable[[Event], None], on_update: Callable[[], None]) -> None:
        self.unfinished: list[Task] = []
        self.untold: list[Task] = []
        """Finished after the model was told "pending"."""
        self.started = 0
        self._emit = emit
        self._on_update = on_update

    def start(self, call: ToolCall, tool: Tool, arguments: Any, context: ToolContext) -> Task:
        """Schedule a checked call. It begins only after the caller's next `await`."""
        self.started += 1
        task = Task(f"task_{self.started}", call, tool, context, self)
        if tool.confirm:
            self._emit(ApprovalNeeded(call))
        else:
            task.approval.set_result(True)
        task.work = asyncio.create_task(self._run(task, arguments))
        self.unfinished.append(task)
        return task

    def approve(self, task: Task, approved: bool) -> None:
        if task.held:
            task.approval.set_result(approved)
            if not approved:
                self._give_up(task, "denied", "It was not approved, so it was not done.")

    def cancel(self, task: Task) -> None:
        self._give_up(task, "cancelled", "It was cancelled.")

    async def _run(self, task: Task, arguments: Any) -> None:
        if task.held:
            await asyncio.wait([task.approval], timeout=limits().approval_seconds)
            self.approve(task, False)
        if task.outcome.done():
            return
        self._emit(ToolStarted(task.call))
        limit = asyncio.timeout(task.tool.timeout)
        try:
            async with limit:
                result = plain_data(await task.result(arguments))
            await asyncio.sleep(0)  # What the tool asked of its context lands before its result does.
            self._finish(task, "ok", result)
        except asyncio.CancelledError:
            self.cancel(task)
            raise
        except (Exception, SystemExit) as error:
            if limit.expired():
                reason = f"No answer within {task.tool.timeout:g} s. It may or may not have been done."
                self._give_up(task, "timeout", reason)
            else:
                logger.debug("The tool %s raised.", task.call.name, exc_info=True)
                self._finish(task, "error", {"error": f"{type(error).__name__}: {error}"})

    def _give_up(self, task: Task, status: Status, reason: str) -> None:
        if not task.outcome.done():
            task.context.cancelled.set()
            task.work.cancel()
            self._finish(task, status, {"error": reason})

    def _finish(self, task: Task, status: Status, result: object) -> None:
        if task.outcome.done():
            return
        outcome = ToolResult(task.call, status, result)
        task.outcome.set_result(outcome)
        self.unfinished.remove(task)
        self._emit(outcome)
        if task.on_outcome:
            task.on_outcome(outcome)
        else:
            self.untold.append(task)
            self._on_update()
