"""A conversation's latest events, numbered, so that a stream can go on from where it broke."""

import asyncio
import itertools
from collections import deque
from collections.abc import AsyncGenerator

from boltvoice.server.conversations.shapes import Mark
from boltvoice.server.http.streams import data_frame

_KEEP_ALIVE_SECONDS = 15


class EventLog:
    """Every reader has only a position in it, so a slow one costs nothing and holds nobody up."""

    def __init__(self, most_bytes: int) -> None:
        self.last_id = 0
        self.readers = 0
        self._frames: deque[bytes] = deque()
        self._room = most_bytes
        self._grown = asyncio.Event()
        self._closed = False

    def add(self, event: object) -> None:
        self.last_id += 1
        self._frames.append(b"id: %d\n" % self.last_id + data_frame(event))
        self._room -= len(self._frames[-1])
        while self._room < 0 and len(self._frames) > 1:
            self._room += len(self._frames.popleft())
        self._wake()

    def close(self) -> None:
        self._closed = True
        self._wake()

    async def follow(self, position: int) -> AsyncGenerator[bytes, None]:
        """Yield server-sent events for all that comes after the event with this id."""
        self.readers += 1
        try:
            yield b"retry: 1000\nid: %d\n\n" % position
            while not (self._closed and position == self.last_id):
                behind = self.last_id - position
                if not 0 <= behind <= len(self._frames):
                    position = self.last_id - len(self._frames)
                    yield b"id: %d\n" % position + data_frame(Mark(type="events_missed"))
                elif behind:
                    position = self.last_id
                    yield b"".join(itertools.islice(self._frames, len(self._frames) - behind, None))
                elif not await self._grows_soon():
                    yield b": still here\n\n"
        finally:
            self.readers -= 1

    async def _grows_soon(self) -> bool:
        try:
            async with asyncio.timeout(_KEEP_ALIVE_SECONDS):
                return await self._grown.wait()
        except TimeoutError:
            return False

    def _wake(self) -> None:
        self._grown.set()
        self._grown = asyncio.Event()
