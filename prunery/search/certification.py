"""The certified budget: what a bound will cost, and the sequence of tests."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import takewhile
from statistics import NormalDist
from typing import TypeVar

from prunery.search.budget import Threshold, Thresholds
from prunery.search.constants import PAIRED_ERROR_RATIO, SIZE_BAND
from prunery.search.intervals import Paired, standard_error
from prunery.search.score import Score

Model = TypeVar("Model")

ONE_STANDARD_ERROR = NormalDist().cdf(1)


def expected_margin(baseline: Score, confidence: float) -> float:
    """How far a one-sided bound on samples like the baseline's will lie from its estimate."""
    samples, (spread, floor) = len(baseline.rows), _for_one_sample(baseline, confidence)
    return max(spread / math.sqrt(samples), floor / samples)


def _for_one_sample(baseline: Score, confidence: float) -> tuple[float, float]:
    """The bound's spread, and the doubt that is left even by two models that always agree."""
    z = NormalDist().inv_cdf(confidence)
    spread = z * PAIRED_ERROR_RATIO * standard_error(baseline) * math.sqrt(len(baseline.rows))
    return spread, z**2 if baseline.is_a_proportion else 0


def samples_needed(threshold: Threshold, baseline: Score, confidence: float) -> int | None:
    """The fewest samples whose bound would fit in the budget. None for a budget of zero."""
    if not threshold.allowed_drop:
        return None
    spread, floor = _for_one_sample(baseline, confidence)
    return math.ceil(max((spread / threshold.allowed_drop) ** 2, floor / threshold.allowed_drop, 1))


def certifies(
    thresholds: Thresholds, baseline: Sequence[Score], model: Sequence[Score], confidence: float
) -> bool:
    """Every budget must hold, so testing each at the full level keeps the error rate."""
    return all(
        math.isfinite(after.value) and Paired(threshold, before, after).slack_bound(confidence) >= 0
        for threshold, before, after in zip(thresholds.each, baseline, model, strict=True)
    )


def worth_testing(removed: Sequence[float], slacks: Sequence[float]) -> list[int]:
    """The positions of the best model in each band of sizes, and of the smallest.

    Any test may fail by chance and so end the sequence, which is too much to risk for a model
    that is barely smaller than the one before. Both lists start at the least compressed.
    """
    best: dict[int, int] = {}
    for position, fraction in enumerate(removed[:-1]):
        band = int(-math.log(1 - fraction, SIZE_BAND))
        if slacks[position] >= slacks[best.get(band, position)]:
            best[band] = position
    return [*sorted(best.values()), len(removed) - 1] if removed else []


def certified_in_order(models: Iterable[Model], test: Callable[[Model], bool]) -> list[Model]:
    """Test in an order that was fixed beforehand, and stop at the first failure.

    A wrong certificate then needs the first model outside the budget to pass its one test.
    """
    return list(takewhile(test, models))
