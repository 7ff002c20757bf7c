"""The `dataset` section of a job."""

from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

from prunery.spec.base import Section, refusal
from prunery.spec.preprocessing import ImageSteps
from prunery.spec.sources import Source

Column = int | str


class Augmentation(Section):
    """Random changes to training images."""

    flip: bool = False
    """Mirror half of the images left to right."""
    crop: bool = False
    """Take the crop at a random place, padding the image if it has no margin."""


class DatasetSource(Source):
    """The data: one source for all of it, or one for each split."""

    ORIGINS: ClassVar[tuple[str, ...]] = ("builtin", "id", "path", "train")

    builtin: Literal["digits"] | None = None
    """A built-in dataset."""
    train: Source | None = None
    """The training split, when each split has a source of its own."""
    validation: Source | None = None
    """The split that steers the search. Null: the source's own, or a tenth of training."""
    test: Source | None = None
    """The split that is read only after the model is chosen."""
    unseen: bool = False
    """States that the model was not trained on this data, so splits cut from it can certify."""
    classes: list[str] | None = Field(default=None, min_length=2)
    """The labels in the order of the model's outputs. Null: the training labels, sorted."""
    label: Column | None = None
    """A table's label column: its name, or its position from 0."""
    group: Column | None = None
    """A column or array whose equal values mark samples that must stay in one split."""
    client: Column | None = None
    """A column or array that names each sample's client, for the `natural` partition."""
    ignore: list[Column] = Field(default_factory=list)
    """Table columns that are not features."""
    preprocessing: ImageSteps | None = None
    """How images become the model's input. Null: the model's own steps, or pixels over 255."""
    augmentation: Augmentation | None = None
    """Random changes to training images."""

    @model_validator(mode="after")
    def _classes_are_distinct(self) -> Self:
        if self.classes and len(set(self.classes)) < len(self.classes):
            raise refusal("classes", "A class is listed twice.")
        return self
