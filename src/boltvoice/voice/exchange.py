"""One question and its whole answer, with the time of each stage."""

import asyncio
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from boltvoice.agent.conversation import Conversation
from boltvoice.agent.events import Reasoning, ReplyText, ToolResult, ToolStarted, TurnFinished
from boltvoice.chat.output import Usage
from boltvoice.errors import InputError
from boltvoice.speech.audio import Audio
from boltvoice.speech.loading import Speech
from boltvoice.speech.vad import has_speech
from boltvoice.voice.mouth import Mouth
from boltvoice.voice.reply import SpokenReply

_NO_SPEECH = "There was no speech heard in the recording. Check that it is the right file and not silent."


@dataclass(frozen=True, slots=True)
class Exchange:
    transcript: str
    reply: str
    calls: tuple[ToolResult, ...]
    usage: Usage
    audio: Audio | None
    timings_ms: dict[str, float | None]
    """When each stage ended, from the start of the turn. None for a stage that there was not."""


def require_speech(audio: Audio) -> Audio:
    """A check that needs no model to be loaded."""
    if not has_speech(audio):
        raise InputError(_NO_SPEECH)
    return audio


async def exchange(conversation: Conversation, question: str | Audio, speech: Speech | None) -> Exchange:
    """Ask, and wait for the answer and for the announcement of any background tool.

    With `speech`, the reply is also spoken. A recorded question needs it.
    """
    started = time.perf_counter()
    timings: dict[str, float | None] = dict.fromkeys(("recognition", "first_token", "first_sound", "total"))

    def mark(stage: str) -> None:
        timings[stage] = timings[stage] or round((time.perf_counter() - started) * 1000, 1)

    if isinstance(question, Audio):
        assert speech is not None
        vocabulary = conversation.agent.vocabulary
        question = await asyncio.to_thread(speech.recogniser.transcribe, question, vocabulary=vocabulary)
        mark("recognition")
        if not question:
            raise InputError(_NO_SPEECH)

    recorder = _Recorder(speech, lambda: mark("first_sound")) if speech else None
    turns: list[TurnFinished] = []
    calls: dict[str, ToolResult] = {}
    events = conversation.events()
    conversation.send(question)
    async for event in events:
        if recorder:
            recorder.mouth.take(event)
        if isinstance(event, ReplyText | Reasoning | ToolStarted):
            mark("first_token")
        elif isinstance(event, ToolResult):
            calls[event.call.id] = event
        elif isinstance(event, TurnFinished):
            if event.error:
                raise event.error
            turns.append(event)
            if conversation.idle:
                break
    audio = await recorder.sound() if recorder else None
    mark("total")
    usage = Usage(turns[0].usage.cached, turns[0].usage.read, sum(turn.usage.generated for turn in turns))
    reply = " ".join(turn.reply.strip() for turn in turns)
    return Exchange(question, reply, tuple(calls.values()), usage, audio, timings)


class _Recorder:
    """Synthesises replies as they stream, and keeps the sound."""

    def __init__(self, speech: Speech, on_sound: Callable[[], None]) -> None:
        self._rate = speech.voice.rate
        self._on_sound = on_sound
        self._changed = asyncio.Event()
        self.mouth = Mouth(lambda: SpokenReply(speech, self._rate, self._update), self._update)

    async def sound(self) -> Audio:
        replies = self.mouth.replies
        while any(reply.synthesising for reply in replies):
            self._changed.clear()
            await self._changed.wait()
        for reply in replies:
            if reply.error:
                raise reply.error
        return Audio(np.concatenate([reply.play(sys.maxsize) for reply in replies]), self._rate)

    def _update(self) -> None:
        self._changed.set()
        if any(reply.has_sound for reply in self.mouth.replies):
            self._on_sound()
