"""95% intervals for scores, and for the difference between two runs of the same cases."""

from collections.abc import Sequence

import numpy as np

Interval = tuple[float, float]

_Z = 1.959964
_RESAMPLES = 4000


def score_interval(scores: Sequence[float]) -> Interval:
    """Wilson's interval for the mean of independent scores between 0 and 1. It is not empty at 0 or 1."""
    if not scores:
        return 0.0, 1.0
    count, mean = len(scores), float(np.mean(scores))
    centre = (mean + _Z**2 / (2 * count)) / (1 + _Z**2 / count)
    half = _Z * float(np.sqrt(mean * (1 - mean) / count + _Z**2 / (4 * count**2))) / (1 + _Z**2 / count)
    return max(0.0, centre - half), min(1.0, centre + half)


def gain_interval(before: Sequence[float], after: Sequence[float]) -> Interval:
    """The interval for the mean of `after - before`, whose items are the same cases in the same order.

    It is a seeded bootstrap of the pairs, with half a win and half a loss added so that a few cases that all
    agree do not pass for certainty.
    """
    gains = np.array([*(b - a for a, b in zip(before, after, strict=True)), 1.0, -1.0])
    weights = np.array([*[1.0] * len(before), 0.5, 0.5])
    values, index = np.unique(gains, return_inverse=True)
    means = np.random.default_rng(0).dirichlet(np.bincount(index, weights), _RESAMPLES) @ values
    low, high = np.quantile(means, [0.025, 0.975])
    return float(low), float(high)
