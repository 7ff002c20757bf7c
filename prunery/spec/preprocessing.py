"""What `preprocessing.json` holds: how raw data becomes inputs, and what the outputs mean."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, PositiveFloat

from prunery.spec.base import Record, Section
from prunery.spec.limits import MAX_IMAGE_SIDE
from prunery.spec.text import TermSteps, TokenizerSteps

OutputKind = Literal[
    "logits",
    "probabilities",
    "multilabel",
    "values",
    "boxes",
    "scores",
    "yolo",
    "embedding",
    "span",
]
ONE_OF_CLASSES = ("logits", "probabilities")
"""The kinds whose scores compete, so that one class wins."""
CLASSLESS = ("values", "embedding", "span")
IGNORED = -100
"""Torch's own label for what is not scored."""
IGNORED_IN_MASKS = 255
SampleRate = Annotated[int, Field(ge=1000, le=384_000)]
Side = Annotated[int, Field(ge=1, le=MAX_IMAGE_SIDE)]


class InputSpec(Record):
    """One input of a model."""

    name: str
    """The input's name in every delivered file."""
    dtype: str
    """A NumPy type name, such as float32."""
    shape: list[int | None]
    """Its sizes, batch first. Null is any size."""


class OutputSpec(Record):
    """One output of a model."""

    name: str
    """The output's name in every delivered file."""
    kind: OutputKind
    """What it holds."""
    classes: list[str] | None = None
    """The label of each score, in order. Two classes may share one score: the second's."""
    width: int | None = None
    """How many numbers it has for one sample, when the data says."""
    class_axis: Literal[1, -1] | None = None
    """Where the classes lie in an output that has scores for many positions."""
    columns: list[str] | None = None
    """The table columns that held its labels."""
    mean: list[float] | None = None
    """For `values`, the mean of each training target. The output is in the targets' own units."""
    std: list[float] | None = None
    """For `values`, the standard deviation of each training target, or 1 if it is constant."""
    derived: list[str] | None = None
    """What the delivered files do to the hub model's own output, such as pooling it."""
    may_be_empty: bool = False
    """For a `span`: whether the first token may win, which means that there is no answer."""
    first_mask_value: int = 0
    """For a segmenter: what stands for class 0 in a labelled mask. Lower values are not scored."""


class ImageSteps(Section):
    """Applied in this order: zoom, resize, crop, divide by 255, subtract mean, divide by std."""

    zoom: float | None = Field(default=None, ge=1, le=100)
    """Keep the central square whose side is the shorter side divided by this."""
    resize: Side | tuple[Side, Side] | None = None
    """The shorter side, or height and width, in pixels."""
    letterbox: bool = False
    """Keep the proportions within that height and width, centred on grey (114)."""
    crop: Side | tuple[Side, Side] | None = None
    """The side, or height and width, of the centre crop, in pixels."""
    crop_rounding: Literal["down", "even"] = "down"
    """Where a crop starts if its margins differ: as in transformers, or torchvision and timm."""
    interpolation: Literal["nearest", "bilinear", "bicubic", "lanczos"] = "bilinear"
    """Pillow's resampling filter."""
    mean: list[float] | None = None
    """Subtracted from each channel, on the 0..1 scale."""
    std: list[PositiveFloat] | None = None
    """Divides each channel, on the 0..1 scale."""
    channel_order: Literal["rgb", "bgr"] = "rgb"
    """The order of the colour channels that the model takes. Left out: its own, if it says."""


STATED_STEPS = ("letterbox", "channel_order")
"""Left out, these may follow the task or the model, so even their default says something."""


class SoundSteps(Section):
    """Channels are averaged, resampled, and cut or padded with silence to the input's length."""

    sample_rate: SampleRate
    """Samples in a second."""
    normalize: bool = False
    """Scale each recording to mean 0 and variance 1, before it is padded."""


class ColumnSteps(Record):
    """How one column of a table becomes features."""

    name: str
    """The column's name. In a table without a header, its position from 0."""
    kind: Literal["number", "date", "category"]
    """A number gives one feature, `(value - mean) / std`. A date is a number: days since 1970."""
    fill: float = 0.0
    """The value of an empty cell: the training split's median."""
    mean: float = 0.0
    """Subtracted from the value."""
    std: float = 1.0
    """Divides the value."""
    categories: list[str] | None = None
    """One feature each: 1 if the cell, NFKC-normalised, trimmed and case-folded, is this."""

    @property
    def width(self) -> int:
        return 1 if self.categories is None else len(self.categories)


class TableLayout(Record):
    """How the training table was written, for reading others like it."""

    columns: list[str]
    """The names of all its columns, in order."""
    decimal: Literal[".", ","] | None = None
    """Its decimal mark, which settles a number such as 1,234."""
    day_first: bool | None = None
    """Whether a date such as 01/02/2024 starts with the day."""

    @property
    def has_names(self) -> bool:
        """Without a header, columns go by their positions."""
        return self.columns != [str(at) for at in range(len(self.columns))]


class Preprocessing(Record):
    """Everything needed to run a delivered model on raw data."""

    format_version: int = 1
    """The version of this file's format."""
    task: str = "classification"
    """What the outputs are for."""
    inputs: list[InputSpec]
    """The model's inputs, in order."""
    outputs: list[OutputSpec] = Field(default_factory=list)
    """The model's outputs, in order."""
    image: ImageSteps | None = None
    """The steps for images. Null when the inputs are not images."""
    sound: SoundSteps | None = None
    """The steps for recordings. Null when the inputs are not sound."""
    table: list[ColumnSteps] | None = None
    """The steps for each feature column, in the input's order. Null when it is not a table row."""
    text: TermSteps | TokenizerSteps | None = Field(default=None, discriminator="kind")
    """The steps for texts. Null when the inputs are not texts."""
    layout: TableLayout | None = None
    """Null when the data did not come from a table."""

    @property
    def counted(self) -> bytes:
        """The serialised vocabulary or tokenizer, which counts as part of a model."""
        return b"" if self.text is None else self.text.model_dump_json().encode()

    @property
    def sizes_vary(self) -> bool:
        return any(None in spec.shape[1:] for spec in self.inputs)


@dataclass(frozen=True)
class Expectations:
    """What a model says about the data it takes, before the data is read."""

    inputs: list[InputSpec] | None = None
    """None for a model that sizes itself from the data."""
    output_names: list[str] | None = None
    output_widths: list[int | None] | None = None
    """Each output's last size, for a head that cannot be replaced. Integer labels then index it."""
    output_shapes: list[tuple[int, ...]] | None = None
    """Of one sample."""
    task: str | None = None
    """What the model says that it is for."""
    kinds: list[OutputKind] | None = None
    usual_kind: OutputKind | None = None
    """What its class scores are, unless the job says."""
    derived: list[str] | None = None
    first_mask_value: int = 0
    image: ImageSteps | None = None
    sound: SoundSteps | None = None
    classes: list[str] | None = None
    """The model's own label order, used when the data has these same labels."""
    tokenizer: Path | None = None
    """A hub text model's folder."""
    fitted: Preprocessing | None = None
    """An earlier job's preprocessing, to be applied as it is and not fitted again."""

    @property
    def has_head(self) -> bool:
        """Whether its answers mean something before any training."""
        return bool(self.classes or self.output_shapes or self.kinds)


def class_count(width: int) -> int:
    """Two classes may share one score."""
    return max(width, 2)


def first_with_classes(kinds: Iterable[str]) -> int | None:
    """The place of the output to which a job's or a model's list of classes belongs."""
    return next((at for at, kind in enumerate(kinds) if kind not in CLASSLESS), None)
