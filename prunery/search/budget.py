"""From a budget and the baseline's score to the threshold that a model must reach."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from prunery.spec.budget import Allowance, slack


@dataclass(frozen=True)
class Threshold:
    allowance: Allowance
    higher_is_better: bool
    baseline: float
    reserve: float = 0.0
    """The part of the budget that is held back, in the metric's units."""

    @property
    def sign(self) -> int:
        return 1 if self.higher_is_better else -1

    @property
    def allowed_drop(self) -> float:
        return self.allowance.allowed_drop(self.baseline)

    @property
    def unit(self) -> float:
        """The budget's size, for comparing slacks. A budget of zero counts as one percent."""
        return self.allowed_drop or abs(self.baseline) / 100 or 1

    @property
    def value(self) -> float:
        return self.baseline - self.sign * (self.allowed_drop - self.reserve)

    def drop(self, score: float) -> float:
        """How much worse than the baseline `score` is. Negative is better."""
        return self.sign * (self.baseline - score)

    def slack(self, score: float) -> float:
        return slack(score, self.value, self.baseline, self.sign)

    def holding_back(self, more: float) -> Self:
        return replace(self, reserve=min(self.reserve + more, self.allowed_drop))


@dataclass(frozen=True)
class Thresholds:
    """Budgets that must all hold, the main one first."""

    each: tuple[Threshold, ...]

    @classmethod
    def of(
        cls, allowances: Sequence[Allowance], directions: Sequence[bool], scores: Sequence[float]
    ) -> Self:
        return cls(tuple(map(Threshold, allowances, directions, scores)))

    @property
    def main(self) -> Threshold:
        return self.each[0]

    def margin(self, scores: Sequence[float]) -> float:
        """The least slack of any budget, in units of that budget. A model passes at 0 or more."""
        return min(
            threshold.slack(score) / threshold.unit
            for threshold, score in zip(self.each, scores, strict=True)
        )

    def are_met(self, scores: Sequence[float]) -> bool:
        return self.margin(scores) >= 0

    def holding_back(self, reserves: Sequence[float]) -> Self:
        return replace(self, each=tuple(map(Threshold.holding_back, self.each, reserves)))
