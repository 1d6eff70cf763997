"""A sound card that runs on its own clock, as fast as the models allow."""

import asyncio

import numpy as np

from boltvoice.speech.vad import RATE
from boltvoice.voice.transports.duplex import Duplex

BLOCK = RATE // 50


class Room:
    """`echo` is how much of the speaker's sound reaches the microphone, 60 ms later."""

    def __init__(self, session, speech, *, echo=0.0):
        self.session = session
        self.events = []
        self.played = []
        self._voice = speech.voice
        self._echo = echo
        self._duplex = Duplex(session, RATE, cancel_echo=bool(echo))
        self._collecting = asyncio.create_task(self._collect(session.events()))

    @property
    def now(self):
        return len(self.played) * BLOCK / RATE

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    def sounding(self, start, end):
        return any(np.abs(block).max() > 0.01 for block in self.played[round(start * 50) : round(end * 50)])

    async def say(self, words):
        await self.make_sound(self._voice.synthesise(words).resampled(RATE).samples)

    async def make_sound(self, samples):
        for block in np.pad(samples, (0, -len(samples) % BLOCK)).reshape(-1, BLOCK):
            self.played.append(self._duplex.speaker(BLOCK))
            leak = self._echo * self.played[-4] if len(self.played) > 3 else 0
            self._duplex.microphone((block + leak).astype(np.float32))
            await self._let_work_finish()

    async def wait(self, seconds):
        await self.make_sound(np.zeros(round(seconds * RATE), dtype=np.float32))

    async def wait_until(self, condition):
        for _ in range(3000):
            if condition():
                return
            await self.wait(BLOCK / RATE)
        raise AssertionError(f"it did not happen in a minute of sound: {self.events}")

    async def _let_work_finish(self):
        """Recognition, generation and synthesis take no time on this clock."""
        busy = ("_recognise", "_synthesise", "_generate")
        for _ in range(3):
            await asyncio.sleep(0)
        while work := [
            task for task in asyncio.all_tasks() if getattr(task.get_coro(), "__name__", "") in busy
        ]:
            await asyncio.wait(work)
            for _ in range(3):
                await asyncio.sleep(0)

    async def _collect(self, events):
        async for event in events:
            self.events.append(event)
