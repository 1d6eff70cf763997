"""A conversation with a microphone and a speaker, or with a recording in their place."""

import asyncio
import contextlib
import logging
import math
import os
from collections.abc import AsyncIterator, Coroutine
from pathlib import Path
from typing import Any

from boltvoice.agent.conversation import Conversation
from boltvoice.agent.events import Event
from boltvoice.errors import InputError
from boltvoice.speech.audio import Audio
from boltvoice.speech.audio_files import read_audio
from boltvoice.speech.loading import load_speech
from boltvoice.threads import in_thread
from boltvoice.voice.devices import Devices, check_devices, use_sound_card
from boltvoice.voice.events import SpeechFailed
from boltvoice.voice.exchange import require_speech
from boltvoice.voice.recording import Tape, at_speaking_level, open_tape, play_recording
from boltvoice.voice.session import VoiceSession

logger = logging.getLogger(__name__)


async def talk(
    conversation: Conversation,
    *,
    microphone: str | int | None = None,
    speaker: str | int | None = None,
    echo_cancellation: bool = True,
    wake: str | None = None,
    audio: str | os.PathLike[str] | None = None,
    out: str | os.PathLike[str] | None = None,
    whisper: str = "base",
    gpu: bool = True,
) -> None:
    """Listen and speak for a conversation, until it is closed or this is cancelled.

    Meanwhile the application uses the conversation as usual, and whatever the agent says is spoken.

    Args:
        microphone: Its number, or a part of its name. The default is the system's.
        speaker: Likewise.
        echo_cancellation: Turn it off for a headset.
        wake: Answer only after this phrase.
        audio: A recording to play in place of the devices. The talk ends when it has been answered.
        out: A WAV file in which to record both sides.
        whisper: The recogniser's size.
        gpu: Whether the recogniser may use an NVIDIA card.
    """
    if audio and out and Path(out).exists() and Path(audio).exists() and Path(out).samefile(audio):
        raise InputError(f"`out` would overwrite the recording {audio}. Name another file.")
    agent = conversation.agent
    # What the agent would announce while the voice loads has to wait for it.
    conversation.set_busy(True)
    try:
        source = await in_thread(sound_source, audio, microphone, speaker)
        speech = await in_thread(
            load_speech, language=agent.language, whisper=whisper, voice=agent.voice, gpu=gpu
        )
        await conversation.warm()
        with open_tape(Path(out)) if out else contextlib.nullcontext() as tape:
            async with VoiceSession(conversation, speech, wake_phrase=wake) as session:
                sound = carry_sound(session, source, tape, cancel_echo=echo_cancellation)
                await _until_one_ends(_watch(session.events()), sound)
    finally:
        conversation.set_busy(False)


def sound_source(
    audio: str | os.PathLike[str] | None, microphone: str | int | None, speaker: str | int | None
) -> Audio | Devices:
    """The recording, or else the devices. It needs no model, so a mistake can be refused before one loads."""
    if audio:
        return at_speaking_level(require_speech(read_audio(audio, max_seconds=math.inf)))
    return check_devices(Devices(*(None if name is None else str(name) for name in (microphone, speaker))))


async def carry_sound(
    session: VoiceSession, source: Audio | Devices, tape: Tape | None, *, cancel_echo: bool
) -> None:
    """Returns when a recording has been answered. With devices, it goes on until it is cancelled."""
    if isinstance(source, Devices):
        await use_sound_card(session, source, tape, cancel_echo=cancel_echo)
    else:
        await play_recording(session, source, tape)


async def _until_one_ends(*jobs: Coroutine[Any, Any, None]) -> None:
    tasks = [asyncio.create_task(job) for job in jobs]
    try:
        ended, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    for task in ended:
        task.result()


async def _watch(events: AsyncIterator[Event]) -> None:
    """Returns when the conversation is closed."""
    async for event in events:
        if isinstance(event, SpeechFailed):
            logger.warning("Speech failed, and the conversation goes on: %s", event.error)
