"""Leasing the server's slots, and remembering what each one holds."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Hashable, Sequence
from dataclasses import dataclass, field


def common_length(left: Sequence[int], right: Sequence[int]) -> int:
    """The length of the run of tokens that both begin with."""
    differences = (index for index, (a, b) in enumerate(zip(left, right, strict=False)) if a != b)
    return next(differences, min(len(left), len(right)))


@dataclass(eq=False)
class Slot:
    id: int
    owner: Hashable = None
    tokens: list[int] = field(default_factory=list)
    """What its cache is known to hold."""
    prefix: list[int] = field(default_factory=list)
    """The start of `tokens` that is also on disk."""
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)

    def forget(self) -> None:
        self.tokens, self.prefix = [], []


class Slots:
    """First come, first served. An owner gets its last slot back unless another has needed it since."""

    def __init__(self, count: int) -> None:
        self._least_recent_first = [Slot(number) for number in range(count)]
        self._places = asyncio.Semaphore(count)

    @contextlib.asynccontextmanager
    async def lease(self, owner: Hashable) -> AsyncIterator[Slot]:
        async with self._places:
            slot = self._choose(owner)
            slot.owner = owner
            async with slot.lock:
                try:
                    yield slot
                finally:
                    self._least_recent_first.remove(slot)
                    self._least_recent_first.append(slot)

    def forget(self) -> None:
        """The server was restarted."""
        for slot in self._least_recent_first:
            slot.forget()

    def _choose(self, owner: Hashable) -> Slot:
        # An owner's slot is busy only while a request that it has just cancelled winds down: worth the wait.
        slots = self._least_recent_first
        own = (slot for slot in slots if owner is not None and slot.owner == owner)
        return next(own, None) or min(slots, key=lambda slot: slot.lock.locked())
