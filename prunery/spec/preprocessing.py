"""What `preprocessing.json` holds: how raw data becomes inputs, and what the outputs mean."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import Field, PositiveFloat, PositiveInt

from prunery.spec.base import Record, Section

OutputKind = Literal["logits", "probabilities", "multilabel", "values"]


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


class ImageSteps(Section):
    """Applied in this order: resize, centre crop, divide by 255, subtract mean, divide by std."""

    resize: PositiveInt | tuple[PositiveInt, PositiveInt] | None = None
    """The shorter side, or height and width, in pixels."""
    crop: PositiveInt | tuple[PositiveInt, PositiveInt] | None = None
    """The side, or height and width, of the centre crop, in pixels."""
    interpolation: Literal["nearest", "bilinear", "bicubic", "lanczos"] = "bilinear"
    """Pillow's resampling filter."""
    mean: list[float] | None = None
    """Subtracted from each channel, on the 0..1 scale."""
    std: list[PositiveFloat] | None = None
    """Divides each channel, on the 0..1 scale."""
    channel_order: Literal["rgb", "bgr"] = "rgb"
    """The order of the colour channels that the model takes."""


class Preprocessing(Record):
    """Everything needed to run a delivered model on raw data."""

    format_version: int = 1
    """The version of this file's format."""
    inputs: list[InputSpec]
    """The model's inputs, in order."""
    outputs: list[OutputSpec] = Field(default_factory=list)
    """The model's outputs, in order."""
    image: ImageSteps | None = None
    """The steps for images. Null when the inputs are not images."""


@dataclass(frozen=True)
class Expectations:
    """What a model says about the data it takes, before the data is read."""

    inputs: list[InputSpec] | None = None
    """None for a model that sizes itself from the data."""
    output_names: list[str] | None = None
    image: ImageSteps | None = None
    classes: list[str] | None = None
    """The model's own label order, used when the data has these same labels."""
    tokenizer: Path | None = None
    """A hub text model's folder."""
    fitted: Preprocessing | None = None
    """An earlier job's preprocessing, to be applied as it is and not fitted again."""
