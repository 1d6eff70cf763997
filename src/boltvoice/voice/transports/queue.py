"""A transport for a program that has its own audio loop, such as a game."""

import asyncio
from collections.abc import Callable

import numpy as np

from boltvoice.errors import InputError
from boltvoice.speech.audio import Audio
from boltvoice.voice.transports.custom import Speaker, check_count, check_rate


class AudioQueue:
    """A `Transport` that is written to and read from. Neither blocks, and any thread may do either."""

    def __init__(self, *, rate: int = 24_000) -> None:
        check_rate(rate)
        self.rate = rate
        self._ends: tuple[Callable[[Audio], None], Callable[[int], Audio]] | None = None
        self._connected = asyncio.Event()

    @property
    def speaking(self) -> bool:
        """Whether a reply is under way: from the start of its turn until its last sample has been read."""
        ends = self._ends
        return bool(ends and isinstance(ends[1], Speaker) and ends[1].replying)

    def write(self, sound: Audio | bytes) -> None:
        """Give the microphone's next sound. Bytes are 16-bit mono PCM at `rate`."""
        if ends := self._ends:
            if isinstance(sound, bytes | bytearray | memoryview):
                sound = Audio.from_pcm16(bytes(sound), self.rate)
            ends[0](sound)

    def read(self, count: int) -> Audio:
        """Return the speaker's next `count` samples, with the words and phonemes that begin in them."""
        if ends := self._ends:
            return ends[1](count)
        check_count(count)
        return Audio(np.zeros(count, dtype=np.float32), self.rate)

    async def ready(self) -> None:
        """Wait until `talk` has loaded its models. A message sent sooner is answered in text alone."""
        await self._connected.wait()

    async def run(self, hear: Callable[[Audio], None], play: Callable[[int], Audio]) -> None:
        if self._ends:
            raise InputError("This AudioQueue is in use. Give each conversation its own.")
        self._ends = hear, play
        self._connected.set()
        try:
            await asyncio.Future()
        finally:
            self._ends = None
            self._connected.clear()
