"""The sound card, through PortAudio."""

import asyncio
import contextlib
import logging
import re
import sys
from collections.abc import AsyncGenerator
from dataclasses import dataclass, replace
from typing import Any, Literal

from boltvoice.errors import BoltvoiceError, InputError
from boltvoice.speech.audio import Audio, Samples
from boltvoice.voice.session import VoiceSession
from boltvoice.voice.transports.duplex import Duplex
from boltvoice.voice.transports.recording import BLOCKS_A_SECOND, Tape

logger = logging.getLogger(__name__)

# An unplugged device often reports nothing: its stream just stops calling.
DEAD_SECONDS = 1.0

_OTHER_WAYS = "Or run `boltvoice serve` and talk from a browser, or give a recording with --audio."


@dataclass(frozen=True, slots=True)
class SoundCard:
    """A transport. A device is a number from `list_devices`, a part of a name, or None for the default."""

    microphone: str | None = None
    speaker: str | None = None
    cancel_echo: bool = True
    tape: Tape | None = None

    async def run(self, session: VoiceSession) -> None:
        """Connect the session to the devices until cancelled, and again whenever they come back."""
        portaudio = _portaudio()
        worked = lost = False
        while True:
            try:
                async with contextlib.aclosing(_stream(portaudio, session, self)) as blocks:
                    async for _ in blocks:
                        if lost:
                            logger.warning("The sound devices are back.")
                        worked, lost = True, False
            except (portaudio.PortAudioError, BoltvoiceError, TimeoutError) as error:
                if not worked:
                    reason = str(error) or "no sound arrives"
                    raise BoltvoiceError(
                        f"The sound devices do not work ({reason}). {_OTHER_WAYS}"
                    ) from error
                if not lost:
                    logger.warning("A sound device has gone. Waiting for it to be plugged in again.")
                    session.release()
                    session.core.interrupt()
                lost = True
            await asyncio.sleep(DEAD_SECONDS)
            # PortAudio lists devices only when it starts.
            with contextlib.suppress(portaudio.PortAudioError):
                portaudio._terminate()
            with contextlib.suppress(portaudio.PortAudioError):
                portaudio._initialize()


def list_devices() -> str:
    return str(_portaudio().query_devices()) or "There are no sound devices."


def check_devices(card: SoundCard) -> SoundCard:
    """Return the same devices by name, since their numbers change when one is plugged in again."""
    portaudio = _portaudio()

    def by_name(choice: str | None, kind: Literal["input", "output"]) -> str | None:
        found = _find(portaudio, choice, kind)
        is_numbered = choice and (choice.isdecimal() or "hw:" in choice)
        return _full_name(portaudio, found) if is_numbered else choice

    return replace(
        card, microphone=by_name(card.microphone, "input"), speaker=by_name(card.speaker, "output")
    )


def play_if_possible(audio: Audio) -> None:
    """Play through the default speaker, if there is one, and wait for the end."""
    with contextlib.suppress(BoltvoiceError):
        portaudio = _portaudio()
        audio = audio.resampled(int(_find(portaudio, None, "output")["default_samplerate"]))
        with contextlib.suppress(portaudio.PortAudioError):
            portaudio.play(audio.samples, audio.rate, blocking=True)


async def _stream(portaudio: Any, session: VoiceSession, card: SoundCard) -> AsyncGenerator[None, None]:
    """Yield after each block of sound. Raises when there are no more."""
    loop = asyncio.get_running_loop()
    microphone = _find(portaudio, card.microphone, "input")
    speaker = _find(portaudio, card.speaker, "output")
    microphone_rate = int(microphone["default_samplerate"])
    session.set_rate(int(speaker["default_samplerate"]))
    duplex = Duplex(session, microphone_rate, cancel_echo=card.cancel_echo)
    captured: asyncio.Queue[Samples] = asyncio.Queue()

    def on_input(block: Any, *_: object) -> None:
        loop.call_soon_threadsafe(captured.put_nowait, block.mean(axis=1))

    def on_output(block: Any, count: int, *_: object) -> None:
        samples = duplex.speaker(count)
        block[:] = samples[:, None]
        if card.tape:
            card.tape.agent(Audio(samples, session.rate))

    def opened(stream: Any, device: Any, kind: str, callback: object) -> Any:
        rate = int(device["default_samplerate"])
        shape = {"samplerate": rate, "dtype": "float32", "blocksize": rate // BLOCKS_A_SECOND}
        options = {"device": device["index"], "latency": 0.04, "callback": callback, **shape}
        try:
            return stream(channels=1, **options)
        except (
            portaudio.PortAudioError
        ):  # WASAPI, and ALSA's hardware devices, may take only their own count.
            return stream(channels=device[f"max_{kind}_channels"], **options)

    with (
        opened(portaudio.InputStream, microphone, "input", on_input),
        opened(portaudio.OutputStream, speaker, "output", on_output) as output,
    ):
        while output.active:
            async with asyncio.timeout(2 * DEAD_SECONDS):
                samples = await captured.get()
            duplex.microphone(samples)
            if card.tape:
                card.tape.user(Audio(samples, microphone_rate))
            yield
    raise BoltvoiceError("the speaker stopped")


def _portaudio() -> Any:
    try:
        import sounddevice
    except OSError:
        command = "brew install portaudio" if sys.platform == "darwin" else "sudo apt install libportaudio2"
        raise BoltvoiceError(f"PortAudio is not installed. Install it: {command}. {_OTHER_WAYS}") from None
    return sounddevice


def _find(portaudio: Any, choice: str | None, kind: Literal["input", "output"]) -> Any:
    what = "microphone" if kind == "input" else "speaker"
    try:
        if choice and not choice.isdecimal():
            return _named(portaudio, choice, kind)
        return portaudio.query_devices(int(choice) if choice else None, kind)
    except (portaudio.PortAudioError, ValueError) as error:
        if choice is None:
            raise BoltvoiceError(f"There is no {what}. Plug one in. {_OTHER_WAYS}") from None
        reason = str(error).splitlines()[0].rstrip(":")
        raise InputError(
            f"{choice!r} is no {what} ({reason}). See `boltvoice talk --list-devices`."
        ) from None


def _named(portaudio: Any, name: str, kind: str) -> Any:
    """`sounddevice` looks for each word of `name` in turn, in a device's name and then its host API's."""
    try:
        return portaudio.query_devices(name, kind)
    except ValueError as error:
        # ALSA's "(hw:1,0)" holds a card number, which changes when the card is plugged in again.
        if (any_card := re.sub(r"\(hw:\d+,", "(hw: ,", name)) != name:
            return _named(portaudio, any_card, kind)
        if str(error).startswith("Multiple"):  # Windows lists each device under every host API.
            default = portaudio.query_hostapis(portaudio.default.hostapi)["name"]
            for narrower in (f"{name}, {default}", f"{name} {default}"):
                with contextlib.suppress(ValueError):
                    return portaudio.query_devices(narrower, kind)
        raise


def _full_name(portaudio: Any, device: Any) -> str:
    return f"{device['name']}, {portaudio.query_hostapis(device['hostapi'])['name']}"
