"""The conversation core. It has two verbs, `add` an item and `respond`, and decides who speaks next.

The public `Conversation`, a voice session and the server's routes are each a thin layer over it.
"""

import asyncio
import contextlib
from collections import deque
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from boltvoice.agent import consent
from boltvoice.agent.conventions import cut, update_message, user_message
from boltvoice.agent.events import ConversationReset, Event, Record, ToolResult, TurnFinished
from boltvoice.agent.history import History, Item
from boltvoice.agent.response import Response, ResponseEnded, State, UserMessage
from boltvoice.agent.state import Facts
from boltvoice.agent.storage.recorder import Recorder
from boltvoice.agent.storage.store import Heading
from boltvoice.agent.tools.runner import ToolRun
from boltvoice.agent.visit import Visit
from boltvoice.agent.window import Options, Window
from boltvoice.broadcast import Broadcast
from boltvoice.chat.messages import Message
from boltvoice.engine.protocol import Engine, Priority, Request, Ticket
from boltvoice.errors import BoltvoiceError, InputError
from boltvoice.scope import TaskScope
from boltvoice.settings import limits

_ADMISSION_RETRY_SECONDS = 0.25
_RESPONSES_KEPT = 8


@dataclass(frozen=True, slots=True)
class VisitEnded(Record):
    visit: Visit


class Closed(Record): ...


@dataclass(frozen=True, slots=True)
class _Job:
    """A response that was asked for, with its place in the server's queue."""

    window: Window | None
    message: UserMessage | None
    on_written: Callable[[Response], None] | None
    place: contextlib.ExitStack
    prompted: bool = True


class Core:
    def __init__(self, options: Options, engine: Engine, data: Any = None, name: str | None = None) -> None:
        self._facts = Facts()
        self.state = self._facts.values
        """The application's facts, without those that tools set."""
        self.responses: list[Response] = []
        """Those under way, and the latest that have ended, oldest first."""
        self.earlier_runs: list[ToolRun] = []
        """Calls that were still running when an earlier visit ended."""
        self.listeners: list[Callable[[Event], None]] = []
        """Each is called at once with every event and record. None may start or cancel a response."""
        self.admit: Callable[[], contextlib.AbstractContextManager[None]] = contextlib.nullcontext
        """Gives a place that a response holds until it is written, or raises `BoltvoiceError`."""
        self._engine = engine
        self._data = data
        self._loop = asyncio.get_running_loop()
        self._scope = TaskScope()
        self._events: Broadcast[Event] = Broadcast()
        self._slot_owner = object()
        self._window = Window(options, engine, self._slot_owner)
        self._queue: deque[_Job] = deque()
        self._job: _Job | None = None
        """The job whose response is being generated."""
        self._unanswered: UserMessage | None = None
        self._supplied: list[ToolResult] = []
        self._speculation: Response | None = None
        self._prefill: asyncio.Task[None] | None = None
        self._busy = False
        self._timer: asyncio.TimerHandle | None = None
        self._reset_at: float | None = None
        self._progressed = asyncio.Event()
        self.visit = self._new_visit()
        self.visit.set_state(options.agent.state)
        heading = Heading(options.agent.name, engine.name, self._window.system.content, self._window.tools)
        self._recorder = None if name is None else Recorder(name, heading, self.visit)
        self.listeners += [self._recorder.follow] if self._recorder else []

    @property
    def options(self) -> Options:
        return self._window.options

    @property
    def history(self) -> History:
        return self.visit.history

    @property
    def replying(self) -> list[Response]:
        """The responses that are being generated or played, oldest first."""
        return [response for response in self.responses if response.state is State.COMMITTED]

    @property
    def owes_response(self) -> bool:
        """Whether one that was asked for has yet to be written."""
        return bool(self._queue or (self._job and self._job.prompted))

    @property
    def questions_heard(self) -> list[ToolRun]:
        """The held calls that a yes or a no would now decide."""
        return [run for latest in self.responses[-1:] for run in latest.questions_heard if run.to_ask]

    @property
    def unfinished(self) -> list[ToolRun]:
        return [run for run in self.earlier_runs + self.visit.tools.unfinished if not run.outcome.done()]

    @property
    def idle(self) -> bool:
        """Whether every message is answered, and every running call is finished and announced."""
        working = any(not run.held for run in self.unfinished)
        return self._events.closed or not (self._job or self._queue or self.visit.has_news or working)

    def events(self) -> AsyncIterator[Event]:
        events = self._events.subscribe()
        for outcome in self._recorder.unknown if self._recorder else ():
            events.put(outcome)
        return events

    def add(
        self, item: Item, *, before: Item | None = None, answers: Sequence[ToolRun] | None = None
    ) -> None:
        """Add an item to the history. Nothing answers it until `respond`.

        `answers` is `questions_heard` as it was when a user's message was spoken, if that was earlier.
        Raises `ContextOverflowError` if it could never fit.
        """
        role, at_end = item.message.role, before is None and not item.empty
        if item.text and not item.call:
            self._window.check([Message("user", item.text)])
        if role == "user" and at_end:
            self._unanswered = self._receive(item, answers)
        elif role == "user":
            item.message = user_message(item.text)
        elif role != "system" and at_end:
            self._unanswered = None
            if role == "assistant" and self.responses:
                self.responses[-1].withdraw_question()
        self.history.add(item, before=before, new_turn=role == "user" and at_end)
        self._loop.call_soon(self._trim)

    def respond(
        self,
        options: Options | None = None,
        *,
        to: str | None = None,
        on_written: Callable[[Response], None] | None = None,
    ) -> None:
        """Have the agent respond to the history, once it has finished speaking.

        `to` is a user's message, which enters the history and is answered once earlier ones are written.
        Raises `InputError` if it is empty or the conversation is closed, and whatever `admit` raises.
        """
        if self._events.closed:
            raise InputError("This conversation is closed.")
        if to is not None and not to.strip():
            raise InputError("The message is empty.")
        window = Window(options, self._engine, self._slot_owner) if options else None
        if to is not None:
            place = self._take_place()
            message = self._receive(Item(Message("user", to.strip())))
            self._queue.append(_Job(window, message, on_written, place))
            self._wake()
            return
        self._drop_jobs(with_messages=False)
        if self._job and not self._job.prompted and not self.responses[-1].heard:
            self.responses[-1].cancel()  # An announcement gives way, and is made afterwards.
        self._queue.appendleft(_Job(window, None, on_written, self._take_place()))
        self._advance()

    def interrupt(self) -> None:
        """Barge-in: cancel every response under way. The history keeps what was heard of each."""
        self._drop_jobs(with_messages=False)
        for response in reversed(self.replying):
            response.cancel()

    def remove(self, item: Item) -> None:
        """Take an item out of the history. A call that waits for the application's result is cancelled."""
        if item.call and (run := self._awaiting_result(item.call.id)):
            run.on_outcome = lambda _: None
            run.cancel()
        if self._unanswered and self._unanswered.item is item:
            self._unanswered = None
        self.history.remove(item)

    async def supply(self, call_id: str, output: str) -> None:
        """Give the output of a call that a response yielded. Nothing is said about it until `respond`.

        Once the conversation has moved on, the result stays "pending" and the output is a tool update.
        If it comes while someone is speaking, the agent announces it at the next pause, unasked.
        """
        most, history = limits().tool_result_bytes, self.history
        item = history.find_call(call_id) or Item(Message("tool"))
        if (run := self._awaiting_result(call_id)) is None:
            history.rewrite(item, cut(output, most))
            return
        moved_on = any(not (later.call or later.empty) for later in history.following(item))
        in_place = item.turn >= history.first_turn and not (moved_on or self._job)

        def take(outcome: ToolResult) -> None:
            self._supplied.append(outcome)
            if in_place:
                history.rewrite(item, cut(output, most))
            else:
                history.add(Item(update_message(run.update, most)), new_turn=True)

        if in_place or not (self.replying or self._busy):
            run.on_outcome = take
        run.supplied.set_result(output)
        await asyncio.wait([run.outcome])

    def configure(self, options: Options) -> None:
        """Change the usual options, from the next response on. Raises `ContextOverflowError`."""
        window = Window(options, self._engine, self._slot_owner)
        window.check([Message("user")])
        self._window = window
        if not self._job:
            self._prefill_next_turn()

    def prefill(self, text: str) -> None:
        """Speculative prefill: put the start of an utterance into the KV cache while the user speaks."""
        if self._may_speculate:
            self.visit.refresh_state()
            request = self._request_for(text, self._window, self._window.thinks_about(text))
            self._start_prefill(request, Priority.SPECULATION)

    def speculate(self, text: str) -> Response | None:
        """Start the response to words that may be the user's whole message. `respond` commits it if they are.

        Returns None if there is no point: the agent is busy, requests cost money, or it is a yes or a no.
        """
        agent = self.options.agent
        decides = self.visit.tools.awaiting_consent and consent.answer(text, agent.language) is not None
        if decides or not self._may_speculate:
            return None
        self._cancel_lookahead()
        self.visit.refresh_state()
        request = self._request_for(text, self._window, self._window.thinks_about(text))
        self._speculation = self._new_response(self._window)
        self._speculation.speculate(request)
        return self._speculation

    def set_busy(self, busy: bool) -> None:
        """Say whether the user has the floor. Meanwhile the agent neither announces nor resets."""
        if busy != self._busy:
            self._busy = busy
            self._wake()

    def reset(self) -> None:
        """End this visit, and begin another."""
        self._drop_jobs(with_messages=True)
        self.interrupt()
        for run in list(self.visit.tools.unfinished):
            run.approve(False)
        ended, self.earlier_runs = self.visit, self.unfinished
        self.visit, self._reset_at, self._unanswered, self._supplied = self._new_visit(), None, None, []
        self.responses.clear()
        if self._recorder:
            self._recorder.begin_visit(self.visit, self.earlier_runs)
        self._emit(VisitEnded(ended))
        self._emit(ConversationReset())
        self._prefill_next_turn()
        self._wake()

    async def warm(self) -> None:
        """Prefill the prefix, with and without thinking if the agent uses both."""
        for thinking in dict.fromkeys((self._window.may_think, self._window.always_thinks)):
            await self._engine.prefill(self._request_for("", self._window, thinking))

    async def settled(self) -> None:
        while not self.idle:
            self._progressed.clear()
            await self._progressed.wait()

    async def aclose(self) -> None:
        self._drop_jobs(with_messages=True)
        self.interrupt()
        self._cancel_lookahead()
        if self._recorder:
            self._recorder.close()
        for run in self.unfinished:
            run.cancel()
        self._events.close()
        self._emit(Closed())
        self._advance()
        await self._scope.aclose()

    def _emit(self, event: Event) -> None:
        for listener in self.listeners:
            listener(event)
        if not isinstance(event, Record):
            self._events.emit(event)
        if isinstance(event, TurnFinished) and (job := self._job):
            self._job = None
            self.responses[-1].followed = bool(self._queue) or self.visit.has_news
            self._complete(job, self.responses[-1])
            self._loop.call_soon(self._after_response)
        elif isinstance(event, ResponseEnded):
            self._wake()

    def _wake(self) -> None:
        self._loop.call_soon(self._advance)

    def _advance(self) -> None:
        """Start the next response, or else use the pause: to announce news, or to count down to a reset."""
        self._progressed.set()
        if self._timer:
            self._timer.cancel()
        if self._events.closed or self._job:
            return
        if self._queue and (self._queue[0].message or not self.replying):
            self._start(self._queue.popleft())
        elif self.replying or self._busy:
            return
        elif self.visit.has_news:
            try:
                place = self._take_place()
            except BoltvoiceError:  # Nobody could be told of a refusal, so it waits.
                self._timer = self._loop.call_later(_ADMISSION_RETRY_SECONDS, self._advance)
            else:
                self._start(_Job(None, None, None, place, prompted=False))
        elif (after := self.options.agent.reset_after) and self.history.items:
            # The time runs from the last reply, so a cough or a radio does not put it off.
            self._reset_at = self._reset_at or self._loop.time() + after
            self._timer = self._loop.call_at(self._reset_at, self.reset)

    def _start(self, job: _Job) -> None:
        window, message = job.window or self._window, job.message
        if job.prompted:
            message, self._unanswered = message or self._unanswered, None
        self.visit.refresh_state()
        response = message and self._take_speculation(message, window)
        self._cancel_lookahead()
        response = response or self._new_response(window)
        while len(self.responses) >= _RESPONSES_KEPT and self.responses[0].state is not State.COMMITTED:
            del self.responses[0]
        self.responses.append(response)
        self._job, self._reset_at = job, None
        self._supplied = [] if message else self._supplied
        response.commit(message or self._supplied, before=self._unanswered.item if self._unanswered else None)

    def _take_speculation(self, message: UserMessage, window: Window) -> Response | None:
        """Return the speculation if it is alive, and made the very request that this message calls for."""
        if not ((response := self._speculation) and response.alive and (request := response.speculated)):
            return None
        right = (
            (window.options.spoken, window.options.as_type) == (response.window.options.spoken, None)
            and not self.history.following(message.item)
            and request == self._request_for(message.text, window, request.prompt.thinking, message.item)
            and window.fits(request.prompt.messages[1:])
        )
        if right:
            self._speculation, response.window = None, window
        return response if right else None

    def _receive(self, item: Item, answers: Sequence[ToolRun] | None = None) -> UserMessage:
        """Take a user's message. It can answer only questions that were heard before it."""
        text, item.message = item.text, user_message(item.text)
        answerable = [run for run in self.questions_heard if answers is None or run in answers]
        for run in answerable:
            run.to_ask = False
        return UserMessage(item, text, answerable)

    def _after_response(self) -> None:
        """After a response is written: trim the history if it is long, and prefill for the next turn."""
        self._advance()
        if not (self._events.closed or self._job or (self._speculation and self._speculation.alive)):
            self._trim()
            self._prefill_next_turn()

    def _trim(self) -> None:
        if not self._job:
            self._window.trim_early(self.visit)

    @property
    def _may_speculate(self) -> bool:
        with contextlib.suppress(BoltvoiceError), self.admit():  # Not while the server's queue is full.
            return not (self._job or self._queue or self._engine.metered or self._events.closed)
        return False

    def _request_for(self, text: str, window: Window, thinking: bool, before: Item | None = None) -> Request:
        """Return the request that a user's message would lead to."""
        messages = (*self.history.messages(before=before), *self.visit.context(), user_message(text.strip()))
        return window.request(messages, thinking=thinking)

    def _prefill_next_turn(self) -> None:
        request = self._request_for("", self._window, self._window.always_thinks)
        self._start_prefill(request, Priority.BACKGROUND)

    def _start_prefill(self, request: Request, priority: Priority) -> None:
        self._cancel_lookahead()
        ticket = Ticket(priority)
        self._prefill = self._scope.spawn(self._engine.prefill(replace(request, ticket=ticket)))
        ticket.preempt = self._prefill.cancel

    def _cancel_lookahead(self) -> None:
        """Each prefill or speculation replaces the last. What that had prefilled stays in the KV cache."""
        if self._prefill:
            self._prefill.cancel()
        if self._speculation:
            self._speculation.cancel()
        self._prefill = self._speculation = None

    def _take_place(self) -> contextlib.ExitStack:
        place = contextlib.ExitStack()
        place.enter_context(self.admit())
        return place

    def _drop_jobs(self, *, with_messages: bool) -> None:
        for job in [job for job in self._queue if with_messages or not job.message]:
            self._queue.remove(job)
            unstarted = self._new_response(self._window)
            unstarted.result = TurnFinished(interrupted=True)
            self._complete(job, unstarted)

    @staticmethod
    def _complete(job: _Job, response: Response) -> None:
        job.place.close()
        if job.on_written:
            job.on_written(response)

    def _awaiting_result(self, call_id: str) -> ToolRun | None:
        runs = (run for run in self.visit.tools.unfinished if run.tool.run_by_application and not run.held)
        return next((run for run in runs if run.call.id == call_id and not run.supplied.done()), None)

    def _new_response(self, window: Window) -> Response:
        return Response(window, self.visit, self._scope, self._emit)

    def _new_visit(self) -> Visit:
        data = {} if self._data is None else self._data
        visit = Visit(self._facts, data, self._scope, self._emit, self._wake)
        visit.tools.fit = lambda result: self._window.fit(result)
        return visit
