"""Byte-pair merging over tables that are small enough to keep beside a model that fills the memory.

As a dict, or in the `tokenizers` library, Gemma's merges take over 100 MB.
"""

import heapq
from bisect import bisect_left
from collections.abc import Iterable

import numpy as np


class Positions:
    """Finds where a string stands in a long list, at 12 bytes a string.

    Only 64-bit hashes are kept. Python salts them afresh in each process, so nobody can prepare a collision,
    and the chance of one by accident is 3 in 10^14 for each look-up among half a million strings.
    """

    def __init__(self, strings: Iterable[bytes], count: int) -> None:
        hashes = np.fromiter(map(hash, strings), np.int64, count)
        order = np.argsort(hashes, kind="stable").astype(np.int32)
        hashes.sort()
        self._hashes, self._positions = hashes.data, order.data

    def get(self, string: bytes) -> int | None:
        wanted = hash(string)
        at = bisect_left(self._hashes, wanted)
        return self._positions[at] if at < len(self._hashes) and self._hashes[at] == wanted else None


def merge(characters: Iterable[bytes], ranks: Positions) -> list[bytes]:
    """Join neighbours, by the lowest rank of `left right` and then leftmost, in n log n time."""
    symbols = [*characters, b""]  # The last stands beyond both ends, as index -1 reaches it too.
    before = list(range(-1, len(symbols) - 1))
    after = list(range(1, len(symbols) + 1))
    queue: list[tuple[int, int, bytes, bytes]] = []

    def offer(left: int, right: int) -> None:
        first, second = symbols[left], symbols[right]
        if first and second and (rank := ranks.get(first + b" " + second)) is not None:
            heapq.heappush(queue, (rank, left, first, second))

    for left in range(len(symbols) - 1):
        offer(left, left + 1)
    while queue:
        _, left, first, second = heapq.heappop(queue)
        right = after[left]
        if symbols[left] != first or symbols[right] != second:
            continue  # One of the pair has been merged with something else since.
        symbols[left], symbols[right] = first + second, b""
        after[left] = after[right]
        before[after[right]] = left
        offer(before[left], left)
        offer(left, after[left])
    return [symbol for symbol in symbols if symbol]
