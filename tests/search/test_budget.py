import math

import pytest

from prunery.search.budget import Threshold, Thresholds
from prunery.spec.budget import Allowance


def relative(percent):
    return Allowance(maximal_relative_accuracy_degradation=percent)


def absolute(drop):
    return Allowance(metric="custom", maximal_absolute_accuracy_degradation=drop)


@pytest.mark.parametrize(
    ("allowance", "higher_is_better", "baseline", "expected"),
    [
        (Allowance(), True, 0.9, 0.891),
        (relative(10), True, -2.0, -2.2),
        (relative(10), False, 2.0, 2.2),
        (relative(10), False, -2.0, -1.8),
        (absolute(0.5), True, 3.0, 2.5),
        (absolute(0.5), False, 3.0, 3.5),
        (absolute(0), True, 0.7, 0.7),
    ],
)
def test_threshold_lies_on_the_worse_side(allowance, higher_is_better, baseline, expected):
    budgets = Thresholds((Threshold(allowance, higher_is_better, baseline),))
    worse = -1e-6 if higher_is_better else 1e-6
    assert budgets.main.value == pytest.approx(expected)
    assert budgets.are_met([expected])
    assert not budgets.are_met([expected + worse])


@pytest.mark.parametrize("score", [math.nan, math.inf])
def test_a_score_that_is_not_finite_fails(score):
    assert not Thresholds.of([Allowance()], [True], [0.9]).are_met([score])


def test_every_budget_must_hold():
    budgets = Thresholds.of([absolute(0.1), absolute(1)], [True, False], [0.9, 5])
    assert budgets.are_met([0.85, 5.5])
    assert not budgets.are_met([0.95, 6.5])


def test_a_reserve_tightens_but_never_past_the_baseline():
    threshold = Threshold(absolute(0.1), True, 0.9)
    assert threshold.holding_back(0.04).value == pytest.approx(0.84)
    assert threshold.holding_back(0.5).value == pytest.approx(0.9)
