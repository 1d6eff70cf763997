"""Lays out the plot of quality against latency. Positions are percentages, from the top left."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

_MARGIN = 0.15
"""Powers of ten left clear at each end."""


@dataclass(frozen=True, slots=True)
class LatencyAxis:
    """A logarithmic axis, since the latencies of two models can differ a hundredfold."""

    low: float
    high: float

    @classmethod
    def around(cls, latencies_ms: Sequence[float]) -> Self:
        """Return an axis at least a power of ten wide, so that a small difference looks small."""
        powers = [_power(latency) for latency in latencies_ms] or [3.0]
        margin = max(_MARGIN, (1 - (max(powers) - min(powers))) / 2)
        return cls(min(powers) - margin, max(powers) + margin)

    def at(self, latency_ms: float) -> float:
        return round(100 * (_power(latency_ms) - self.low) / (self.high - self.low), 2)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        steps = (1, 3) if self.high - self.low < 2.5 else (1,)
        latencies = [step * 10**power for power in range(math.ceil(self.high)) for step in steps]
        return [
            (self.at(latency), f"{latency} ms" if latency < 1000 else f"{latency // 1000} s")
            for latency in latencies
            if self.low <= _power(latency) <= self.high
        ]


def height_of(score: float) -> float:
    return round(100 * (1 - score), 2)


def _power(latency_ms: float) -> float:
    return math.log10(max(latency_ms, 1))
