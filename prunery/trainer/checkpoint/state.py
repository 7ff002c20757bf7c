"""The checkpoint's manifest. Models and optimizers appear as the names of stored files.

There is no random state: each epoch seeds itself from the job's seed and its own index.
"""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

from prunery.search.base import SearchState, Trial
from prunery.spec.progress import Epoch, FrontierPoint, Round, Step
from prunery.spec.report import StopReason


class _Part(BaseModel):
    model_config = ConfigDict(ser_json_inf_nan="constants", protected_namespaces=())


class Trend(_Part):
    """How one candidate's training has gone."""

    best_scores: tuple[float, ...]
    best_margin: float
    best_threshold: float | None = None
    is_provisional: bool = False
    """Whether the best so far gives way to the next full scoring, whatever that is."""
    best_at: float = 0.0
    epochs: float = 0.0
    recent: list[tuple[float, float]] = Field(default_factory=list)
    """At each of the latest scorings: the epochs, and the best margin so far."""


class Tuning(_Part):
    """Training that is between two epochs."""

    model: str
    best_model: str
    session: str
    trend: Trend


class Finishing(_Part):
    """What is trained once the search is over."""

    stop_reason: StopReason
    """The search's."""
    epochs: float
    """What is left for it, where no time limit decides."""
    step: float
    """How much further than the best rate to try. 0 only trains the best model on."""
    trial: Trial | None = None
    """The one in training."""
    is_over: bool = False


class Passed(_Part):
    point: FrontierPoint
    model: str


class Rows(_Part):
    steps: list[Step] = Field(default_factory=list)
    epochs: list[Epoch] = Field(default_factory=list)
    rounds: list[Round] = Field(default_factory=list)


class State(_Part):
    format_version: Literal[2] = 2
    fingerprint: str
    """Of the job and its inputs."""
    choices: dict[str, Any] = Field(default_factory=dict)
    """The settings that were left open, by dotted key."""
    tracked_run: str | None = None
    """Its id on the tracking server."""
    seconds: float = 0.0
    baseline: str | None = None
    """Null while the baseline is the model as it was given."""
    baseline_stages: int = 0
    """How many stages of the baseline's training are done."""
    baseline_ran_out_of_time: bool = False
    search: SearchState = Field(default_factory=SearchState)
    for_finishing: float | None = None
    """The seconds of a time limit that the search leaves. Null until it starts."""
    cut_seconds: float = 0.0
    """How long the latest cut of a hurried search took. A cut cannot be interrupted."""
    scoring_seconds: float = 0.0
    """The same for a whole scoring."""
    is_hurried: bool = False
    """Whether the time limit cannot spare an epoch for each trial of the search."""
    hurried_trial: Trial | None = None
    """The one in training, whose length came from the clock."""
    frontier: list[Passed] = Field(default_factory=list)
    scheduled: str | None = None
    """The latest model, if the next trial may start from it even though it failed."""
    failures: dict[str, int] = Field(default_factory=dict)
    """The step at which each cut of the best model failed, by the cut's identity."""
    tuning: Tuning | None = None
    finishing: Finishing | None = None
    timings: dict[str, float] = Field(default_factory=dict)
    """The milliseconds that cuts are priced by."""
    sealed_rows: list[str] = Field(default_factory=list)
    """Older rows, moved out so that the manifest does not grow with the job."""
    rows: Rows = Field(default_factory=Rows)

    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, stored: dict[str, Any]) -> dict[str, Any]:
        """Its weights fit the columns, terms and splits of the data as it is, unscreened."""
        if stored.get("format_version") != 1:
            return stored
        choices = stored.get("choices", {}) | {"dataset.screen": False, "compression.cost": "macs"}
        return stored | {"format_version": 2, "choices": choices}

    @property
    def files(self) -> set[str]:
        names = {self.baseline, self.scheduled, *self.sealed_rows}
        names.update(passed.model for passed in self.frontier)
        if self.tuning is not None:
            names.update((self.tuning.model, self.tuning.best_model, self.tuning.session))
        return {name for name in names if name is not None}
