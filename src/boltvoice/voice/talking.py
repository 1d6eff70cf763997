"""A conversation with a microphone and a speaker, or with a recording in their place."""

import contextlib
import logging
import math
import os
from dataclasses import replace
from pathlib import Path

from boltvoice.agent.conversation import Conversation, core_of
from boltvoice.agent.definition import Agent
from boltvoice.agent.events import Event
from boltvoice.errors import InputError
from boltvoice.speech.audio import Audio, amplified
from boltvoice.speech.audio_files import read_audio
from boltvoice.speech.loading import Speech
from boltvoice.speech.recognition import Recogniser
from boltvoice.speech.synthesis import Voice
from boltvoice.speech.wake_word import WakeWord
from boltvoice.threads import in_thread
from boltvoice.voice.casting import load_for
from boltvoice.voice.events import SpeechFailed
from boltvoice.voice.exchange import require_speech
from boltvoice.voice.session import TurnPolicy, VoiceSession
from boltvoice.voice.transports.custom import Custom, Transport
from boltvoice.voice.transports.devices import SoundCard, check_devices
from boltvoice.voice.transports.recording import Recording, open_tape

logger = logging.getLogger(__name__)


async def talk(
    conversation: Conversation,
    *,
    microphone: str | int | None = None,
    speaker: str | int | None = None,
    transport: Transport | None = None,
    echo_cancellation: bool = True,
    wake: str | None = None,
    wake_word: str | os.PathLike[str] | None = None,
    audio: str | os.PathLike[str] | None = None,
    out: str | os.PathLike[str] | None = None,
    recogniser: str | Recogniser | None = None,
    voice: str | Voice | None = None,
    whisper: str = "base",
    gpu: bool = True,
) -> None:
    """Listen and speak for a conversation, until it ends or is closed, or this is cancelled.

    Meanwhile the application uses the conversation as usual, and whatever the agent says is spoken.

    Args:
        microphone: Its number, or a part of its name. The default is the system's.
        speaker: Likewise.
        transport: The program's own sound, in place of the devices.
        echo_cancellation: Turn it off for a headset.
        wake: Answer only after this phrase.
        wake_word: Likewise, with a small model that listens for it in place of the recogniser.
        audio: A recording to play in place of the devices. The talk ends when it has been answered.
        out: A WAV file in which to record both sides.
        recogniser: In place of the agent's.
        voice: In place of the agent's.
        whisper: The size of the default recogniser.
        gpu: Whether Whisper may use an NVIDIA card.
    """
    if audio and out and Path(out).exists() and Path(audio).exists() and Path(out).samefile(audio):
        raise InputError(f"`out` would overwrite the recording {audio}. Name another file.")
    if transport is not None and (audio, microphone, speaker) != (None, None, None):
        raise InputError("A `transport` stands in for `audio`, `microphone` and `speaker`. Leave those out.")
    core = core_of(conversation)
    first = core.first_agent
    agent = replace(first, recogniser=recogniser or first.recogniser, voice=voice or first.voice)

    async def load(one: Agent) -> Speech:
        one = replace(one, recogniser=agent.recogniser) if one.recogniser is first.recogniser else one
        return await load_for(one, whisper=whisper, gpu=gpu, timed=transport is not None)

    # What the agent would announce while the voice loads has to wait for it.
    core.set_busy(True)
    try:
        detector = load_wake_word(wake_word, wake)
        driver = (
            await in_thread(local_transport, audio, microphone, speaker, echo_cancellation)
            if transport is None
            else Custom(transport, echo_cancellation)
        )
        speech = await load(agent)
        await conversation.warm()
        with open_tape(Path(out)) if out else contextlib.nullcontext() as tape:
            policy = TurnPolicy(wake_phrase=wake)
            async with VoiceSession(
                conversation, speech, policy, load_speech=load, wake_word=detector
            ) as session:
                session.broadcast.listeners.append(_warn_of_failure)
                await session.run(replace(driver, tape=tape))
    finally:
        core.set_busy(False)


def load_wake_word(name: str | os.PathLike[str] | None, phrase: str | None) -> WakeWord | None:
    if name and phrase:
        raise InputError("Give either a wake word or a wake phrase, not both.")
    return WakeWord(name) if name else None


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
