"""A visit's `on_start` and `on_end`, and the transcript and timings that its end reports."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable
from datetime import UTC, datetime

from boltvoice.agent.definition import Agent
from boltvoice.agent.events import ConversationEnded, EndReason, Event, ReplyText, TurnStarted
from boltvoice.agent.history import Trimming
from boltvoice.agent.tools.attempt import Attempt
from boltvoice.agent.visit import Visit
from boltvoice.chat.messages import Message
from boltvoice.scope import TaskScope
from boltvoice.threads import call_anywhere

logger = logging.getLogger(__name__)

_HOOK_SECONDS = 10.0
_LATENCIES_KEPT = 10_000


class Hooks:
    """Making one calls `on_start`."""

    def __init__(self, agent: Agent, visit: Visit, scope: TaskScope) -> None:
        self.latencies_ms: deque[float] = deque(maxlen=_LATENCIES_KEPT)
        self._on_end = agent.on_end
        self._visit = visit
        self._scope = scope
        self._started, self._clock = datetime.now(UTC), time.perf_counter()
        self._asked_at: float | None = None
        self._trimmed: list[Message] = []
        self.running = scope.spawn(self._call("on_start", agent.on_start)) if agent.on_start else None

    def follow(self, event: Event) -> None:
        match event:
            case TurnStarted(cause):
                self._asked_at = time.perf_counter() if cause == "user" else None
            case ReplyText() if self._asked_at:
                self.latencies_ms.append(round((time.perf_counter() - self._asked_at) * 1000, 1))
                self._asked_at = None
            case Trimming(dropped) if self._on_end:
                self._trimmed += dropped

    def end(self, reason: EndReason) -> ConversationEnded:
        """Call `on_end`, and return what it is given."""
        transcript = (*self._trimmed, *self._visit.history.messages())
        seconds = time.perf_counter() - self._clock
        ended = ConversationEnded(reason, transcript, self._started, seconds, tuple(self.latencies_ms))
        if self._on_end:
            self.running = self._scope.spawn(self._call("on_end", self._on_end, ended, after=self.running))
        return ended

    async def _call(
        self, name: str, hook: Callable[..., object], *more: object, after: "asyncio.Task[None] | None" = None
    ) -> None:
        if after:
            await after
        attempt = Attempt(name, lambda context: call_anywhere(hook, context, *more), self._visit, self._scope)
        attempt.committed.set_result(None)
        await asyncio.wait([attempt.task], timeout=_HOOK_SECONDS)
        if not attempt.task.done():
            logger.error("The agent's %s took over %g s, and was given up.", name, _HOOK_SECONDS)
            attempt.cancel()
        elif isinstance(error := attempt.task.result(), BaseException):
            logger.error("The agent's %s failed.", name, exc_info=error)
