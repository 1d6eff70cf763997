"""One response of the agent, from its speculation to the last word that was heard."""

import asyncio
import contextlib
import enum
import logging
import re
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, Protocol

import pydantic

from boltvoice.agent import consent, conventions
from boltvoice.agent.causes import Opening, UserMessage
from boltvoice.agent.events import Event, Reasoning, Record, ReplyText, ToolResult, TurnFinished, TurnStarted
from boltvoice.agent.history import Item
from boltvoice.agent.lookahead import Lookahead
from boltvoice.agent.structured import structured_reply
from boltvoice.agent.tools.runner import ToolRun
from boltvoice.agent.visit import Visit
from boltvoice.agent.window import Window
from boltvoice.chat.messages import Message, Schema, ToolCall
from boltvoice.chat.notation import compact
from boltvoice.chat.output import Finished, MalformedCall, Thought, Usage, Words
from boltvoice.engine.protocol import Priority, Request, Ticket
from boltvoice.errors import BoltvoiceError
from boltvoice.scope import TaskScope
from boltvoice.settings import limits

logger = logging.getLogger(__name__)

_UNREADABLE = "The model wrote a call that cannot be read. It was not run."
_CUT_OFF = "A call was cut off at the token limit, and was not run. If that recurs, raise --max-tokens."


class State(enum.Enum):
    SPECULATIVE = enum.auto()
    """It generates and may run read-only tools, but changes no history and emits no event."""
    COMMITTED = enum.auto()
    """The agent is replying: generating, waiting for a tool, or being played."""
    FINISHED = enum.auto()
    CANCELLED = enum.auto()


class Playback(Protocol):
    """Where a spoken response's text goes. Its owner calls `Response.finish` when all has been played."""

    def add(self, text: str) -> None: ...
    def flush(self) -> None: ...
    def cancel(self) -> None: ...
    def heard(self) -> str: ...


@dataclass(frozen=True, slots=True)
class ResponseStarted(Record):
    response: "Response"


@dataclass(frozen=True, slots=True)
class ResponseEnded(Record):
    response: "Response"


@dataclass(slots=True)
class _Generated:
    calls: list[ToolCall]
    words: str = ""
    malformed: bool = False


class Response:
    def __init__(self, window: Window, visit: Visit, scope: TaskScope, emit: Callable[[Event], None]) -> None:
        self.state = State.SPECULATIVE
        self.window = window
        self.text = ""
        """All that was written, heard or not."""
        self.question = ""
        """The request for consent with which the text ends, if any."""
        self.replies = [Item(Message("assistant"))]
        """The items that hold the text. Each round of calls begins another."""
        self.result: TurnFinished | None = None
        """Set when nothing more will be written."""
        self.finish_reason: Literal["stop", "length"] | None = None
        self.followed = False
        """Whether another response was waiting when this one was written, so that both may be playing."""
        self.first_output_at: float | None = None
        self.playback: Playback | None = None
        self.speculated: Request | None = None
        self.speculation: asyncio.Task[_Generated] | None = None
        self._visit = visit
        self._history = visit.history
        self._scope = scope
        self._emit = emit
        self._ticket = Ticket(Priority.SPECULATION, preempt=self.cancel)
        self._withheld: list[Event] = []
        self._work: asyncio.Task[None] | None = None
        self._thinking = False
        self._usage: Usage | None = None
        self._value: object = None
        self._known: list[ToolResult] = []
        """The results that it announces. Their calls are not run again if the model repeats them."""
        self._results: dict[str, ToolResult] = {}
        self._awaited: list[ToolRun] = []
        self._asked: list[ToolRun] = []
        self._announced: list[ToolRun] = []
        self._lookahead: Lookahead | None = None
        self._tools_words: dict[str | None, str] = {}
        """By call id, what tools have said since the last generation."""
        self._take_back_news: Callable[[Iterable[ToolResult]], None] | None = None

    @property
    def alive(self) -> bool:
        """Whether it is a speculation that has been neither cancelled nor failed."""
        task = self.speculation
        failed = task is None or (task.done() and (task.cancelled() or task.exception()))
        return self.state is State.SPECULATIVE and not failed

    @property
    def heard(self) -> str:
        """The text that has reached the user."""
        if self.playback and self.state is State.COMMITTED:
            return self.playback.heard()
        return "".join(item.text for item in self.replies)

    @property
    def questions_heard(self) -> list[ToolRun]:
        """The held calls that it asked about, if the user heard it to the last word."""
        return [] if re.search(r"\w", self.text[len(self.heard) :]) else self._asked

    def withdraw_question(self) -> None:
        """A yes no longer answers it, and the next reply asks again."""
        self._asked = []

    def speculate(self, request: Request) -> None:
        """Start the first generation before the user's turn is final."""
        self.speculated, self.speculation = request, self._scope.spawn(self._generate(request))

    def commit(
        self, cause: UserMessage | Opening | Sequence[ToolResult], *, before: Item | None = None
    ) -> None:
        """Enter the history and go on to the end.

        It answers a user's message or makes an opening, or else announces the news, or else goes on from the
        results that the application has supplied. Unless it answers, it stands `before` an item, if given.
        """
        self.state = State.COMMITTED
        self._ticket.promote()
        self._emit(ResponseStarted(self))
        try:  # Here and now, so that an interruption cannot come first and lose the message.
            answered = self._answer(cause) if isinstance(cause, UserMessage) else []
            if isinstance(cause, Opening):
                self._open(cause, before)
            elif not isinstance(cause, UserMessage):
                self._lead(cause, before)
        except Exception as error:
            if self.speculation:
                self.speculation.cancel()
            self._stop_writing(error=error)
        else:
            for event in self._withheld:
                self._emit(event)
            self._work = self._scope.spawn(
                self._run(answered, cause.words if isinstance(cause, Opening) else "")
            )

    def finish(self) -> None:
        """Record that all of it has been written and heard."""
        self.state = State.FINISHED
        self._emit(ResponseEnded(self))

    def cancel(self) -> None:
        """Stop now, and keep what was heard. Calls that have begun go on."""
        if self.state in (State.FINISHED, State.CANCELLED):
            return
        for running in (self.speculation, self._lookahead, self._work, self.playback):
            if running:
                running.cancel()
        committed, heard, self.state = self.state is State.COMMITTED, self.heard, State.CANCELLED
        if committed:
            if self.result is None:
                self._stop_writing(interrupted=True)
            self.cut(len(heard))
            self._emit(ResponseEnded(self))

    def cut(self, length: int, *, announce_again: bool = True) -> None:
        """Keep the first `length` characters in the history. News of which nothing was heard stays news."""
        if self._take_back_news and announce_again and not self.text[:length].strip():
            self._take_back_news([*self._known, *self._results.values()])
            self._take_back_news = None
        for item in self.replies:
            self._history.cut(item, length)
            length -= len(item.text)
        for run in set(self._asked).difference(self.questions_heard):
            run.to_ask = True

    def _answer(self, message: UserMessage) -> list[ToolRun]:
        """Open a turn on a user's message. Returns the held calls that it approved or refused."""
        self._emit(TurnStarted("user", message.text))
        if message.item not in self._history.items:
            self.window.check([*self._visit.context(), message.item.message])
            self._history.add(message.item, new_turn=True)
        self._visit.tell(message.item)
        self._history.add(self._reply)
        self._thinking = self.window.thinks_about(message.text)

        verdict = consent.answer(message.text, self.window.options.agent.language)
        held = self._visit.tools.awaiting_consent
        answered = [run for run in message.answerable if run in held and not run.to_ask]
        if verdict is None:
            return []
        for run in answered:
            run.approve(verdict)
        if verdict and held and not answered:
            self._history.add(Item(conventions.YES_DID_NOT_COUNT), before=self._reply)
            for run in held:
                run.to_ask = True
        return answered

    def _open(self, opening: Opening, before: Item | None) -> None:
        name = self.window.options.agent.name or ""
        self._emit(TurnStarted(opening.cause, opening.words if opening.cause == "say" else name))
        goes_on = not opening.words and any(one.role == "tool" for one in self._history.messages()[-1:])
        self._history.add(self._reply, before=before, new_turn=not goes_on)
        if not (goes_on or opening.words):
            self._visit.tell(self._reply, notices=[conventions.YOUR_TURN])
        self._thinking = self.window.always_thinks

    def _lead(self, supplied: Sequence[ToolResult], before: Item | None) -> None:
        """Open a response that answers no message."""
        visit, messages, reply = self._visit, self._history.messages(), self._reply
        if visit.has_news:
            runs, notices = visit.next_news()
            self._announced = runs
            text = " ".join(notices) or compact(runs[-1].update)
            self._emit(TurnStarted("notice" if notices else "update", text))
            self._known, visit.acted_on = [*(run.so_far for run in runs), *visit.acted_on], []
            self._take_back_news = visit.tell_news(self._history.add(reply, before=before, new_turn=True))
        elif not messages or messages[-1].role == "assistant":
            self._emit(TurnStarted("notice", text := conventions.YOUR_TURN))
            visit.tell(self._history.add(reply, new_turn=True), notices=[text])
        else:
            text = next((message.content for message in reversed(messages) if message.role == "user"), "")
            self._emit(TurnStarted("update", ""))
            self._known = list(supplied)
            self._history.add(reply)
        self._thinking = self.window.thinks_about(text)

    async def _run(self, answered: list[ToolRun], words: str) -> None:
        try:
            if answered:
                await self._wait_for([run for run in answered if self._is_awaited(run)])
                self._known += [run.so_far for run in answered]
                self._visit.tell(self._reply, answered)
            if words:
                self._write(words)
            elif self._say_for(runs := answered or self._announced, len(runs)):
                self._ask_consent()
            elif not (answered and self._visit.next_agent):
                await self._call_tools_and_reply()
        except Exception as error:
            self._stop_writing(error=error)
        else:
            self._stop_writing()

    async def _call_tools_and_reply(self) -> None:
        options, speculation = self.window.options, self.speculation
        for _ in range(limits().tool_rounds if options.agent.tools or not options.as_type else 0):
            generated, speculation = await (speculation or self._start_generation()), None
            if not generated.calls:
                if generated.malformed:
                    self._begin_reply(self._history.add(Item(conventions.UNREADABLE_CALL), after=self._reply))
                elif generated.words.strip() and not options.as_type:
                    return self._ask_consent()
                break
            runs = await self._call(generated.calls)
            if self._say_for(runs, len(generated.calls)):
                return self._ask_consent()
            handing_over = self._visit.next_agent and not options.as_type
            if handing_over or any(self._is_yielded(run) and not run.held for run in runs):
                return await asyncio.sleep(0)  # The calls start, so `ToolStarted` comes before the end.
            if (just_held := self._visit.tools.supersede(generated.calls)) and not options.as_type:
                return self._ask_consent(just_held)
            if any(result.status == "repeated" for result in self._results.values()):
                break
        if options.as_type:
            return await self._reply_as(options.as_type)
        # The way out of a loop of calls, or of a thought that left no answer.
        await self._start_generation(calls="none", thinking_budget=0)
        if not self.text.strip():
            self._write(options.agent.apology or conventions.apology(options.agent.language))
        return self._ask_consent()

    async def _call(self, calls: Sequence[ToolCall]) -> list[ToolRun]:
        """Put each call into the history with a result, and only then let any of them run."""
        visit, last, runs = self._visit, self._reply, []
        for call in calls:
            earlier = (*visit.recovery.recent, *self._known, *self._results.values())
            tools, doubted = self.window.options.agent.tools, visit.recovery.doubts(call)
            run = visit.tools.start(call, tools, earlier, doubted=doubted)
            self._results[call.id] = result = run.so_far if isinstance(run, ToolRun) else run
            item = Item.of_call(call, conventions.result_text(result), self._reply)
            last = self._history.add(item, after=last)
            runs += [run] if isinstance(run, ToolRun) else []
            if isinstance(run, ToolRun) and self._lookahead and not run.held:
                run.attempt = self._lookahead.attempts.pop(call.id, None)
            if isinstance(run, ToolRun) and self._is_awaited(run):
                run.on_outcome = partial(self._take_result, item)
                self._awaited.append(run)
            else:
                self._emit(result)
        self._begin_reply(last)
        await self._wait_for(self._awaited)
        self._stop_waiting()
        return runs

    def _say_for(self, runs: Sequence[ToolRun], calls: int) -> bool:
        """Write the words of those that returned `Say`. Returns whether that covers this many calls."""
        if self.window.options.as_type:
            return False
        told = [run for run in runs if run.words and run not in self._visit.tools.untold]
        self._tools_words = {run.call.id: run.words for run in told}
        for run in told:
            self._write(run.words)
        if told and self.playback:
            self.playback.flush()
        return 0 < len(told) == calls

    def _ask_consent(self, runs: Sequence[ToolRun] = ()) -> None:
        """End with the question about these calls, or else about any that the user has yet to hear of."""
        self._asked = list(runs) or [run for run in self._visit.tools.awaiting_consent if run.to_ask]
        for run in self._asked:
            run.to_ask = True
        language = self.window.options.agent.language
        self.question = " ".join(consent.question(run.tool, run.arguments, language) for run in self._asked)
        if self.question:
            self._write(self.question)

    async def _reply_as(self, shape: pydantic.TypeAdapter[Any]) -> None:
        async def generate(order: Message, schema: Schema) -> str | None:
            generated = await self._start_generation(order, schema=schema, stop=())
            return None if self.finish_reason == "length" else generated.words

        self.text, self._value = await structured_reply(shape, generate)
        self._history.rewrite(self._reply, self.text)

    def _start_generation(self, *extra: Message, **changes: Any) -> asyncio.Task[_Generated]:
        self._visit.tell(self._reply)
        self.window.make_room(self._visit, self._reply)
        self._visit.tell(self._reply)  # Trimming may have dropped the state.
        messages = [
            conventions.with_words_said(message, words)
            if (words := self._tools_words.get(message.tool_call_id))
            else message
            for message in (*self._history.messages(before=self._reply), *extra)
        ]
        request = replace(self.window.request(messages, thinking=self._thinking), **changes)
        return self._scope.spawn(self._generate(request))

    async def _generate(self, request: Request) -> _Generated:
        generated, reasoning = _Generated([]), ""
        request = replace(request, ticket=self._ticket)
        ahead = self._lookahead and self._lookahead.outputs_for(request)
        outputs = ahead or self.window.engine.generate(request)
        async with contextlib.aclosing(outputs):
            async for output in outputs:
                self.first_output_at = self.first_output_at or time.perf_counter()
                match output:
                    case Thought(text):
                        reasoning += text
                        self._publish(Reasoning(text))
                    case Words(text):
                        if not self.window.options.as_type:
                            self._write(text, continues=bool(generated.words))
                        generated.words += text
                    case MalformedCall():
                        generated.malformed = True
                    case ToolCall():
                        generated.calls.append(output)
                    case Finished(reason, usage):
                        self.finish_reason = reason
                        first = self._usage or replace(usage, generated=0)
                        self._usage = replace(first, generated=first.generated + usage.generated)
        if generated.malformed:
            logger.warning(_CUT_OFF if self.finish_reason == "length" else _UNREADABLE)
        self._reply.message = replace(self._reply.message, reasoning=reasoning.strip())
        if self.playback:
            self.playback.flush()  # "One moment" is said while the tool runs.
        if generated.calls and self.state is State.SPECULATIVE:
            reply = replace(self._reply.message, tool_calls=tuple(generated.calls))
            self._lookahead = Lookahead(self.window, self._visit.tools, request, reply)
        return generated

    def _write(self, text: str, *, continues: bool = False) -> None:
        if self.text[-1:].strip() and not continues:
            text = f" {text}"
        self.text += text
        self._history.rewrite(self._reply, self._reply.text + text)
        if self.playback:
            self.playback.add(text)
        self._publish(ReplyText(text))

    def _publish(self, event: Event) -> None:
        (self._withheld.append if self.state is State.SPECULATIVE else self._emit)(event)

    @property
    def _reply(self) -> Item:
        """The item that is being written. Whatever a client adds meanwhile goes behind it."""
        return self.replies[-1]

    def _begin_reply(self, after: Item) -> None:
        self.replies.append(self._history.add(Item(Message("assistant")), after=after))

    def _is_yielded(self, run: ToolRun) -> bool:
        return self.window.options.yields_calls and run.tool.run_by_application and not run.tool.background

    def _is_awaited(self, run: ToolRun) -> bool:
        return not (run.held or run.tool.background or self._is_yielded(run))

    async def _wait_for(self, runs: Sequence[ToolRun]) -> None:
        if runs:
            await asyncio.wait([run.outcome for run in runs], timeout=self.window.options.agent.promote_after)

    def _take_result(self, item: Item, outcome: ToolResult) -> None:
        self._results[outcome.call.id] = outcome
        self._history.rewrite(item, conventions.result_text(outcome))

    def _stop_waiting(self) -> None:
        """What still runs goes on in the background. Its result in the history already says "pending"."""
        for run in self._awaited:
            run.on_outcome = None
            if not run.outcome.done():
                self._emit(run.so_far)
        self._awaited = []

    def _stop_writing(self, *, interrupted: bool = False, error: Exception | None = None) -> None:
        self._stop_waiting()
        if self._lookahead:
            self._lookahead.cancel()
        if not self._reply.text:
            self._history.remove(self._reply)
        if isinstance(error, BoltvoiceError):  # Its message is for the user, who is shown it.
            logger.debug("A turn failed: %s", error)
        elif error:
            logger.error("A turn failed.", exc_info=error)
        if interrupted or error:
            self.finish_reason = None
        calls = tuple(self._results.values())
        self.result = TurnFinished(self.text, calls, self._usage or Usage(), self._value, interrupted, error)
        self._emit(self.result)
        if self.playback and not interrupted:
            self.playback.flush()
        elif not interrupted:
            self.finish()
