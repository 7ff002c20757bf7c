"""Which simple classifier to use: the `compare` section of a job, and its answer."""

from typing import Annotated, Literal

from pydantic import Field

from prunery.spec.base import Record, Section
from prunery.spec.report import Notice
from prunery.spec.text import Weighting

Contestant = Literal["logistic_regression", "linear_svm", "mlp", "decision_tree", "knn"]
NO_NETWORKS = ("decision_tree", "knn")
OWN_KEYS: dict[Contestant, dict[str, str]] = {
    "logistic_regression": {"c": "c"},
    "knn": {"q": "q", "neighbours": "neighbours"},
    "decision_tree": {"criteria": "criterion"},
}
"""The keys that only one model reads, each with the name of its parameter."""


class Compare(Section):
    """What `prunery compare` tries, in every combination. Running the job does not use it."""

    models: list[Contestant] = Field(
        default=["logistic_regression", "linear_svm", "decision_tree", "knn"],
        min_length=1,
        max_length=5,
    )
    """The models."""
    weightings: list[Weighting] | None = Field(default=None, min_length=1, max_length=4)
    """The position weightings, for texts. Null: that of `dataset.terms`."""
    c: list[Annotated[float, Field(ge=0, le=100)]] = Field(
        default=[0.0], min_length=1, max_length=10
    )
    """The shifts of `logistic_regression`'s loss, in units of the margin."""
    q: list[Annotated[float, Field(gt=0, le=1)]] = Field(default=[0.8], min_length=1, max_length=10)
    """The ratios by which each of `knn`'s votes is lighter than the one before. 1 is equal."""
    neighbours: int = Field(default=10, ge=1, le=1000)
    """How many neighbours vote in `knn`."""
    criteria: list[Literal["gini", "entropy"]] = Field(default=["gini"], min_length=1, max_length=2)
    """The measures by which `decision_tree` splits."""
    folds: int = Field(default=5, ge=2, le=20)
    """How many stratified folds the training split is divided into."""


class Standing(Record):
    """One model with one set of options, as the mean over the folds."""

    model: Contestant
    """The model."""
    weighting: Weighting | None
    """The position weighting. Null unless the data is text."""
    parameters: dict[str, float | str]
    """The model's own options."""
    accuracy: float
    """The fraction of right answers."""
    accuracy_error: float
    """The standard error of `accuracy` over the folds, as a fraction."""
    micro_f1: float
    """F1 over all samples, as a fraction."""
    macro_f1: float
    """The mean of each class's F1, as a fraction."""
    bytes: int
    """The size in bytes of what it needs to predict, vocabulary included."""
    microseconds: float
    """Microseconds to predict one sample of a whole fold, in torch or scikit-learn."""


class Comparison(Record):
    """The result of cross-validation on the training split."""

    folds: int
    """The number of folds."""
    samples: int
    """The number of samples in all folds."""
    standings: list[Standing]
    """The most accurate first."""
    warnings: list[Notice]
    """What to know about the data."""
