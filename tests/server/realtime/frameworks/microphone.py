"""The user in a framework's test. It runs in the frameworks' environment, which has no boltvoice."""

import asyncio
import time
from pathlib import Path

RATE = 24_000
_BLOCK_SECONDS = 0.02
_BLOCK_BYTES = int(RATE * _BLOCK_SECONDS) * 2


class Microphone:
    """It asks a question, and interrupts once `heard` has been told of enough of the answer."""

    def __init__(self, folder):
        self._unsaid = Path(folder, "question.pcm").read_bytes()
        self._interruption = Path(folder, "interruption.pcm").read_bytes()
        self._due = None
        self.seconds_heard = 0.0

    def heard(self, seconds):
        self.seconds_heard += seconds
        if self.seconds_heard > 1:
            self._unsaid, self._interruption = self._unsaid + self._interruption, b""

    async def read(self):
        self._due = (self._due or time.monotonic()) + _BLOCK_SECONDS
        await asyncio.sleep(self._due - time.monotonic())
        block, self._unsaid = self._unsaid[:_BLOCK_BYTES], self._unsaid[_BLOCK_BYTES:]
        return block.ljust(_BLOCK_BYTES, b"\0")
