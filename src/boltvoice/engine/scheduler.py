"""Who gets the server's slots: a turn first, then a speculation, then background work."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Hashable
from dataclasses import dataclass, field

from boltvoice.engine.protocol import Ticket


@dataclass(eq=False)
class _Lease:
    owner: Hashable
    ticket: Ticket
    granted: asyncio.Event = field(default_factory=asyncio.Event)
    slot: "_Slot | None" = None
    preempted: bool = False


@dataclass(eq=False)
class _Slot:
    id: int
    owner: Hashable = None
    lease: _Lease | None = None


class Scheduler:
    """Requests of one priority are served in order of arrival, and preempt those of a lower one.

    An owner gets its last slot back, where its KV cache is, unless another has needed it since.
    """

    def __init__(self, slots: int) -> None:
        self._slots = [_Slot(number) for number in range(slots)]  # Least recently used first.
        self._waiting: list[_Lease] = []

    @contextlib.asynccontextmanager
    async def lease(self, owner: Hashable = None, ticket: Ticket | None = None) -> AsyncIterator[int]:
        """Wait for a slot, and yield its number."""
        lease = _Lease(owner, ticket or Ticket())
        lease.ticket.on_promotion = self._dispatch
        self._waiting.append(lease)
        try:
            self._dispatch()
            await lease.granted.wait()
            assert lease.slot is not None
            yield lease.slot.id
        finally:
            if slot := lease.slot:
                slot.lease = None
                self._slots.remove(slot)
                self._slots.append(slot)
            else:
                self._waiting.remove(lease)
            self._dispatch()

    def _dispatch(self) -> None:
        spoken_for: set[_Slot] = set()
        for lease in sorted(self._waiting, key=lambda lease: lease.ticket.priority):
            slot = self._choose(lease, [slot for slot in self._slots if slot not in spoken_for])
            if slot is None:
                continue
            spoken_for.add(slot)
            if (holder := slot.lease) is None:
                self._waiting.remove(lease)
                lease.slot, slot.lease, slot.owner = slot, lease, lease.owner
                lease.granted.set()
            elif _outranks(lease, holder) and not holder.preempted:
                holder.preempted = True
                holder.ticket.preempt()

    @staticmethod
    def _choose(lease: _Lease, slots: list[_Slot]) -> _Slot | None:
        """Return the owner's slot, or else a free one, or else one that can be preempted."""
        # An owner's slot is busy only while a request that it has just cancelled winds down: worth the wait.
        for slot in slots:
            if lease.owner is not None and slot.owner == lease.owner:
                return slot
        holders = [slot.lease for slot in slots if slot.lease and _outranks(lease, slot.lease)]
        victim = max(holders, key=lambda holder: (holder.preempted, holder.ticket.priority), default=None)
        return next((slot for slot in slots if slot.lease is None), victim.slot if victim else None)


def _outranks(one: _Lease, other: _Lease) -> bool:
    return one.ticket.priority < other.ticket.priority
