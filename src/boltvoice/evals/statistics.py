"""95% intervals for scores, and for the difference between two runs of the same cases."""

from collections.abc import Sequence

import numpy as np

Interval = tuple[float, float]

_Z = 1.959964
_RESAMPLES = 4000


def score_interval(scores: Sequence[float], weights: Sequence[float] | None = None) -> Interval:
    """Wilson's interval for the mean of independent scores between 0 and 1. It is not empty at 0 or 1.

    A score that stands for several items, such as the turns of a scenario, has their number as its weight. It
    still counts as one observation, and uneven weights make that fewer (Kish's effective sample size).
    """
    if not scores:
        return 0.0, 1.0
    sizes = np.ones(len(scores)) if weights is None else np.array(weights)
    count, mean = float(sizes.sum() ** 2 / (sizes**2).sum()), float(np.average(scores, weights=sizes))
    centre = (mean + _Z**2 / (2 * count)) / (1 + _Z**2 / count)
    half = _Z * float(np.sqrt(mean * (1 - mean) / count + _Z**2 / (4 * count**2))) / (1 + _Z**2 / count)
    return max(0.0, centre - half), min(1.0, centre + half)


def gain_interval(
    before: Sequence[float], after: Sequence[float], weights: Sequence[float] | None = None
) -> Interval:
    """Return the interval for the mean of `after - before`, whose items are the same cases in the same order.

    It is a seeded bootstrap of the pairs, with one win and one loss added so that a few cases that all
    agree do not pass for certainty. `weights` are as for `score_interval`.
    """
    sizes = [1.0] * len(before) if weights is None else list(weights)
    usual = float(np.mean(sizes)) if sizes else 1.0
    pairs = [(b - a, size) for a, b, size in zip(before, after, sizes, strict=True)]
    kinds, index = np.unique([*pairs, (1.0, usual), (-1.0, usual)], axis=0, return_inverse=True)
    counts = np.bincount(index)
    shares = np.random.default_rng(0).dirichlet(counts, _RESAMPLES) * kinds[:, 1]
    low, high = np.quantile(shares @ kinds[:, 0] / shares.sum(axis=1), [0.025, 0.975])
    return float(low), float(high)
