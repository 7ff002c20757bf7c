"""A job: a model, a dataset and the settings."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

from pydantic import Field, ValidationError, model_validator

from prunery.spec.base import refusal
from prunery.spec.budget import CUSTOM_METRIC
from prunery.spec.comparison import Compare
from prunery.spec.dataset import DatasetSource
from prunery.spec.errors import InputError
from prunery.spec.job_text import from_json, from_yaml
from prunery.spec.model import ModelSource
from prunery.spec.preprocessing import OutputKind
from prunery.spec.seams import TASK_FACTS, task_of_kinds
from prunery.spec.settings import Settings
from prunery.spec.sources import Source

TERM_MODELS = ("logistic_regression", "linear_svm", "mlp")


class Job(Settings):
    """What to compress, on which data, and within which budget."""

    model: ModelSource
    """The model to compress."""
    dataset: DatasetSource
    """The data to train and score on."""
    compare: Compare = Field(default_factory=Compare)
    """What `prunery compare` tries."""

    @property
    def output_kinds(self) -> OutputKind | list[OutputKind] | dict[str, OutputKind]:
        return self.model.outputs or TASK_FACTS[self.task_name].outputs

    @property
    def stated_task(self) -> str | None:
        """By the key itself, or by the kinds of the outputs."""
        return self.task or task_of_kinds(self.model.outputs)

    @property
    def with_its_metric(self) -> Self:
        """As far as that is known before the model is opened."""
        return self.settled(task) if (task := self.stated_task) else self

    def sources(self) -> Iterator[tuple[str, Source]]:
        """Each source that the job names, with its dotted key."""
        named = {
            "model": self.model,
            "model.weights": self.model.weights,
            "dataset": self.dataset,
            "dataset.train": self.dataset.train,
            "dataset.validation": self.dataset.validation,
            "dataset.test": self.dataset.test,
            "dataset.unlabelled": self.dataset.unlabelled,
        }
        return ((key, source) for key, source in named.items() if source is not None)

    @model_validator(mode="after")
    def _can_run_from_files(self) -> Self:
        if any(allowance.metric == CUSTOM_METRIC for allowance in self.allowances):
            raise refusal("budget.metric", "A custom metric needs prunery.compress(validate_fn=).")
        if self.training.federated and (
            self.model.builtin == "linear_svm" or self.model.stratified
        ):
            cause = "linear_svm and stratified sampling need the pooled training data."
            raise refusal("training.federated", cause)
        if self.dataset.unlabelled and (
            self.training.federated or self.compression.facts.changes_inputs
        ):
            cause = "It does not go with federated training, nor with cutting a model's inputs."
            raise refusal("dataset.unlabelled", cause)
        if self.compression.facts.cuts_terms and self.model.builtin not in TERM_MODELS:
            cause = f"It needs texts, and one of these as model.builtin: {', '.join(TERM_MODELS)}."
            raise refusal("compression.algorithm", f"{cause} Other models take filter_pruning.")
        return self


def parse_job(document: Any) -> Job:
    try:
        return Job.model_validate(document)
    except ValidationError as error:
        raise InputError.from_validation(error) from None


def read_job(path: Path) -> Job:
    """Read a JSON or YAML job file."""
    read = from_json if path.suffix.lower() == ".json" else from_yaml
    try:
        document = read(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the job file {path}: {error}", code="invalid_job") from None
    return parse_job(document)
