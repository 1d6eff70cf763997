"""A spoken conversation: it carries out what `TurnTaking` decides."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Self

from boltvoice.agent.conversation import Conversation
from boltvoice.agent.events import ConversationReset, Event, Reasoning, ReplyText, ToolStarted, TurnStarted
from boltvoice.broadcast import Broadcast
from boltvoice.settings import limits
from boltvoice.speech.audio import Audio, Samples
from boltvoice.speech.loading import Speech
from boltvoice.voice.ear import Ear
from boltvoice.voice.events import Heard, ReplyPlayed, SpeechFailed, UserStarted
from boltvoice.voice.mouth import Mouth
from boltvoice.voice.reply import SpokenReply
from boltvoice.voice.stopwatch import Stopwatch
from boltvoice.voice.turn_taking import Action, DraftReply, EndTurn, ReadAhead, Step, TurnTaking


@dataclass(frozen=True, slots=True)
class FastPath:
    """The ways in which stages overlap. A benchmark turns them off one at a time."""

    listen_ahead: bool = True
    speculate: bool = True
    hurry: bool = True


class VoiceSession:
    """Give it sound with `hear`, and take its sound with `play` at the pace of the speaker.

    Use it with `async with`. Its `events` are the conversation's and those of `voice.events`.
    """

    def __init__(
        self,
        conversation: Conversation,
        speech: Speech,
        *,
        rate: int | None = None,
        push_to_talk: bool = False,
        wake_phrase: str | None = None,
        fast_path: FastPath | None = None,
        clock: Callable[[], float] = time.perf_counter,
    ) -> None:
        self.conversation = conversation
        self.rate = rate or speech.voice.rate
        """Of the samples that `play` returns."""
        self._speech = speech
        self._fast_path = fast_path = fast_path or FastPath()
        self._loop = asyncio.get_running_loop()
        self._vocabulary = (*conversation.agent.vocabulary, *filter(None, [wake_phrase]))
        self._ear = Ear()
        self._turns = TurnTaking(
            self._ear.clock,
            language=speech.language,
            longest_utterance=limits().utterance_seconds,
            push_to_talk=push_to_talk,
            wake_phrase=wake_phrase,
            listen_ahead=fast_path.listen_ahead,
        )
        new_reply = partial(SpokenReply, on_change=self._update, clock=clock, hurry=fast_path.hurry)
        self._mouth = Mouth(lambda: new_reply(self._next_speech(), self.rate), self._update)
        self._stopwatch = Stopwatch(clock)
        self._events: Broadcast[Event] = Broadcast()
        self._recognition: asyncio.Task[None] | None = None
        self._transcript = ""
        self._awaiting_turn = False

    async def __aenter__(self) -> Self:
        self._following = asyncio.create_task(self._follow(self.conversation.events()))
        return self

    async def __aexit__(self, *_: object) -> None:
        tasks = [self._following, *filter(None, [self._recognition])]
        for task in tasks:
            task.cancel()
        self._mouth.drop_draft()
        self._stop_reply()
        self._events.close()
        self.conversation.set_busy(False)
        await asyncio.gather(*tasks, return_exceptions=True)

    def events(self) -> AsyncIterator[Event]:
        return self._events.subscribe()

    @property
    def quiet(self) -> bool:
        """Whether nobody is speaking, or about to."""
        return not (self._turns.hearing or self._awaiting_turn or self._mouth.replies)

    def hear(self, audio: Audio) -> None:
        """The next sound from the microphone, at any rate and of any length."""
        for probability in self._ear.listen(audio):
            self._do(self._turns.frame(probability))
        self._update()

    def play(self, count: int) -> Samples:
        """The next samples for the speaker: `count`, or fewer if that is all. Any thread may call it."""
        samples = self._mouth.play(count)
        if len(samples):
            with contextlib.suppress(RuntimeError):  # A sound card may outlive the loop.
                self._loop.call_soon_threadsafe(self._played)
        return samples

    def press(self) -> None:
        """The talk button went down."""
        self._do(self._turns.press())

    def release(self) -> None:
        """The talk button came up, or the microphone went away: end the utterance without waiting."""
        self._do(self._turns.release())

    def send(self, text: str) -> None:
        """A typed message. Like a spoken one, it ends any reply."""
        self.interrupt()
        self.conversation.send(text)
        self._awaiting_turn = True

    def interrupt(self) -> None:
        self._stop_reply()
        self._update()

    def _do(self, actions: Iterable[Action]) -> None:
        for action in actions:
            match action:
                case Step.BEGIN:
                    self._ear.keep()
                    self._transcript = ""
                    self.conversation.set_busy(True)
                case Step.PAUSE_REPLY:
                    self._mouth.paused = True
                case Step.TAKE_FLOOR:
                    self._events.emit(UserStarted())
                    self._stop_reply()
                case Step.RECOGNISE:
                    self._recognition = asyncio.create_task(self._recognise(self._ear.utterance()))
                case ReadAhead(text):
                    self._events.emit(Heard(text, final=False))
                    self.conversation.prepare(text, complete=False)
                case DraftReply(text):
                    self._events.emit(Heard(text, final=False))
                    self._draft_reply(text)
                case Step.DROP_DRAFT:
                    self._mouth.drop_draft()
                    self._stopwatch.cancel()
                case Step.DISCARD:
                    self._end_utterance("")
                case EndTurn(text):
                    self._end_utterance(text)
                    self._stopwatch.mark("turn_final_ms")
                    self.send(text)

    def _next_speech(self) -> Speech:
        """What the next reply is spoken with."""
        return self._speech

    def _draft_reply(self, text: str) -> None:
        self._stopwatch.start(self._turns.silence)
        self._stopwatch.mark("transcript_ms")
        if self._fast_path.speculate and (draft := self.conversation.prepare(text, complete=True)):
            self._mouth.draft(draft)
        else:
            self._loop.call_soon(lambda: self._do(self._turns.reply_ready()))

    def _end_utterance(self, text: str) -> None:
        self._ear.forget()
        self._mouth.paused = False
        self._events.emit(Heard(text, final=True))

    def _stop_reply(self) -> None:
        stopped = self._mouth.stop()
        if stopped:
            self.conversation.interrupt(stopped[-1].heard())
        for reply in stopped:
            self._events.emit(ReplyPlayed(reply.heard(), interrupted=True))
        self._turns.agent_done()

    async def _recognise(self, audio: Audio) -> None:
        text = ""
        try:
            text = await asyncio.to_thread(
                self._speech.recogniser.transcribe, audio, vocabulary=self._vocabulary, draft=self._transcript
            )
        except Exception as error:
            self._events.emit(SpeechFailed(error))
        self._transcript = text
        self._do(self._turns.recognised(text))
        self._update()

    async def _follow(self, events: AsyncIterator[Event]) -> None:
        async for event in events:
            if isinstance(event, ConversationReset):
                self._stop_reply()
            elif isinstance(event, TurnStarted):
                self._awaiting_turn = False
            elif isinstance(event, ReplyText | Reasoning | ToolStarted):
                self._stopwatch.mark("first_token_ms")
            self._mouth.take(event)
            self._events.emit(event)
            self._update()
        self._events.close()

    def _played(self) -> None:
        if timeline := self._stopwatch.first_sound():
            self._events.emit(timeline)
        self._update()

    def _update(self) -> None:
        """Pass on whatever has changed on the agent's side."""
        if self._events.closed:
            return
        mouth = self._mouth
        if mouth.draft_has_output:
            self._stopwatch.mark("first_token_ms")
        if mouth.draft_ready:
            self._do(self._turns.reply_ready())
        while mouth.replies and mouth.replies[0].done:
            reply = mouth.replies.popleft()
            self._turns.agent_replying(reply.begun())
            if reply.error:
                self._events.emit(SpeechFailed(reply.error))
            self._events.emit(ReplyPlayed(reply.text, interrupted=False))
        if mouth.replies:
            mouth.replies[0].keep_up()
            self._turns.agent_replying(mouth.replies[0].begun())
        else:
            self._turns.agent_done()
        self.conversation.set_busy(not self.quiet)
