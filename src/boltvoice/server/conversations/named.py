"""A conversation that a client has named, and the bounded set of them."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import replace

from boltvoice.agent.conversation import core_of
from boltvoice.agent.core import Closed
from boltvoice.agent.definition import Agent
from boltvoice.agent.events import Event, TurnFinished
from boltvoice.agent.model import Model
from boltvoice.agent.response import Response
from boltvoice.agent.tools import Tool
from boltvoice.agent.window import Options
from boltvoice.chat.wire import tools_from_wire
from boltvoice.server import state_limits
from boltvoice.server.admission import Admission
from boltvoice.server.conversations import shapes
from boltvoice.server.conversations.event_log import EventLog
from boltvoice.server.http.bodies import check_length
from boltvoice.server.http.refusals import Refusal, try_later
from boltvoice.settings import limits

_LOG_BYTES = 256_000
_MOST_UNANSWERED = 4
_ABANDONED_SECONDS = 3600


class Named:
    def __init__(
        self,
        model: Model,
        agent: Agent,
        opening: shapes.Opening,
        queue: Admission | None,
        stored_as: str | None,
    ) -> None:
        self.agent = agent
        self.tools = opening.tools
        self.calls: dict[str, shapes.UnfinishedCall] = {}
        self.log = EventLog(_LOG_BYTES)
        equipped = _equipped(agent, opening.tools, model.engine.context)
        self.conversation = model.conversation(
            equipped, name=stored_as, caller=opening.caller, data=opening.data
        )
        self.core = core_of(self.conversation)
        self.core.listeners.append(self._record)
        if queue:
            queue.govern(self.core)
        self._unanswered = 0
        for outcome in self.core.unknown_calls:
            self._record(outcome)

    def send(self, text: str) -> asyncio.Future[tuple[shapes.TurnFinished, Exception | None]]:
        """Queue a message. It is answered whether or not its sender waits."""
        if self._unanswered >= _MOST_UNANSWERED:
            raise try_later(429, "conversation_busy", "Earlier messages are unanswered. Wait, or interrupt.")
        finished: asyncio.Future[tuple[shapes.TurnFinished, Exception | None]] = asyncio.Future()

        def answered(response: Response) -> None:
            assert response.result is not None
            self._unanswered -= 1
            finished.set_result((shapes.turn_to_wire(response), response.result.error))

        self.core.respond(to=text, on_written=answered)
        self._unanswered += 1
        return finished

    async def aclose(self) -> None:
        await self.conversation.aclose()

    def _record(self, event: Event) -> None:
        if isinstance(event, Closed):
            self.log.close()
        finished = isinstance(event, TurnFinished)
        if wire := shapes.turn_to_wire(self.core.responses[-1]) if finished else shapes.event_to_wire(event):
            self._track(wire)
            self.log.add(wire)

    def _track(self, event: shapes.WireEvent) -> None:
        match event:
            case shapes.CallBegun(type="approval_needed", call=call):
                self.calls[call.id] = shapes.UnfinishedCall(call=call, status="held")
            case shapes.CallBegun(call=call):
                self.calls[call.id] = shapes.UnfinishedCall(call=call, status="running")
            case shapes.ToolResult(call=call, status=status) if status not in ("pending", "held"):
                self.calls.pop(call.id, None)


class Directory:
    """When it is full, one that has ended, or that nobody has used or watched for an hour, makes way."""

    def __init__(self, clock: Callable[[], float] = time.monotonic, *, store: bool = False) -> None:
        self._store = store
        self.open: dict[str, Named] = {}
        self._used: dict[str, float] = {}
        self._clock = clock
        self._most = limits().conversations

    def __getitem__(self, name: str) -> Named:
        if name not in self.open:
            raise Refusal(404, "conversation_not_found", f"There is no conversation {name!r}. PUT it first.")
        self._used[name] = self._clock()
        return self.open[name]

    async def ensure(
        self, name: str, model: Model, agent: Agent, opening: shapes.Opening, queue: Admission | None = None
    ) -> bool:
        """Begin the conversation unless it exists, and set its state. Returns whether it is new."""
        if name in self.open and self.open[name].core.closed:
            await self.end(name)
        if name not in self.open:
            if queue and queue.closed:
                queue.check()
            options = Options(_equipped(agent, opening.tools, model.engine.context), model.max_tokens)
            state_limits.check_state(dict(agent.state) | opening.state, options, model.engine)
        while name not in self.open and len(self.open) >= self._most:
            await self.end(self._abandoned())
        if is_new := name not in self.open:
            self.open[name] = Named(model, agent, opening, queue, name if self._store else None)
        named = self[name]
        if (named.agent.name, named.tools) != (agent.name, opening.tools):
            raise Refusal(
                409, "conversation_exists", f"{name!r} has another agent or other tools. DELETE it first."
            )
        state_limits.set_state(named.conversation, opening.state, model.engine)
        return is_new

    async def end(self, name: str) -> None:
        named = self[name]
        del self.open[name], self._used[name]
        await named.aclose()

    async def aclose(self) -> None:
        while self.open:
            await self.end(next(iter(self.open)))

    def _abandoned(self) -> str:
        for name in sorted(self.open, key=self._used.__getitem__):
            named, unused = self.open[name], self._clock() - self._used[name] > _ABANDONED_SECONDS
            if named.core.closed or (unused and not named.log.readers):
                return name
        raise try_later(
            429,
            "too_many_conversations",
            f"There are {self._most} conversations. DELETE one, or raise BOLTVOICE_MAX_CONVERSATIONS.",
        )


def _equipped(agent: Agent, tools: list[shapes.ClientTool], context: int) -> Agent:
    described = [tool.model_dump() for tool in tools]
    check_length(len(str(described)), context)
    tools_from_wire([{"function": tool} for tool in described])
    return replace(agent, tools=[*agent.tools, *(Tool(**tool) for tool in described)])
