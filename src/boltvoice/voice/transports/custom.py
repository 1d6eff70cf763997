"""The public protocol of a transport, and what connects one to a session."""

import asyncio
import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from boltvoice.errors import InputError
from boltvoice.scope import until_one_ends
from boltvoice.speech.audio import Audio, Resampler
from boltvoice.speech.vad import RATE
from boltvoice.voice.session import VoiceSession
from boltvoice.voice.timing import Marks
from boltvoice.voice.transports.duplex import Duplex
from boltvoice.voice.transports.network import STREAM_ENDED
from boltvoice.voice.transports.recording import Tape

_LOWEST_RATE, _HIGHEST_RATE = 8_000, 384_000


class Transport(Protocol):
    """Carries sound between `talk` and a program's own microphone and speaker."""

    @property
    def rate(self) -> int:
        """The speaker's sample rate."""
        ...

    async def run(self, hear: Callable[[Audio], None], play: Callable[[int], Audio]) -> None:
        """Carry sound until cancelled. Returning ends the talk.

        Neither function blocks, and either may be called from any thread.

        Args:
            hear: Takes the microphone's next sound, at any rate and of any length.
            play: Returns exactly that many samples for the speaker, silent where the agent is. They count as
                heard, so take them at the speaker's pace.
        """


@dataclass(frozen=True, slots=True)
class Speaker:
    """A transport's `play`."""

    _session: VoiceSession
    _duplex: Duplex
    _tape: Tape | None

    def __call__(self, count: int) -> Audio:
        check_count(count)
        marks = Marks(self._session.rate)
        audio = marks.on(self._duplex.speaker(count, marks))
        if self._tape:
            self._tape.agent(audio)
        return audio

    @property
    def replying(self) -> bool:
        return bool(self._session.core.replying)


@dataclass(frozen=True, slots=True)
class Custom:
    """Drives a session from a `Transport`."""

    transport: Transport
    cancel_echo: bool = True
    tape: Tape | None = None

    def __post_init__(self) -> None:
        if not callable(getattr(self.transport, "run", None)):
            raise InputError("A transport has a `rate` and an async `run(hear, play)`. AudioQueue is one.")
        check_rate(getattr(self.transport, "rate", None))

    async def run(self, session: VoiceSession) -> None:
        loop = asyncio.get_running_loop()
        session.set_rate(self.transport.rate)
        duplex = Duplex(session, RATE, cancel_echo=self.cancel_echo)
        heard: asyncio.Queue[Audio] = asyncio.Queue()

        def hear(audio: Audio) -> None:
            if not isinstance(audio, Audio):
                raise InputError("Give the microphone's sound as an Audio: Audio.from_pcm16(data, rate).")
            check_rate(audio.rate)
            with contextlib.suppress(
                RuntimeError
            ):  # A sound card may outlive the loop, and reuses its buffer.
                loop.call_soon_threadsafe(heard.put_nowait, Audio(audio.samples.copy(), audio.rate))

        play = Speaker(session, duplex, self.tape)
        session.begin()
        try:
            await until_one_ends(self.transport.run(hear, play), self._listen(session, duplex, heard))
        finally:
            if self.tape:
                self.tape.finish()

    async def _listen(self, session: VoiceSession, duplex: Duplex, heard: asyncio.Queue[Audio]) -> None:
        rate, resampler = RATE, Resampler(RATE, RATE)
        while True:
            try:
                async with asyncio.timeout(STREAM_ENDED if session.hearing else None):
                    audio = await heard.get()
            except TimeoutError:
                if heard.empty():  # Silence is counted in sound, so a muted microphone would keep the floor.
                    session.release()
                continue
            if audio.rate != rate:
                rate, resampler = audio.rate, Resampler(audio.rate, RATE)
            if self.tape:
                self.tape.user(audio)
            for start in range(0, len(audio.samples), rate):
                duplex.microphone(resampler.feed(audio.samples[start : start + rate]))
                await asyncio.sleep(0)


def check_rate(rate: object) -> None:
    if not (isinstance(rate, int) and _LOWEST_RATE <= rate <= _HIGHEST_RATE):
        raise InputError(f"The rate is {rate!r}. Give a whole number from {_LOWEST_RATE} to {_HIGHEST_RATE}.")


def check_count(count: object) -> None:
    if not (isinstance(count, int | np.integer) and count >= 0):
        raise InputError(f"Cannot play {count!r} samples. Ask for a whole number, such as rate // 60.")
