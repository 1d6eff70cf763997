"""The KV cache policy: what each slot holds, how far to rewind it, and when to restore a prefix."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from boltvoice.engine.client import LlamaClient
from boltvoice.engine.options import BATCH
from boltvoice.engine.prefixes import PrefixCache

_SHORTEST_PREFIX = 32
# Restoring the prefix is worth it when a rewind would keep no more than this beyond it.
_NEAR_THE_PREFIX = 32


def common_length(left: Sequence[int], right: Sequence[int]) -> int:
    """Return the length of the run of tokens that both begin with."""
    differences = (index for index, (a, b) in enumerate(zip(left, right, strict=False)) if a != b)
    return next(differences, min(len(left), len(right)))


@dataclass(slots=True)
class _Contents:
    tokens: list[int] = field(default_factory=list)
    prefix: list[int] = field(default_factory=list)
    """The start of `tokens` that is also on disk."""


class KVCache:
    """Call its methods only for a slot that is leased."""

    def __init__(self, client: LlamaClient, prefixes: PrefixCache, *, sliding_window: bool) -> None:
        self._client = client
        self._prefixes = prefixes
        self._sliding_window = sliding_window
        self._slots: defaultdict[int, _Contents] = defaultdict(_Contents)

    async def rewind(self, slot: int, tokens: Sequence[int], prefix: list[int]) -> int:
        """Bring the slot to what it shares with `tokens`, which is at least their `prefix`.

        The prefix is restored from disk, or else prefilled and saved. Returns how many tokens were prefilled.
        """
        held = self._slots[slot]
        shared = common_length(held.tokens, tokens)
        # A sliding window's checkpoints do not reach back to the start of a long conversation.
        far_back = shared <= len(held.prefix) + _NEAR_THE_PREFIX and len(held.tokens) - shared > BATCH
        # A file holds only the last window of its tokens, so a slot cannot be rewound into one.
        if self._sliding_window and (far_back or shared < len(held.prefix)):
            await self.erase(slot)
        del held.tokens[shared:]
        if shared < len(held.prefix):
            held.prefix = []
        if len(prefix) < _SHORTEST_PREFIX or prefix == held.prefix:
            return 0
        # From here on the slot may hold a file's tokens, even if this request is cancelled.
        held.tokens, held.prefix = [], prefix
        prefilled = 0
        if not await self._prefixes.restore(slot, prefix):
            prefilled = await self._client.read(slot, prefix)
            await self._prefixes.save(slot, prefix)
        held.tokens = list(prefix)
        return prefilled

    async def extend(self, slot: int, tokens: list[int]) -> None:
        """Prefill whatever a slot that was rewound to `tokens` still lacks of them."""
        if len(self._slots[slot].tokens) < len(tokens):
            await self._client.read(slot, tokens)
            self.note(slot, tokens)

    def note(self, slot: int, tokens: list[int]) -> None:
        """Record that the slot now holds `tokens`."""
        self._slots[slot].tokens = tokens

    async def erase(self, slot: int) -> None:
        # Forgotten first, since the server erases it even if this is cancelled.
        self._slots[slot].tokens, self._slots[slot].prefix = [], []
        await self._client.erase(slot)

    def forget(self) -> None:
        """Record that every slot is empty, as after a restart."""
        self._slots.clear()
