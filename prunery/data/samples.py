"""What a reader is asked for, and what it returns: samples before any fitted step."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import numpy as np

from prunery.data.dataset import Features
from prunery.data.split_names import SplitName
from prunery.spec.dataset import Augmentation, DatasetSource
from prunery.spec.errors import InputError
from prunery.spec.preprocessing import (
    Expectations,
    ImageSteps,
    InputSpec,
    OutputKind,
    Preprocessing,
    TableLayout,
)
from prunery.spec.report import Notice
from prunery.spec.seams import Purpose


def storable(name: str) -> str:
    """With the bytes spelled out that a file's name may have and UTF-8 cannot hold."""
    return name.encode(errors="backslashreplace").decode()


MALFORMED = (LookupError, TypeError, ValueError, AttributeError, OverflowError)
"""What picking values out of a document raises when it has another form."""


def listing(things: Iterable[object], most: int = 8) -> str:
    """The first few things, for a message."""
    first = [storable(str(thing)[:80]) for thing in islice(things, most + 1)]
    return ", ".join(first[:most]) + (", ..." if len(first) > most else "")


def fault(message: str, key: str | None = None, code: str = "invalid_dataset") -> InputError:
    """An error in the data, which the job's `dataset.<key>` can mend."""
    return InputError(message, code=code, field=f"dataset.{key}" if key else "dataset")


class NoLabels(InputError):
    """The data has no labels at all, which a trained model can do without."""

    def __init__(self, message: str, key: str | None = None) -> None:
        super().__init__(message, code="invalid_dataset", field=fault(message, key).field)


@dataclass(frozen=True)
class Request:
    source: DatasetSource
    expects: Expectations
    kinds: dict[str, OutputKind]
    """By output name, in the model's order."""
    scratch: Path
    labelled: bool = True
    warnings: list[Notice] = field(default_factory=list)
    purpose: Purpose = field(default_factory=Purpose)
    has_splits: bool = True
    """False for samples to predict on, which are all read whatever they are called."""

    @property
    def model_classes(self) -> list[str] | None:
        fitted = self.expects.fitted
        return fitted.outputs[0].classes if fitted and fitted.outputs else self.expects.classes

    @property
    def first_mask_value(self) -> int:
        fitted = self.expects.fitted
        return (fitted.outputs[0] if fitted and fitted.outputs else self.expects).first_mask_value

    @property
    def reads_tokens(self) -> bool:
        fitted = self.expects.fitted
        return bool(self.expects.tokenizer or (fitted and fitted.text))

    @property
    def image_steps(self) -> ImageSteps | None:
        """A job that only changes the size keeps the scale and colours that the model knows."""
        given, own = self.source.preprocessing, self.expects.image
        if given is None or own is None:
            return given or own
        kept = [] if given.mean or given.std else ["mean", "std"]
        kept += {"channel_order"} - given.model_fields_set
        return given.model_copy(update={key: getattr(own, key) for key in kept})

    @property
    def main_output(self) -> str:
        return next(iter(self.kinds))

    @property
    def fewest_sightings(self) -> int:
        """Delivered files hold no value seen less often in training, as it may be a secret."""
        return 2 if self.source.screen else 1

    @property
    def model_inputs(self) -> list[InputSpec] | None:
        """The inputs of a model that does not size itself from the data."""
        return self.expects.fitted.inputs if self.expects.fitted else self.expects.inputs

    def only_input(self, data: str) -> InputSpec | None:
        inputs = self.model_inputs
        if inputs and len(inputs) > 1:
            raise fault(
                f"The model takes the inputs {listing(spec.name for spec in inputs)}, but {data} "
                "give one. Save the data as an .npz with an array x.NAME for each."
            )
        return inputs[0] if inputs else None

    def warn(self, code: str, message: str) -> None:
        if (notice := Notice(code=code, message=message)) not in self.warnings:
            self.warnings.append(notice)


class Raw:
    """The inputs of some samples, as they were read."""

    kind: str
    """What they are, in the plural, for messages."""
    options: frozenset[str]
    """The keys under `dataset` that apply to them."""
    has_numbered_labels = False
    """Whether `dataset.classes` was needed to read their labels, whatever the model's order."""

    def __len__(self) -> int:
        raise NotImplementedError

    def fit(self, rows: np.ndarray, request: Request) -> Preprocessing:
        """The model's inputs and the steps that make them, learnt from these rows alone."""
        raise NotImplementedError

    def features(self, preprocessing: Preprocessing, augmentation: Augmentation | None) -> Features:
        raise NotImplementedError

    def image_steps(self, preprocessing: Preprocessing) -> ImageSteps | None:
        """Those that its images are given, which their masks must follow."""
        return preprocessing.image

    def check_like(self, training: "Raw", request: Request) -> None:
        """Refuse a held-out split that would be changed, unasked, to resemble training."""

    def fingerprints(self, *, quick: bool) -> np.ndarray | None:
        """A number that is equal for copies. None if samples may well be equal by chance."""
        return None


@dataclass(frozen=True)
class RawLabels:
    """One output's labels, as they were read."""

    name: str
    """Where they are, for messages."""
    values: np.ndarray
    columns: list[str] | None = None
    tags: list[str] | None = None
    """For multilabel values, the name of each of their columns."""
    remedy: str = "Check that these are the labels"
    """What to do if they prove not to be classes: a sentence without its full stop."""


@dataclass(frozen=True)
class ColumnRoles:
    """What a table's columns are for, by name. Other tables of the same data follow it."""

    layout: TableLayout
    labels: dict[str, list[str]]
    """By output name."""
    inputs: list[str]
    is_text: bool
    group: str | None = None
    client: str | None = None
    time: str | None = None
    split: str | None = None
    unclaimed: tuple[str, ...] = ()
    """Those that the job neither names nor ignores."""


@dataclass(frozen=True)
class Samples:
    raw: Raw
    targets: dict[str, RawLabels]
    """By output name."""
    groups: np.ndarray | None = None
    clients: np.ndarray | None = None
    times: np.ndarray | None = None
    names: Sequence[str] | None = None
    """What to call each sample. None: its number from 0."""
    roles: ColumnRoles | None = None


Parts = dict[SplitName, Samples]
"""What one source holds. Samples that name no split are `train`."""
