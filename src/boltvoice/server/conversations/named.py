"""A conversation that a client has named, and the bounded set of them."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable
from dataclasses import replace

from boltvoice.agent.definition import Agent
from boltvoice.agent.events import Event, TurnFinished
from boltvoice.agent.model import Model
from boltvoice.agent.tools import Tool
from boltvoice.chat.wire import tools_from_wire
from boltvoice.server import briefing
from boltvoice.server.admission import Admission
from boltvoice.server.bodies import check_length
from boltvoice.server.conversations import shapes
from boltvoice.server.conversations.journal import Journal
from boltvoice.server.refusals import Refusal, try_later
from boltvoice.settings import limits

_JOURNAL_BYTES = 256_000
_MOST_UNANSWERED = 4
_ABANDONED_SECONDS = 3600


class Named:
    def __init__(self, model: Model, agent: Agent, tools: list[shapes.ClientTool]) -> None:
        self.agent = agent
        self.tools = tools
        self.calls: dict[str, shapes.UnfinishedCall] = {}
        self.journal = Journal(_JOURNAL_BYTES)
        self.conversation = model.conversation(_equipped(agent, tools, model.engine.context))
        self._unanswered = 0
        self._recording = asyncio.create_task(self._record(self.conversation.events()))

    def send(self, text: str, queue: Admission) -> asyncio.Future[TurnFinished]:
        """The message holds a place in the queue until it is answered, whether or not its sender waits."""
        if self._unanswered >= _MOST_UNANSWERED:
            raise try_later(429, "conversation_busy", "Earlier messages are unanswered. Wait, or interrupt.")
        with contextlib.ExitStack() as stack:
            stack.enter_context(queue.place())
            finished = asyncio.ensure_future(self.conversation.send(text))
            place = stack.pop_all()

        def answered(_: object) -> None:
            self._unanswered -= 1
            place.close()

        self._unanswered += 1
        finished.add_done_callback(answered)
        return finished

    async def aclose(self) -> None:
        await self.conversation.aclose()
        await self._recording

    async def _record(self, events: AsyncIterator[Event]) -> None:
        try:
            async for event in events:
                if wire := shapes.event_to_wire(event):
                    self._track(wire)
                    self.journal.add(wire)
        finally:
            self.journal.close()

    def _track(self, event: shapes.WireEvent) -> None:
        match event:
            case shapes.CallBegun(type="approval_needed", call=call):
                self.calls[call.id] = shapes.UnfinishedCall(call=call, status="held")
            case shapes.CallBegun(call=call):
                self.calls[call.id] = shapes.UnfinishedCall(call=call, status="running")
            case shapes.ToolResult(call=call, status=status) if status not in ("pending", "held"):
                self.calls.pop(call.id, None)


class Directory:
    """When it is full, a conversation that nobody has used or watched for an hour makes way."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self.open: dict[str, Named] = {}
        self._used: dict[str, float] = {}
        self._clock = clock
        self._most = limits().conversations

    def __getitem__(self, name: str) -> Named:
        if name not in self.open:
            raise Refusal(404, "conversation_not_found", f"There is no conversation {name!r}. PUT it first.")
        self._used[name] = self._clock()
        return self.open[name]

    async def ensure(self, name: str, model: Model, agent: Agent, opening: shapes.Opening) -> bool:
        """Begin the conversation unless it exists, and set its state. Returns whether it is new."""
        briefing.check_state(dict(agent.state) | opening.state)
        while name not in self.open and len(self.open) >= self._most:
            await self.end(self._abandoned())
        if is_new := name not in self.open:
            self.open[name] = Named(model, agent, opening.tools)
        named = self[name]
        if (named.agent, named.tools) != (agent, opening.tools):
            raise Refusal(
                409, "conversation_exists", f"{name!r} has another agent or other tools. DELETE it first."
            )
        briefing.set_state(named.conversation, opening.state)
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
            if self._clock() - self._used[name] > _ABANDONED_SECONDS and not self.open[name].journal.readers:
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
