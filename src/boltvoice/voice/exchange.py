"""One question and its whole answer, with the time of each stage."""

import sys
import time
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass

import numpy as np

from boltvoice.agent.conversation import Conversation, core_of
from boltvoice.agent.events import Event, Reasoning, ReplyText, ToolResult, ToolStarted, TurnFinished
from boltvoice.chat.output import Usage
from boltvoice.errors import InputError
from boltvoice.scope import until_one_ends
from boltvoice.speech.audio import Audio
from boltvoice.speech.loading import Speech, transcribe
from boltvoice.speech.vad import has_speech
from boltvoice.voice.events import ReplyPlayed, SpeechFailed
from boltvoice.voice.session import VoiceSession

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
    """Return the recording. Raises `InputError` if the VAD finds no speech in it."""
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
        question = await transcribe(speech.recogniser, question, vocabulary=vocabulary)
        mark("recognition")
        if not question:
            raise InputError(_NO_SPEECH)

    turns: list[TurnFinished] = []
    calls: dict[str, ToolResult] = {}
    sound = [np.zeros(0, dtype=np.float32)]

    async def follow(events: AsyncIterator[Event], answered: Callable[[], bool]) -> None:
        conversation.send(text)
        async for event in events:
            match event:
                case TurnFinished(error=Exception() as error) | SpeechFailed(error):
                    raise error
                case TurnFinished():
                    turns.append(event)
                case ToolResult(call):
                    calls[call.id] = event
            if isinstance(event, ReplyText | Reasoning | ToolStarted):
                mark("first_token")
            elif isinstance(event, ReplyPlayed if speech else TurnFinished) and answered():
                return

    async def record(session: VoiceSession) -> None:
        while await session.changed.wait():
            session.changed.clear()
            if session.playing and session.playing.has_sound:
                mark("first_sound")
                # Taken sooner, the sound would run low and be hurried out a few words at a time.
                if all(response.result for response in core.replying[:1]):
                    sound.append(session.play(sys.maxsize))

    text, core, audio = question, core_of(conversation), None
    if speech:
        async with VoiceSession(conversation, speech) as session:
            await until_one_ends(
                follow(session.events(), lambda: core.idle and session.quiet), record(session)
            )
        audio = Audio(np.concatenate(sound), session.rate)
    else:
        await follow(conversation.events(), lambda: core.idle)
    mark("total")
    usage = Usage(turns[0].usage.cached, turns[0].usage.read, sum(turn.usage.generated for turn in turns))
    reply = " ".join(turn.reply.strip() for turn in turns)
    return Exchange(text, reply, tuple(calls.values()), usage, audio, timings)
