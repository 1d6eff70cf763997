"""One stream of events, for any number of readers."""

import asyncio
import weakref
from collections import deque
from collections.abc import Callable
from typing import Generic, Self, TypeVar

_T = TypeVar("_T")

_BACKLOG = 20_000


class Subscription(Generic[_T]):
    """The events from its creation on. A reader that falls far behind loses the oldest."""

    def __init__(self) -> None:
        self._backlog: deque[_T] = deque(maxlen=_BACKLOG)
        self._changed = asyncio.Event()
        self._closed = False

    def put(self, event: _T) -> None:
        if not self._closed:
            self._backlog.append(event)
            self._changed.set()

    def close(self) -> None:
        self._closed = True
        self._changed.set()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> _T:
        while not self._backlog:
            if self._closed:
                raise StopAsyncIteration
            self._changed.clear()
            await self._changed.wait()
        return self._backlog.popleft()


class Broadcast(Generic[_T]):
    """Keeps nothing for readers that are not there, so a stream that nobody reads takes no memory."""

    def __init__(self) -> None:
        self._readers: weakref.WeakSet[Subscription[_T]] = weakref.WeakSet()
        self.listeners: list[Callable[[_T], None]] = []
        """Each is called with every event as it happens, before any reader sees it."""
        self.closed = False

    def subscribe(self) -> Subscription[_T]:
        reader: Subscription[_T] = Subscription()
        self._readers.add(reader)
        if self.closed:
            reader.close()
        return reader

    def emit(self, event: _T) -> None:
        for listener in self.listeners:
            listener(event)
        for reader in self._readers:
            reader.put(event)

    def close(self) -> None:
        self.closed = True
        for reader in self._readers:
            reader.close()
