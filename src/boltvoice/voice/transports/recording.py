"""A recording as the microphone, and a file of both sides."""

import asyncio
import contextlib
import threading
import time
import wave
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from boltvoice.errors import InputError
from boltvoice.speech.audio import Audio, Resampler, Samples
from boltvoice.voice.session import VoiceSession
from boltvoice.voice.transports.duplex import Duplex

BLOCKS_A_SECOND = 50
TAPE_RATE = 24_000


class Tape:
    """Writes the user on the left and the agent on the right, as it goes, so a crash loses nothing."""

    def __init__(self, file: wave.Wave_write) -> None:
        self._file = file
        self._sides = [np.zeros(0, dtype=np.float32)] * 2
        self._resamplers: dict[tuple[int, int], Resampler] = {}
        self._lock = threading.Lock()

    def user(self, audio: Audio) -> None:
        with self._lock:
            self._add(0, audio)
            length = min(map(len, self._sides))
            frames = np.stack([side[:length] for side in self._sides], axis=1).reshape(-1)
            self._sides = [side[length:] for side in self._sides]
        self._file.writeframes(Audio(frames, TAPE_RATE).to_pcm16())

    def agent(self, audio: Audio) -> None:
        """It may be called from a sound card's thread."""
        with self._lock:
            self._add(1, audio)

    def finish(self) -> None:
        """Write what is left of the longer side. A transport may have no microphone at all."""
        with self._lock:
            length = max(map(len, self._sides))
            self._sides = [np.pad(side, (0, length - len(side))) for side in self._sides]
        self.user(Audio(self._sides[0][:0], TAPE_RATE))

    def _add(self, side: int, audio: Audio) -> None:
        if (side, audio.rate) not in self._resamplers:
            self._resamplers[side, audio.rate] = Resampler(audio.rate, TAPE_RATE)
        samples = self._resamplers[side, audio.rate].feed(audio.samples)
        self._sides[side] = np.concatenate([self._sides[side], samples])


@contextlib.contextmanager
def open_tape(path: Path) -> Iterator[Tape]:
    try:
        stream = path.open("wb")
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from None
    with stream, wave.open(stream, "wb") as file:
        file.setparams((2, 2, TAPE_RATE, 0, "NONE", ""))
        yield Tape(file)


@dataclass(frozen=True, slots=True)
class Recording:
    """A transport that stands a recording in for the microphone."""

    audio: Audio
    tape: Tape | None = None

    async def run(self, session: VoiceSession) -> None:
        """Feed it at real time, and then silence until the agent has nothing left to say."""
        audio, tape = self.audio, self.tape
        duplex = Duplex(session, audio.rate, cancel_echo=False)
        started, block = time.perf_counter(), 0
        while block / BLOCKS_A_SECOND < audio.seconds + 0.5 or not (session.quiet and session.core.idle):
            block += 1
            await asyncio.sleep(started + block / BLOCKS_A_SECOND - time.perf_counter())
            heard, spoken = _block(audio, block), duplex.speaker(_span(session.rate, block)[1])
            duplex.microphone(heard)
            if tape:
                tape.agent(Audio(spoken, session.rate))
                tape.user(Audio(heard, audio.rate))


def _span(rate: int, block: int) -> tuple[int, int]:
    """Return the start and length of a block. At 11,025 Hz they differ in length."""
    start = (block - 1) * rate // BLOCKS_A_SECOND
    return start, block * rate // BLOCKS_A_SECOND - start


def _block(audio: Audio, block: int) -> Samples:
    start, length = _span(audio.rate, block)
    samples = audio.samples[start : start + length]
    return np.pad(samples, (0, length - len(samples)))
