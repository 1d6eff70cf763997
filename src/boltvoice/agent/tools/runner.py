"""Running calls: checking them, holding them for approval, timing them out, and keeping their outcomes."""

import asyncio
import contextlib
import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from boltvoice.agent.events import ApprovalNeeded, Event, Status, ToolResult, ToolStarted
from boltvoice.agent.tools.attempt import Attempt
from boltvoice.agent.tools.base import FunctionTool, Tool
from boltvoice.agent.tools.context import Host
from boltvoice.agent.tools.failures import explain
from boltvoice.agent.tools.say import Say
from boltvoice.agent.values import plain_data
from boltvoice.chat.messages import ToolCall
from boltvoice.chat.unicode import valid_text
from boltvoice.scope import TaskScope
from boltvoice.settings import limits

logger = logging.getLogger(__name__)


def same_call(one: ToolCall, other: ToolCall) -> bool:
    return (one.name, one.arguments) == (other.name, other.arguments)


class ToolRun:
    """One call that passed its checks: held, then running, then finished."""

    def __init__(
        self, runner: "ToolRunner", call: ToolCall, tool: Tool, arguments: Mapping[str, Any], *, doubted: bool
    ) -> None:
        self.id = f"task_{runner.started}"
        self.call = call
        self.tool = tool
        self.arguments = arguments
        self.confirm = tool.confirm or doubted
        self.to_ask = True
        """Whether the user has yet to get a chance to answer its question."""
        self.superseded = False
        """Whether the user was asked about a later call of the same tool, such as a corrected one."""
        self.outcome: asyncio.Future[ToolResult] = asyncio.Future()
        self.supplied: asyncio.Future[object] = asyncio.Future()
        """The result, or the exception, of a tool that the application runs."""
        self.on_outcome: Callable[[ToolResult], None] | None = None
        """Set while the outcome can still be the call's own result. Otherwise it becomes a tool update."""
        self.attempt: Attempt | None = None
        self.words = ""
        """What the tool gave to `Say`."""
        self.hands_over = False
        self._runner = runner
        self._approval: asyncio.Future[bool] = asyncio.Future()
        if not self.confirm:
            self._approval.set_result(True)
        self._work = runner.scope.spawn(self._run())

    @property
    def held(self) -> bool:
        return not self._approval.done()

    @property
    def unannounced(self) -> bool:
        """Whether its outcome is no news: someone stopped it, or another agent speaks next."""
        return self.hands_over or self.so_far.status in ("cancelled", "denied")

    @property
    def so_far(self) -> ToolResult:
        if self.outcome.done():
            return self.outcome.result()
        if not self.held:
            return ToolResult(self.call, "pending", {"status": "pending", "task_id": self.id})
        step = "Ask the user to confirm." if self.confirm is True else "Say that it needs approval."
        return ToolResult(self.call, "held", {"status": "not done yet", "task_id": self.id, "next": step})

    @property
    def update(self) -> dict[str, object]:
        """The body of its `TOOL UPDATE:`."""
        now = self.so_far
        detail = {"result": now.result} if now.status == "ok" else now.result
        return {"task_id": self.id, "tool": self.call.name, **detail}

    def approve(self, approved: bool) -> None:
        if self.held:
            self._approval.set_result(approved)
            if not approved:
                self._give_up("denied", "It was not approved, so it was not done.")

    def cancel(self) -> None:
        self._give_up("cancelled", "It was cancelled.")

    async def _run(self) -> None:
        if self.held:
            await asyncio.wait([self._approval], timeout=limits().approval_seconds)
            self.approve(False)
        if self.outcome.done():
            return
        runner = self._runner
        runner.emit(ToolStarted(self.call))
        if not self.tool.run_by_application:
            self.attempt = self.attempt or runner.attempt(self.tool, self.arguments)
            self.attempt.committed.set_result(None)
        work = self.attempt.task if self.attempt else self.supplied
        try:
            await asyncio.wait([work], timeout=self.tool.timeout)
            await asyncio.sleep(0)  # What the tool asked of its context lands before its result does.
        except asyncio.CancelledError:
            self.cancel()
            raise
        if not work.done():
            reason = f"No answer within {self.tool.timeout:g} s. It may or may not have been done."
            self._give_up("timeout", reason)
        elif work.cancelled():
            self.cancel()
        else:
            self._take(work.result())

    def _take(self, value: object) -> None:
        if not isinstance(value, BaseException):
            try:
                if handed_over := self._runner.host.hand_over(value):
                    self.hands_over, value = True, handed_over
                result = self._runner.result_of(value.result if isinstance(value, Say) else value)
            except Exception as error:
                value = error
            else:
                self.words = value.text.strip() if isinstance(value, Say) else ""
                return self._finish("ok", result)
        logger.error("The tool %s failed.", self.call.name, exc_info=value)
        module = self.tool.signature.module if isinstance(self.tool, FunctionTool) else self.tool.__module__
        return self._finish("error", {"error": self._runner.fit(explain(value, module))})

    def _give_up(self, status: Status, reason: str) -> None:
        if not self.outcome.done():
            if self.attempt:
                self.attempt.cancel()
            self._work.cancel()
            self._finish(status, {"error": reason})

    def _finish(self, status: Status, result: object) -> None:
        if not self.outcome.done():
            self.outcome.set_result(ToolResult(self.call, status, result))
            self._runner.settle(self)


class ToolRunner:
    """The calls of one visit."""

    def __init__(
        self, host: Host, scope: TaskScope, emit: Callable[[Event], None], on_update: Callable[[], None]
    ) -> None:
        self.unfinished: list[ToolRun] = []
        self.untold: list[ToolRun] = []
        """Finished after the model was told "pending"."""
        self.started = 0
        self.host = host
        self.scope = scope
        self.emit = emit
        self.fit: Callable[[Any], Any] = lambda result: result
        """Cuts a result that is too long for the context."""
        self._on_update = on_update

    @property
    def awaiting_consent(self) -> list[ToolRun]:
        """The held calls that the user may approve."""
        return [run for run in self.unfinished if run.held and run.confirm is True and not run.superseded]

    def supersede(self, calls: Sequence[ToolCall]) -> list[ToolRun]:
        """Return the held runs of these calls. The user is not asked again about others of their tools."""
        for run in self.unfinished:
            if any(call.name == run.call.name for call in calls):
                run.superseded = not any(same_call(call, run.call) for call in calls)
        return [run for run in self.awaiting_consent if any(same_call(call, run.call) for call in calls)]

    def start(
        self, call: ToolCall, tools: Sequence[Tool], earlier: Iterable[ToolResult], *, doubted: bool
    ) -> ToolRun | ToolResult:
        """Schedule a call, which begins only after the caller's next `await`, or return why it cannot run.

        It may repeat no call that is under way or among the `earlier`. A `doubted` one needs approval.
        """
        for result in (*(run.so_far for run in self.unfinished + self.untold), *earlier):
            if same_call(result.call, call):
                return ToolResult(call, "repeated", result.result)
        if (tool := next((tool for tool in tools if tool.name == call.name), None)) is None:
            known = ", ".join(tool.name for tool in tools) or "none"
            fault = f"There is no tool {call.name}. The tools are: {known}."
            return ToolResult(call, "invalid", {"error": fault})
        try:
            arguments = tool.check(call.arguments)
        except Exception as error:  # A validator of the user's own may raise anything.
            return ToolResult(
                call, "invalid", {"error": valid_text(f"Not done. The arguments are wrong: {error}")}
            )
        self.started += 1
        self.unfinished.append(run := ToolRun(self, call, tool, arguments, doubted=doubted))
        if run.held:
            self.emit(ApprovalNeeded(call))
        return run

    def start_early(self, call: ToolCall, tools: Sequence[Tool]) -> Attempt | None:
        """Start a call of a speculation, if its tool is read-only and its arguments are right."""
        for tool in tools:
            if tool.name == call.name and tool.read_only and not (tool.background or tool.run_by_application):
                with contextlib.suppress(Exception):
                    return self.attempt(tool, tool.check(call.arguments))
        return None

    def attempt(self, tool: Tool, arguments: Mapping[str, Any]) -> Attempt:
        return Attempt(tool.name, partial(tool.run, arguments), self.host, self.scope)

    def result_of(self, value: object) -> Any:
        """Return what a tool returned as its call's result. What could never be shown is not even read."""
        return self.fit(plain_data(value, most_values=limits().tool_result_bytes))

    def settle(self, run: ToolRun) -> None:
        self.unfinished.remove(run)
        self.emit(run.so_far)
        if run.on_outcome:
            run.on_outcome(run.so_far)
        else:
            self.untold.append(run)
            self._on_update()
