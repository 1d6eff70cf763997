"""The model as the server's clients reach it: each conversation is counted, and its failures are logged."""

import asyncio
import logging
import time
import weakref
from typing import Any

from boltvoice.agent.conversation import Conversation, core_of
from boltvoice.agent.core import Core
from boltvoice.agent.definition import Agent
from boltvoice.agent.events import Event, ToolResult, ToolStarted, TurnFinished, TurnStarted
from boltvoice.agent.model import Model
from boltvoice.errors import BoltvoiceError
from boltvoice.server import logs
from boltvoice.server.engine import ServedEngine
from boltvoice.server.metrics import Metrics

logger = logging.getLogger(__name__)


class ServedModel(Model):
    engine: ServedEngine

    def __init__(self, engine: ServedEngine, max_tokens: int, metrics: Metrics) -> None:
        super().__init__(engine, max_tokens)
        self.cores: weakref.WeakKeyDictionary[Core, str | None] = weakref.WeakKeyDictionary()
        """Every conversation, with what the log calls it."""
        self._metrics = metrics

    def conversation(self, agent: Agent, **options: Any) -> Conversation:
        conversation = super().conversation(agent, **options)
        core = core_of(conversation)
        core.listeners.append(_Monitor(core, self._metrics).follow)
        _, self.cores[core] = logs.subject()
        return conversation

    async def aclose(self) -> None:
        """End the conversations. The engine is left to whoever loaded it."""
        await asyncio.gather(*(core.aclose() for core in self.cores))


class _Monitor:
    def __init__(self, core: Core, metrics: Metrics) -> None:
        self._core = core
        self._metrics = metrics
        self._turn_began = 0.0
        self._calls_began: dict[str, float] = {}

    def follow(self, event: Event) -> None:
        match event:
            case TurnStarted():
                self._turn_began = time.perf_counter()
            case TurnFinished():
                self._turn_ended(event)
            case ToolStarted(call):
                self._calls_began[call.id] = time.perf_counter()
            case ToolResult(status=status) if status not in ("pending", "held"):
                self._call_ended(event)

    def _turn_ended(self, turn: TurnFinished) -> None:
        seconds = time.perf_counter() - self._turn_began
        outcome = "failed" if turn.error else "interrupted" if turn.interrupted else "ok"
        agent = self._core.options.agent.name or ""
        self._metrics.turns.labels(agent, outcome).inc()
        self._metrics.turn_seconds.labels(agent, outcome).observe(seconds)
        if isinstance(turn.error, BoltvoiceError):  # The core logs any other, with its traceback.
            logger.error("The turn failed: %s", turn.error)
        else:
            logger.debug("The turn ended in %.3f s: %s.", seconds, outcome)

    def _call_ended(self, result: ToolResult) -> None:
        agent, call = self._core.options.agent, result.call
        # A name that a client or the model chose would make labels without bound.
        is_own = any(tool.name == call.name and not tool.run_by_application for tool in agent.tools)
        labels = agent.name or "", call.name if is_own else "other"
        self._metrics.tool_calls.labels(*labels, result.status).inc()
        if (began := self._calls_began.pop(call.id, None)) is not None:
            self._metrics.tool_seconds.labels(*labels).observe(time.perf_counter() - began)
        level = logging.INFO if result.status == "cancelled" else logging.DEBUG  # The runner logs failures.
        logger.log(level, "The call %s of %s ended: %s.", call.id, call.name, result.status)
