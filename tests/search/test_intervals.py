import math
from statistics import NormalDist

import numpy as np
import pytest

from prunery.search.budget import Threshold, Thresholds
from prunery.search.certification import (
    certified_in_order,
    certifies,
    expected_margin,
    samples_needed,
    worth_testing,
)
from prunery.search.intervals import drop_with_interval
from prunery.search.score import Score
from prunery.spec.budget import Allowance

ONE_PERCENT = Threshold(Allowance(), True, 0.92)


def scores(both, only_baseline, only_compressed, neither):
    counts = [both, only_baseline, only_compressed, neither]
    return tuple(Score.of(np.repeat(right, counts) * 1.0) for right in ([1, 1, 0, 0], [1, 0, 1, 0]))


def tango_z(lost, gained, n, drop):
    """Tango (1998), in closed form."""
    w = -lost - gained + (2 * n - lost + gained) * drop
    q = (math.sqrt(w * w + 8 * n * gained * drop * (1 - drop)) - w) / (4 * n)
    return (lost - gained - n * drop) / math.sqrt(n * (2 * q + drop * (1 - drop)))


@pytest.mark.parametrize("cells", [(880, 40, 25, 55), (90, 0, 0, 10), (40, 7, 0, 3), (5, 0, 4, 1)])
def test_interval_is_tangos(cells):
    drop = drop_with_interval(ONE_PERCENT, *scores(*cells))
    ends = [tango_z(cells[1], cells[2], sum(cells), end) for end in (drop.low, drop.high)]
    assert drop.value == pytest.approx((cells[1] - cells[2]) / sum(cells))
    assert ends == pytest.approx([1.96, -1.96], abs=1e-3)


@pytest.mark.parametrize(
    ("cells", "verdict"),
    [
        ((9000, 100, 100, 800), "within"),
        ((9000, 300, 100, 600), "outside"),
        ((9000, 200, 110, 690), "inconclusive"),
        ((90, 0, 0, 10), "inconclusive"),
    ],
)
def test_verdict(cells, verdict):
    assert drop_with_interval(ONE_PERCENT, *scores(*cells)).verdict == verdict


def test_bootstrap_of_an_error_agrees_with_the_normal_interval():
    rng = np.random.default_rng(0)
    before = rng.exponential(size=2000)
    change = rng.normal(0.2, 0.5, size=2000)
    threshold = Threshold(Allowance(metric="mae"), False, 1.0)
    drop = drop_with_interval(threshold, Score.of(before), Score.of(before + change))
    half = 1.96 * change.std() / math.sqrt(2000)
    assert (drop.low, drop.high) == pytest.approx(change.mean() + np.array([-half, half]), abs=3e-3)
    assert drop.verdict == "outside"


def test_without_samples_there_is_no_interval():
    drop = drop_with_interval(ONE_PERCENT, Score(0.9), Score(0.8))
    assert (drop.value, drop.low, drop.verdict) == (pytest.approx(0.1), None, "inconclusive")


def certified_drops(true_drops, runs, samples=5000, accuracy=0.92, disagreement=0.06):
    """The true drop of the model that each simulated job certifies, or None."""
    rng, budgets = np.random.default_rng(0), Thresholds((ONE_PERCENT,))
    for _ in range(runs):
        right = rng.random(samples) < accuracy

        def holds(drop, right=right):
            lose, gain = (disagreement + drop) / 2, (disagreement - drop) / 2
            flips = rng.random(samples) < np.where(right, lose / accuracy, gain / (1 - accuracy))
            return certifies(
                budgets, [Score.of(right * 1.0)], [Score.of((right ^ flips) * 1.0)], 0.95
            )

        yield max(certified_in_order(true_drops, holds), default=None)


def test_confidence_breaks_its_budget_in_at_most_five_percent_of_runs():
    """Five models just outside the budget, where picking any that passes would break it often."""
    runs = 1000
    drops = list(certified_drops([0.00921] * 5, runs))
    broken = sum(drop is not None for drop in drops) / runs
    assert 0.02 < broken <= 0.05 + 2 * math.sqrt(0.05 * 0.95 / runs)


def test_confidence_certifies_most_models_that_lost_nothing():
    assert list(certified_drops([0.0], 600)).count(0.0) / 600 >= 0.8


@pytest.mark.parametrize(
    ("removed", "slacks", "tested"),
    [
        ([], [], []),
        ([0.4], [0], [0]),
        # The bands end at 0.29, 0.5, 0.65 and 0.75 removed. A tie goes to the smaller model.
        ([0.1, 0.2, 0.25, 0.3, 0.4, 0.7, 0.72], [2, 3, 1, 1, 1, 5, 0], [1, 4, 5, 6]),
    ],
)
def test_the_best_of_each_band_of_sizes_is_tested_and_the_smallest(removed, slacks, tested):
    assert worth_testing(removed, slacks) == tested


def test_margin_and_sample_size():
    baseline, _ = scores(4600, 0, 0, 400)
    z = NormalDist().inv_cdf(0.95)
    assert expected_margin(baseline, 0.95) == pytest.approx(z * math.sqrt(0.06 / 5000), rel=0.01)
    needed = samples_needed(ONE_PERCENT, baseline, 0.95)
    assert needed == pytest.approx(z**2 * 0.06 / 0.0092**2, rel=0.02)
