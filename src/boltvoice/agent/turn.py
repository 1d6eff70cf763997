"""One turn of the agent, from its cue to its last word."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pydantic

from boltvoice.agent import phrases
from boltvoice.agent.calls import Calls
from boltvoice.agent.conventions import UNREADABLE_CALL, user_message
from boltvoice.agent.definition import Agent
from boltvoice.agent.draft import Draft
from boltvoice.agent.events import Event, Reasoning, ReplyText, TurnFinished, TurnStarted
from boltvoice.agent.signatures import describe
from boltvoice.agent.tasks import Task
from boltvoice.agent.visit import Visit
from boltvoice.agent.window import Window
from boltvoice.chat.messages import Message, ToolCall
from boltvoice.chat.notation import compact
from boltvoice.chat.output import Finished, MalformedCall, Thought, Usage, Words
from boltvoice.engine.protocol import Request
from boltvoice.errors import BoltvoiceError
from boltvoice.settings import limits

logger = logging.getLogger(__name__)

_UNREADABLE = "The model wrote a call that cannot be read. It was not run."
_CUT_OFF = "A call was cut off at the token limit, and was not run. If that recurs, raise --max-tokens."
_STRUCTURED_TRIES = 3


@dataclass(frozen=True, slots=True)
class Cue:
    """Why the agent speaks: a user's `text`, or else the news that it has."""

    text: str | None = None
    shape: pydantic.TypeAdapter[Any] | None = None
    finished: asyncio.Future[TurnFinished] = field(default_factory=asyncio.Future)


class Turn:
    def __init__(
        self,
        cue: Cue,
        agent: Agent,
        visit: Visit,
        window: Window,
        draft: Callable[[Request], Draft],
        emit: Callable[[Event], None],
    ) -> None:
        self.cue = cue
        self.in_history = False
        self.over = False
        self.news = ""
        """What it announces, if no user prompted it."""
        self._agent = agent
        self._visit = visit
        self._window = window
        self._draft = draft
        self._emit = emit
        self._calls = Calls(agent, visit, emit)
        self._thinking = self._botched = False
        self._reply = ""
        self._unrecorded = ""
        self._usage: Usage | None = None
        self._value: object = None
        self._answered: list[Task] = []
        # The cue enters the history here and now, so that an interruption cannot come first and lose it.
        failure = None
        try:
            self._open()
        except Exception as error:
            failure = error
        self.work = asyncio.create_task(self._run(failure))

    def stop(self) -> None:
        """End the turn now, keeping the words so far."""
        self.work.cancel()
        self._finish(interrupted=True)

    async def _run(self, failure: Exception | None) -> None:
        if failure is None:
            try:
                await self._report_on_answered()
                await self._use_tools_and_answer()
            except Exception as error:
                failure = error
        self._finish(error=failure)

    def _open(self) -> None:
        visit, text = self._visit, self.cue.text
        updates = list(visit.tasks.untold) if text is None else visit.quiet_updates()
        notices = list(visit.notices) if text is None else []
        opening = visit.briefing(updates, notices)
        if text is None:
            text = " ".join(notices) or compact(updates[-1].update)
            self.news = " ".join([*(compact(task.update) for task in updates), *notices])
            self._emit(TurnStarted("notice" if notices else "update", text))
            self._calls.announced = [task.so_far for task in updates]
        else:
            self._emit(TurnStarted("user", text))
            opening.append(user_message(text))
            self._window.check(opening)
        visit.mark_told(updates, notices)
        visit.history.begin_turn(*opening)
        self.in_history = True

        asked, visit.asked = visit.asked, []
        if self.cue.text and (approved := phrases.consent(text, self._agent.language)) is not None:
            self._answered = [task for task in asked if task.held]
            for task in self._answered:
                visit.tasks.approve(task, approved)
        self._thinking = self._window.thinks_about(text)

    async def _report_on_answered(self) -> None:
        """If the user has just said yes or no to held calls, tell the model what came of that."""
        if quick := [task.outcome for task in self._answered if not task.tool.background]:
            await asyncio.wait(quick, timeout=self._agent.promote_after)
        self._calls.announced += [task.so_far for task in self._answered]
        self._brief(self._answered)

    async def _use_tools_and_answer(self) -> None:
        has_use = self._agent.tools or self.cue.shape is None
        for _ in range(limits().tool_rounds if has_use else 0):
            message = await self._generate(self._request(), silent=self.cue.shape is not None)
            self._record(message)
            if not message.tool_calls:
                if self._botched:
                    self._visit.history.add(UNREADABLE_CALL)
                    break
                if message.content.strip():
                    return
                break
            await self._calls.make(message.tool_calls)
            if await self._hands_over():
                return
            if self._calls.going_in_circles:
                break
        if self.cue.shape:
            await self._answer_in_shape(self.cue.shape)
        else:
            await self._answer_plainly()

    async def _hands_over(self) -> bool:
        """Whether the turn ends at the calls that it has just made, for someone else to go on with."""
        return False

    async def _answer_plainly(self) -> None:
        """The way out of a loop of calls, or of a thought that left no answer."""
        request = replace(self._request(), calls="none", thinking_budget=0)
        message = replace(await self._generate(request), tool_calls=())
        if not self._reply.strip():
            self._say(self._agent.apology or phrases.apology(self._agent.language))
        self._record(replace(message, content=self._unrecorded))

    async def _answer_in_shape(self, shape: pydantic.TypeAdapter[Any]) -> None:
        """The grammar holds the reply to the schema. A type's own validators may still need a retry."""
        schema = shape.json_schema()
        order = f"Give your answer as JSON with this schema: {compact(schema)}"
        fault = ""
        for _ in range(_STRUCTURED_TRIES):
            request = self._request(
                [Message("user", f"{order}\nAvoid this fault: {fault}" if fault else order)]
            )
            text = ""
            async for output in self._draft(replace(request, schema=schema, stop=())):
                if isinstance(output, Words):
                    text += output.text
                elif isinstance(output, Finished):
                    self._count(output.usage)
                    if output.reason == "length":
                        raise BoltvoiceError("The structured reply was cut off. Raise max_tokens.")
            try:
                self._value = shape.validate_json(text)
            except pydantic.ValidationError as error:
                fault = describe(error)
            else:
                self._reply = text
                self._record(Message("assistant", text))
                return
        raise BoltvoiceError(f"The model gave no valid reply in {_STRUCTURED_TRIES} tries: {fault}")

    def _request(self, extra: Sequence[Message] = ()) -> Request:
        self._brief(self._visit.quiet_updates())
        self._window.fit(self._visit)
        self._brief([])
        return self._window.request((*self._visit.history.messages(), *extra), thinking=self._thinking)

    def _brief(self, updates: list[Task]) -> None:
        self._visit.history.add(*self._visit.briefing(updates, []))
        self._visit.mark_told(updates, [])

    async def _generate(self, request: Request, *, silent: bool = False) -> Message:
        """Stream one message. If `silent`, only its calls are wanted."""
        reasoning, calls, self._botched = "", [], False
        draft = self._draft(request)
        try:
            async for output in draft:
                match output:
                    case Thought(text):
                        reasoning += text
                        self._emit(Reasoning(text))
                    case Words(text) if not silent:
                        self._say(text)
                    case MalformedCall():
                        self._botched = True
                    case ToolCall():
                        calls.append(output)
                    case Finished(reason, usage):
                        self._count(usage)
                        if self._botched:
                            logger.warning(_CUT_OFF if reason == "length" else _UNREADABLE)
        finally:
            draft.cancel()
        return Message("assistant", self._unrecorded, reasoning.strip(), tuple(calls))

    def _say(self, text: str) -> None:
        if self._reply[-1:].strip() and not self._unrecorded:
            text = f" {text}"  # Between the words before a call and the words after it.
        self._reply += text
        self._unrecorded += text
        self._emit(ReplyText(text))

    def _record(self, message: Message) -> None:
        self._unrecorded = ""
        if message.content or message.tool_calls:
            self._visit.history.add(message)

    def _count(self, usage: Usage) -> None:
        so_far = self._usage or replace(usage, generated=0)
        self._usage = replace(so_far, generated=so_far.generated + usage.generated)

    def _finish(self, *, interrupted: bool = False, error: Exception | None = None) -> None:
        self.over = True
        if error:
            self._visit.asked = []  # The question may never have been put.
        self._calls.stop_waiting()
        self._record(Message("assistant", self._unrecorded))
        calls = tuple(self._calls.results.values())
        finished = TurnFinished(self._reply, calls, self._usage or Usage(), self._value, interrupted, error)
        self._emit(finished)
        resolve(self.cue, finished)


def resolve(cue: Cue, finished: TurnFinished) -> None:
    if cue.finished.done():
        return
    if finished.error is None:
        cue.finished.set_result(finished)
    else:
        cue.finished.set_exception(finished.error)
        cue.finished.exception()  # The event reports it too, so nobody has to await this.
