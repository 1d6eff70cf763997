"""A spoken conversation whose microphone and speaker are at the other end of a socket."""

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from boltvoice.agent.events import Event
from boltvoice.agent.steered import SteeredConversation
from boltvoice.agent.steering import Steering, new_message_id
from boltvoice.errors import InputError
from boltvoice.speech.audio import Audio
from boltvoice.speech.loading import Speech
from boltvoice.voice.events import SpeechFailed
from boltvoice.voice.session import VoiceSession
from boltvoice.voice.turn_taking import Action, Step

# Seconds.
_BLOCK = 0.05
_LEAD = 0.2  # Sound is sent this far ahead of the speaker: that long, a pause takes to be heard.
_STREAM_ENDED = 1.5
_OPEN_MICROPHONE = 2.0


@dataclass(frozen=True, slots=True)
class TurnRules:
    detected: bool = True
    """Whether silence ends the user's turn. Otherwise only `commit` does."""
    responds: bool = True
    interrupts: bool = True


@dataclass(frozen=True, slots=True)
class SpeechBegan(Event):
    message_id: str
    at_ms: int


@dataclass(frozen=True, slots=True)
class SpeechEnded(Event):
    """`text` has entered the history under `message_id`. It is None if the sound was no turn."""

    message_id: str
    at_ms: int
    text: str | None


@dataclass(frozen=True, slots=True)
class Sound(Event):
    """The reply's next sound, and its text up to the end of this clause and of the last whole word."""

    audio: Audio
    begun: str
    heard: str


class _Mute:
    rate = 24_000

    def synthesise(self, text: str) -> Audio:
        return Audio(np.zeros(0, dtype=np.float32), self.rate)


class RemoteVoice(VoiceSession):
    """It plays by itself, into `Sound` events at the pace of a speaker."""

    conversation: SteeredConversation

    def __init__(self, conversation: SteeredConversation, speech: Speech, *, rate: int) -> None:
        super().__init__(conversation, speech, rate=rate)
        self._rules = TurnRules()
        self._message_id = new_message_id()
        self._committing = False
        self._utterance_over = asyncio.Event()
        self._may_have_sound = asyncio.Event()
        self._next: list[Steering | None] = []
        self._stream_timer: asyncio.TimerHandle | None = None

    async def __aenter__(self) -> Self:
        self._pacing = asyncio.create_task(self._pace())
        return await super().__aenter__()

    async def __aexit__(self, *details: object) -> None:
        self._pacing.cancel()
        self._next = []
        if self._stream_timer:
            self._stream_timer.cancel()
        await super().__aexit__(*details)
        await asyncio.gather(self._pacing, return_exceptions=True)

    @property
    def hearing(self) -> bool:
        return self._turns.hearing

    @property
    def generating(self) -> bool:
        """Whether a reply is being written or is next, as against being written and merely played."""
        return self.conversation.answering or bool(self._next)

    @property
    def quiet(self) -> bool:
        if self._rules.detected or self._turns.silence < _OPEN_MICROPHONE:
            return super().quiet
        return not (self._awaiting_turn or self._mouth.replies)  # Some clients stream between turns, too.

    def set_rules(self, rules: TurnRules) -> None:
        if rules.detected != self._rules.detected:
            self.clear()
        self._rules = rules

    def set_rate(self, rate: int) -> None:
        """Of the sound that it sends. What was made at the old rate is dropped."""
        if rate != self.rate:
            self._mouth.drop_draft()
            self.interrupt()
            self.rate = rate

    def hear(self, audio: Audio) -> None:
        if not (self._rules.detected or self.hearing):
            self.press()
        super().hear(audio)
        if self._stream_timer:
            self._stream_timer.cancel()
        if self._rules.detected:
            # Silence is counted in sound, so a client that stops sending would keep the floor for ever.
            self._stream_timer = self._loop.call_later(_STREAM_ENDED, self._stream_stalled)

    def release(self) -> None:
        super().release()
        self._update()

    async def commit(self) -> None:
        """End the utterance, and wait until it is in the history. Nothing answers it until `respond`."""
        self._committing = True
        self._utterance_over.clear()
        self.release()
        await self._utterance_over.wait()
        self._committing = False

    def clear(self) -> None:
        """Forget the utterance that is being heard."""
        if self._recognition:
            self._recognition.cancel()
        self._do(self._turns.abandon())
        self._update()

    def note_typing(self) -> None:
        """The user's turn was typed, so its wait starts now."""
        self._stopwatch.start(0)
        self._stopwatch.mark("transcript_ms")
        self._stopwatch.mark("turn_final_ms")

    def respond(self, steering: Steering | None = None) -> None:
        """Have the agent reply, as soon as any reply before it is over."""
        if steering and steering.spoken != self.conversation.steering.spoken:
            self._mouth.drop_draft()
        self._next = [steering]
        self._update()

    def send(self, text: str) -> None:
        """The user's spoken turn is final, and `_end_utterance` has put it into the history."""
        if self._rules.detected and not self._committing:
            if self._rules.interrupts:
                self._stop_reply()
            if self._rules.responds:
                self.respond()

    def _do(self, actions: Iterable[Action]) -> None:
        for action in actions:
            if action is Step.TAKE_FLOOR and self._rules.detected:
                self._events.emit(SpeechBegan(self._message_id, self._now_ms))
            interrupts = self._rules.detected and self._rules.interrupts
            if interrupts or action not in (Step.PAUSE_REPLY, Step.TAKE_FLOOR):
                super()._do([action])

    def _end_utterance(self, text: str) -> None:
        super()._end_utterance(text)
        message_id, self._message_id = self._message_id, new_message_id()
        self._events.emit(SpeechEnded(message_id, self._now_ms, text if text or self._committing else None))
        self._utterance_over.set()
        try:
            self.conversation.add(message_id, "user", text)
        except InputError as error:
            self._events.emit(SpeechFailed(error))

    def _stop_reply(self) -> None:
        self._next = []
        if not self._mouth.replies:
            self.conversation.interrupt()  # Its turn may have begun a moment ago.
        super()._stop_reply()

    def _update(self) -> None:
        super()._update()
        self._may_have_sound.set()
        if self._next and not (self._mouth.replies or self._awaiting_turn or self.conversation.answering):
            self._awaiting_turn = True
            self.conversation.set_busy(True)
            self.conversation.respond(self._next.pop())

    def _stream_stalled(self) -> None:
        # It may be this process that stalled, so sound that is waiting in the socket gets its chance first.
        self._stream_timer = self._loop.call_later(_LEAD, self.release)

    def _next_speech(self) -> Speech:
        return self._speech if self.conversation.spoken else replace(self._speech, voice=_Mute())

    @property
    def _now_ms(self) -> int:
        return round(self._ear.clock() * 1000)

    async def _pace(self) -> None:
        runs_out = 0.0
        while await self._may_have_sound.wait():
            await asyncio.sleep(runs_out - _LEAD - self._loop.time())
            self._may_have_sound.clear()
            if len(samples := self.play(round(_BLOCK * self.rate))):
                audio, reply = Audio(samples, self.rate), self._mouth.replies[0]
                runs_out = max(runs_out, self._loop.time()) + audio.seconds
                self._events.emit(Sound(audio, reply.begun(), reply.heard()))
