import numpy as np
import pytest

from boltvoice.evals.statistics import gain_interval, score_interval


@pytest.mark.parametrize(
    ("passed", "count", "expected"), [(8, 10, (0.4902, 0.9433)), (0, 10, (0, 0.2775)), (40, 40, (0.9124, 1))]
)
def test_the_interval_is_wilsons(passed, count, expected):
    assert score_interval([1] * passed + [0] * (count - passed)) == pytest.approx(expected, abs=1e-4)


def test_weights_move_the_centre_and_never_add_evidence():
    scores = [1, 0, 1, 1]
    assert score_interval(scores, [9] * 4) == pytest.approx(score_interval(scores))
    assert score_interval([1] * 4, [1, 1, 1, 20])[0] < score_interval([1] * 4)[0]
    assert sum(score_interval(scores, [1, 9, 1, 1])) < sum(score_interval(scores))
    assert gain_interval([0] * 4, scores, [9] * 4) == pytest.approx(gain_interval([0] * 4, scores))
    assert sum(gain_interval([0] * 4, scores, [1, 9, 1, 1])) < sum(gain_interval([0] * 4, scores))


def test_a_few_cases_that_agree_are_not_certainty():
    low, high = gain_interval([1] * 5, [1] * 5)
    assert low < -0.2 and high > 0.2


def test_pairing_finds_a_gain_that_the_two_intervals_hide():
    before, after = [1] * 50 + [0] * 50, [1] * 60 + [0] * 40
    assert score_interval(after)[0] < score_interval(before)[1]
    assert gain_interval(before, after)[0] > 0


@pytest.mark.parametrize(("count", "edge"), [(10, 0), (40, 0), (40, 0.15)])
def test_the_paired_interval_holds_the_truth_about_19_times_in_20(count, edge):
    random, held = np.random.default_rng(1), 0
    for _ in range(300):
        ease = random.uniform(0, 0.85, count)
        low, high = gain_interval(
            1.0 * (random.random(count) < ease), 1.0 * (random.random(count) < ease + edge)
        )
        held += low <= edge <= high
    assert 0.92 <= held / 300 <= 0.99
