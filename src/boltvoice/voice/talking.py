"""A conversation with a microphone and a speaker, or with a recording in their place."""

import contextlib
import logging
import math
import os
from dataclasses import replace
from pathlib import Path

from boltvoice.agent.conversation import Conversation, core_of
from boltvoice.agent.events import Event
from boltvoice.errors import InputError
from boltvoice.speech.audio import Audio, amplified
from boltvoice.speech.audio_files import read_audio
from boltvoice.speech.loading import load_speech
from boltvoice.threads import in_thread
from boltvoice.voice.events import SpeechFailed
from boltvoice.voice.exchange import require_speech
from boltvoice.voice.session import TurnPolicy, VoiceSession
from boltvoice.voice.transports.devices import SoundCard, check_devices
from boltvoice.voice.transports.recording import Recording, open_tape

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
    """Listen and speak for a conversation, until it ends or is closed, or this is cancelled.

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
    core = core_of(conversation)
    agent = core.first_agent
    # What the agent would announce while the voice loads has to wait for it.
    core.set_busy(True)
    try:
        transport = await in_thread(local_transport, audio, microphone, speaker, echo_cancellation)
        speech = await in_thread(
            load_speech, language=agent.language, whisper=whisper, voice=agent.voice, gpu=gpu
        )
        await conversation.warm()
        with open_tape(Path(out)) if out else contextlib.nullcontext() as tape:
            async with VoiceSession(conversation, speech, TurnPolicy(wake_phrase=wake)) as session:
                session.broadcast.listeners.append(_warn_of_failure)
                await session.run(replace(transport, tape=tape))
    finally:
        core.set_busy(False)


def local_transport(
    audio: str | os.PathLike[str] | None,
    microphone: str | int | None,
    speaker: str | int | None,
    cancel_echo: bool,
) -> Recording | SoundCard:
    """Return the recording, or else the devices. It needs no model, so a mistake is refused quickly."""
    if audio:
        recorded = require_speech(read_audio(audio, max_seconds=math.inf))
        return Recording(Audio(amplified(recorded.samples), recorded.rate))
    microphone, speaker = (None if name is None else str(name) for name in (microphone, speaker))
    return check_devices(SoundCard(microphone, speaker, cancel_echo))


def _warn_of_failure(event: Event) -> None:
    if isinstance(event, SpeechFailed):
        logger.warning("Speech failed, and the conversation goes on: %s", event.error)
