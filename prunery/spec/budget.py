"""The `budget` section of a job: the most that the user will give up."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from prunery.spec.base import Section, refusal
from prunery.spec.preprocessing import OutputSpec
from prunery.spec.seams import (
    AIMED_SEARCH,
    JUDGED_METRICS,
    METRICS_OF_A_CLASS,
    TASK_FACTS,
    OneOf,
    task_by_metric,
)

CUSTOM_METRIC = "custom"
DEFAULT_RELATIVE_BUDGET = 1.0
# A score that equals the threshold passes, whatever the rounding of either.
ROUNDING = 1e-12


class Allowance(Section):
    """How far one metric may worsen."""

    metric: Annotated[str, OneOf(lambda: [*task_by_metric(), CUSTOM_METRIC])] = "accuracy"
    """The score, usually a fraction. Left out: the task's own, such as accuracy or mean_iou."""
    maximal_relative_accuracy_degradation: float | None = Field(default=None, ge=0, lt=100)
    """In percent of the baseline's score. 1.0 when neither budget is given."""
    maximal_absolute_accuracy_degradation: float | None = Field(default=None, ge=0)
    """In the metric's own units: one point of accuracy is 0.01."""
    k: int | None = Field(default=None, ge=1)
    """For `top_k_accuracy`: how many guesses count. Null: 5."""
    class_name: str | None = Field(default=None, alias="class")
    """The class that `recall` scores. IoU, Dice, mAP and entity F1 may name one too."""
    output: str | None = None
    """The output that is scored. Null: the first that has labels."""

    @property
    def relative_percent(self) -> float | None:
        """The relative budget in force, or None when the budget is absolute."""
        if self.maximal_absolute_accuracy_degradation is not None:
            return None
        given = self.maximal_relative_accuracy_degradation
        return DEFAULT_RELATIVE_BUDGET if given is None else given

    @property
    def task(self) -> str:
        """The task that the metric belongs to."""
        return task_by_metric().get(self.metric, "classification")

    @property
    def names_metric(self) -> bool:
        return "metric" in self.model_fields_set

    @property
    def is_an_error(self) -> bool:
        return self.metric in TASK_FACTS[self.task].errors

    @property
    def top(self) -> int:
        return self.k or 5

    @property
    def title(self) -> str:
        """The metric with its options, for people."""
        name = self.metric.replace("top_k", f"top_{self.top}")
        details = [detail for detail in (self.class_name, self.output) if detail is not None]
        return f"{name} ({', '.join(details)})" if details else name

    def allowed_drop(self, baseline: float) -> float:
        """In the metric's units."""
        if (percent := self.relative_percent) is None:
            return self.maximal_absolute_accuracy_degradation or 0.0
        return abs(baseline) * percent / 100

    def scorable(
        self, outputs: Sequence[OutputSpec], labelled: Collection[str]
    ) -> dict[str, OutputSpec]:
        is_judged = self.metric in JUDGED_METRICS
        return {each.name: each for each in outputs if is_judged or each.name in labelled}

    def scored_name(self, outputs: Sequence[OutputSpec], labelled: Collection[str]) -> str:
        return self.output or next(iter(self.scorable(outputs, labelled)), outputs[0].name)

    def scored_classes(self, outputs: Sequence[OutputSpec], labelled: Collection[str]) -> list[str]:
        name = self.scored_name(outputs, labelled)
        return next((each.classes or [] for each in outputs if each.name == name), [])

    def with_metric(self, metric: str, place: str, is_final: bool) -> Self:
        """Unless it names its own. `place` is its dotted key in a job."""
        if self.names_metric:
            return self
        settled = self.model_copy(update={"metric": metric})
        settled._require_fit_to_metric(f"{place}.", is_final)
        return settled

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        absolute = self.maximal_absolute_accuracy_degradation
        if absolute is not None and self.maximal_relative_accuracy_degradation is not None:
            raise refusal(
                "maximal_absolute_accuracy_degradation",
                "Give this or maximal_relative_accuracy_degradation, not both.",
            )
        if self.names_metric:
            self._require_fit_to_metric("", is_final=True)
        return self

    def _require_fit_to_metric(self, place: str, is_final: bool) -> None:
        absolute = self.maximal_absolute_accuracy_degradation
        if absolute is not None and absolute >= 1 and self.metric in TASK_FACTS[self.task].scores:
            raise refusal(
                f"{place}maximal_absolute_accuracy_degradation",
                f"{self.metric} is a fraction, so every model would meet a budget of {absolute:g}. "
                f"For {absolute:g} in percentage points, write {absolute / 100:g}.",
            )
        if self.k is not None and self.metric != "top_k_accuracy":
            raise refusal(f"{place}k", "Only top_k_accuracy takes k.")
        if self.class_name is None and self.metric == "recall":
            raise refusal(f"{place}class", "The metric recall needs a class.")
        if is_final and self.class_name is not None and self.metric not in METRICS_OF_A_CLASS:
            takers = ", ".join(METRICS_OF_A_CLASS)
            raise refusal(f"{place}class", f"Only these take a class: {takers}.")


class Budget(Allowance):
    """The promise that the delivered model keeps."""

    holds_on: Literal["new_data", "validation"] = "new_data"
    """`new_data` holds back a margin for the search's luck, and lets the test split veto."""
    confidence: float | None = Field(default=None, gt=0.5, lt=1)
    """Certify the budget at this level, such as 0.95, on samples that the search never sees."""
    expected_baseline: float | None = None
    """The score that you know the model has, in the metric's units. A mismatch fails early."""
    also: list[Allowance] = Field(default_factory=list, max_length=100)
    """More budgets, which must all hold. For another `output`, the default metric is accuracy."""

    def scored_by(self, metric: str, is_final: bool = True) -> Self:
        """With this metric wherever none is named. Another output has the field's default."""
        also = [
            each.with_metric(
                metric if each.output == self.output else each.metric,
                budget_key(at + 1),
                is_final,
            )
            for at, each in enumerate(self.also)
        ]
        main = self.with_metric(metric, "budget", is_final)
        return main.model_copy(update={"also": also}) if also else main


def budget_key(position: int) -> str:
    """Where a job has the budget of this position, the main one first."""
    return f"budget.also.{position - 1}" if position else "budget"


def slack(score: float, threshold: float, baseline: float, sign: int) -> float:
    """How much better than the threshold `score` is. It passes at 0 or more."""
    if not math.isfinite(score):
        return -math.inf
    return sign * (score - threshold) + ROUNDING * max(abs(baseline), ROUNDING)


def limits_in(budget: Mapping[str, Any]) -> dict[str, float]:
    return {key: at for key, at in budget.items() if key.endswith("degradation") and at is not None}


def sets_a_limit(search_mode: str | None, budget: Mapping[str, Any]) -> bool:
    """A job that asks for a speed or a size has only a budget that it names."""
    return search_mode != AIMED_SEARCH or bool(limits_in(budget))
