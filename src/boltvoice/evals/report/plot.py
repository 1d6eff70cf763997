"""Where the marks of the plot of quality against wait go. Positions are percentages, from the top left."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

_MARGIN = 0.15
"""Powers of ten left clear at each end."""


@dataclass(frozen=True, slots=True)
class WaitAxis:
    """Logarithmic, since the waits of two models can differ a hundredfold."""

    low: float
    high: float

    @classmethod
    def around(cls, waits_ms: Sequence[float]) -> Self:
        """At least a power of ten wide, so that a small difference looks small."""
        powers = [_power(wait) for wait in waits_ms] or [3.0]
        margin = max(_MARGIN, (1 - (max(powers) - min(powers))) / 2)
        return cls(min(powers) - margin, max(powers) + margin)

    def at(self, wait_ms: float) -> float:
        return round(100 * (_power(wait_ms) - self.low) / (self.high - self.low), 2)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        steps = (1, 3) if self.high - self.low < 2.5 else (1,)
        waits = [step * 10**power for power in range(math.ceil(self.high)) for step in steps]
        return [
            (self.at(wait), f"{wait} ms" if wait < 1000 else f"{wait // 1000} s")
            for wait in waits
            if self.low <= _power(wait) <= self.high
        ]


def height_of(score: float) -> float:
    return round(100 * (1 - score), 2)


def _power(wait_ms: float) -> float:
    return math.log10(max(wait_ms, 1))
