"""The answer to a check before training."""

from pydantic import Field

from prunery.spec.base import Record
from prunery.spec.report import BudgetResult, LayerWidth, Notice, SplitInfo, WholeLayer, binding


class Preflight(Record):
    """What can be known about a job without training. A job that cannot run is an error."""

    parameters: int
    """The model's number of weights."""
    macs: int
    """Its multiply-adds for one sample."""
    needs_baseline_training: bool
    """Whether the job first trains a baseline, so that its score and threshold are unknown."""
    budgets: list[BudgetResult] = Field(default_factory=list)
    """The baseline's score and the threshold for each budget, the main one first."""
    has_budget: bool = True
    """False for a job that only asks for a speed or a size. Its first threshold means nothing."""
    scored_samples: int | None = None
    """How many validation samples the scores rest on."""
    splits: dict[str, SplitInfo]
    """The train, validation and test splits."""
    prunable: list[LayerWidth]
    """The layers that can be cut, with their widths."""
    left_whole: list[WholeLayer]
    """The layers that cannot, and why."""
    left_whole_share: float | None = None
    """The share of the baseline's cost that no cut can remove, as a fraction."""
    epoch_seconds: float | None
    """About how many seconds one epoch of the uncompressed model takes."""
    budget_is_visible: bool | None
    """Whether the validation split is large enough to tell a drop of the budget's size."""
    warnings: list[Notice]
    """What to know before starting."""

    @property
    def binding_budgets(self) -> list[BudgetResult]:
        return binding(self.budgets, self.has_budget)
