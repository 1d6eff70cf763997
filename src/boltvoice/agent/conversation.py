"""A long-lived conversation: its inputs, its events, and what the agent does next."""

import asyncio
import logging
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Iterable, Mapping
from typing import Any

import pydantic

from boltvoice.agent.conventions import checked_notice, user_message
from boltvoice.agent.definition import Agent
from boltvoice.agent.draft import Draft
from boltvoice.agent.events import ConversationReset, Event, TurnFinished
from boltvoice.agent.journal import Journal
from boltvoice.agent.lookahead import Lookahead
from boltvoice.agent.store import Heading
from boltvoice.agent.tasks import Task
from boltvoice.agent.turn import Cue, Turn, resolve
from boltvoice.agent.visit import Visit
from boltvoice.agent.window import Window
from boltvoice.broadcast import Broadcast
from boltvoice.chat.messages import Message
from boltvoice.engine.protocol import Engine, Request
from boltvoice.errors import InputError

logger = logging.getLogger(__name__)


class Conversation:
    """Made by `Model.conversation`. No input blocks, and all belong on the event loop's thread."""

    def __init__(
        self, agent: Agent, engine: Engine, *, max_tokens: int, data: Any = None, name: str | None = None
    ) -> None:
        self.agent = agent
        self._loop = asyncio.get_running_loop()
        self._usually_thinks = agent.thinking is True and engine.can_think
        self._may_think = bool(agent.thinking) and engine.can_think
        self._window = Window(agent, engine, max_tokens)
        self._lookahead = Lookahead(engine)
        self._events: Broadcast[Event] = Broadcast()
        self._state: dict[str, Any] = {}
        self._data = data
        self._visit = self._new_visit()
        self._visit.set_state(agent.state)
        self._leftovers: list[Task] = []
        self._cues: deque[Cue] = deque()
        self._turn: Turn | None = None
        self._busy = False
        self._idle_timer: asyncio.TimerHandle | None = None
        self._reset_at: float | None = None
        self._progressed = asyncio.Event()
        heading = Heading(agent.name, engine.name, self._window.system.content, self._window.tools)
        self._journal = None if name is None else Journal(name, heading, self._visit)
        self._unknown = [outcome for outcome in self._visit.aftermath.recent if outcome.status == "unknown"]
        for outcome in self._unknown:
            logger.warning(
                "A call of %s was running when this conversation last ended: outcome unknown. "
                "It is not run again.",
                outcome.call.name,
            )

    def events(self) -> AsyncIterator[Event]:
        """Everything that happens from this call on, until the conversation is closed.

        Before a stored conversation's first new turn, they begin with the calls whose outcome is unknown.
        """
        events = self._events.subscribe()
        for outcome in self._unknown:
            events.put(outcome)
        return events

    @property
    def messages(self) -> tuple[Message, ...]:
        """The history as the model sees it, without the instructions."""
        return self._visit.history.messages()

    def send(self, text: str, *, as_type: Any = None) -> Awaitable[TurnFinished]:
        """Give the agent a user's message. It answers after any turn that is under way.

        Await the result to wait for the answer, or leave it and read `events`. With `as_type`, a pydantic
        model or any type that pydantic knows, the answer is an instance in `TurnFinished.value`.
        """
        if self._events.closed:
            raise InputError("This conversation is closed.")
        if not text.strip():
            raise InputError("The message is empty.")
        cue = Cue(text.strip(), None if as_type is None else pydantic.TypeAdapter(as_type))
        self._cues.append(cue)
        self._wake()
        return cue.finished

    def set_state(self, facts: Mapping[str, object] | None = None, /, **more: object) -> None:
        """Set changing facts. The model is told before it next speaks, if they changed. None removes one."""
        self._visit.set_state({**(facts or {}), **more})

    def notify(self, text: str) -> None:
        """Tell the agent that something happened. It speaks about that at the next pause."""
        self._visit.notify(checked_notice(text))

    def approve(self, call_id: str, approved: bool = True) -> None:
        """Let a held call run, or refuse it."""
        task = self._unfinished(call_id)
        if not task.held:
            raise InputError(f"The call {call_id} is not waiting for approval.")
        task.owner.approve(task, approved)

    def tool_result(self, call_id: str, result: object) -> None:
        """Finish a call of a `Tool` that the application runs. An exception as `result` reports a failure."""
        task = self._unfinished(call_id)
        if task.held or not task.tool.run_by_application or task.supplied.done():
            raise InputError(f"The call {call_id} is not waiting for a result.")
        task.supplied.set_result(result)

    def cancel(self, call_id: str) -> None:
        """Stop a call that is held or running."""
        task = self._unfinished(call_id)
        task.owner.cancel(task)

    def interrupt(self, heard: str | None = None) -> None:
        """Stop the agent's reply. Calls that have begun go on, and stay in the history.

        `heard` is the start of the reply, as far as it reached the user; the history keeps only that much.
        A reply that is complete but still being played can be cut too.
        """
        turn = self._turn
        if turn is None:
            return
        if self._answering:
            turn.stop()
        if heard is not None and turn.in_history:
            self._visit.history.keep_heard(len(heard))
            if not heard.strip():
                self._visit.asked = []
                if turn.news:  # Nobody heard it, so it is still news.
                    self._visit.notify(turn.news)
                    turn.news = ""
            if self._journal:
                self._journal.save()
        self._wake()

    def reset(self) -> None:
        """Start afresh for the next person. Work under way finishes, but they are not told of it.

        The application's state and `data` stay. Calls that still wait for approval are refused.
        """
        self._abandon_turns()
        old = self._visit.tasks
        for task in list(old.unfinished):
            old.approve(task, False)
        self._leftovers = [task for task in self._leftovers + old.unfinished if not task.outcome.done()]
        self._visit, self._reset_at = self._new_visit(), None
        if self._journal:
            self._journal.begin_visit(self._visit, self._leftovers)
        self._events.emit(ConversationReset())
        self._lookahead.read(self._upcoming("", self._usually_thinks))
        self._wake()

    async def warm(self) -> None:
        """Read the instructions and tools now, so that the first answer is as quick as any."""
        for thinking in dict.fromkeys((self._may_think, self._usually_thinks)):
            await self._lookahead.read_now(self._upcoming("", thinking))

    async def settled(self) -> None:
        """Wait until every message is answered and every running call is finished and announced."""
        while not self.idle:
            self._progressed.clear()
            await self._progressed.wait()

    async def aclose(self) -> None:
        """End the events, and cancel whatever still runs."""
        work = [self._turn.work] if self._turn else []
        self._abandon_turns()
        if self._journal:
            self._journal.close()
        for task in self._all_unfinished():
            task.owner.cancel(task)
            work.append(task.work)
        self._events.close()
        self._advance()
        await asyncio.gather(*work, self._lookahead.aclose(), return_exceptions=True)

    def seed(self, messages: Iterable[Message]) -> None:
        """Not public. Give a new conversation the past that a server's client kept."""
        self._visit.history.seed(messages)

    @property
    def state(self) -> Mapping[str, Any]:
        """Not public. The application's facts, without those that tools set."""
        return self._state

    @property
    def untold_notices(self) -> tuple[str, ...]:
        """Not public."""
        return tuple(self._visit.notices)

    @property
    def idle(self) -> bool:
        """Not public. Whether `settled` would return at once."""
        working = any(not task.held for task in self._all_unfinished())
        return self._events.closed or not (self._answering or self._cues or self._visit.has_news or working)

    @property
    def has_news(self) -> bool:
        """Not public. Whether the agent will speak first at the next pause."""
        return self._visit.has_news

    def prepare(self, text: str, *, complete: bool) -> Draft | None:
        """Not public. Work ahead on words that may turn out to be the user's message. No history changes.

        If they may be the `complete` message, a reply is drafted, which `send` of that text takes over.
        """
        if self._answering or self._cues or self._lookahead.metered:
            return None
        request = self._upcoming(text, self._window.thinks_about(text))
        if complete:
            return self._lookahead.speculate(request)
        self._lookahead.read(request)
        return None

    def set_busy(self, busy: bool) -> None:
        """Not public. While someone is speaking, the agent makes no announcement and does not reset."""
        if busy != self._busy:
            self._busy = busy
            self._wake()

    @property
    def _answering(self) -> bool:
        return self._turn is not None and not self._turn.over

    def _emit(self, event: Event) -> None:
        self._unknown = []
        if self._journal:
            self._journal.note(event)
        self._events.emit(event)

    def _wake(self) -> None:
        self._loop.call_soon(self._advance)

    def _advance(self) -> None:
        """Start the next turn if there is one, and otherwise use the pause."""
        self._progressed.set()
        if self._idle_timer:
            self._idle_timer.cancel()
        if self._events.closed or self._answering:
            return
        if self._cues or (self._visit.has_news and not self._busy):
            cue = self._cues.popleft() if self._cues else Cue()
            self._turn, self._reset_at = self._new_turn(cue), None
            self._turn.work.add_done_callback(lambda _: self._rest())
        elif self.agent.reset_after and not self._busy and self._visit.history.turns:
            # The time runs from the last reply, so a cough or a radio does not put it off.
            self._reset_at = self._reset_at or self._loop.time() + self.agent.reset_after
            self._idle_timer = self._loop.call_at(self._reset_at, self.reset)

    def _new_turn(self, cue: Cue) -> Turn:
        return Turn(cue, self.agent, self._visit, self._window, self._lookahead.take, self._emit)

    def _rest(self) -> None:
        """After a turn: trim the history if it is long, and read what the next turn will start from."""
        self._advance()
        if not (self._events.closed or self._answering or self._lookahead.speculating):
            self._window.tidy(self._visit)
            self._lookahead.read(self._upcoming("", self._usually_thinks))

    def _upcoming(self, text: str, thinking: bool) -> Request:
        """The request that a user's message would lead to."""
        visit = self._visit
        briefing = visit.briefing(visit.quiet_updates(), [])
        return self._window.request(
            (*self.messages, *briefing, user_message(text.strip())), thinking=thinking
        )

    def _new_visit(self) -> Visit:
        return Visit(self._state, {} if self._data is None else self._data, self._emit, self._wake)

    def _abandon_turns(self) -> None:
        self.interrupt()
        self._turn = None
        while self._cues:
            resolve(self._cues.popleft(), TurnFinished(interrupted=True))

    def _all_unfinished(self) -> list[Task]:
        return [task for task in self._leftovers + self._visit.tasks.unfinished if not task.outcome.done()]

    def _unfinished(self, call_id: str) -> Task:
        for task in self._all_unfinished():
            if task.call.id == call_id:
                return task
        raise InputError(f"There is no unfinished call with the id {call_id!r}.")
