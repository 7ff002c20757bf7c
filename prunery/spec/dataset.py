"""The `dataset` section of a job."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from prunery.spec.base import Section, refusal
from prunery.spec.preprocessing import ImageSteps, SampleRate
from prunery.spec.sources import Source
from prunery.spec.text import Terms

Column = int | str
Columns = Column | Annotated[list[Column], Field(min_length=1)]

# The keys that only some kinds of data have. A reader refuses the others, and the form hides them.
COLUMN_KEYS = frozenset({"label", "time", "ignore", "features", "text", "decimal", "day_first"})
FEATURE_KEYS = frozenset({"categorical", "standardize"})
DELIMITED_KEYS, WORKBOOK_KEYS = frozenset({"header", "separator"}), frozenset({"header", "sheet"})
IMAGE_KEYS, SOUND_KEYS = frozenset({"preprocessing", "augmentation"}), frozenset({"sample_rate"})
TERM_KEYS, TOKEN_KEYS = frozenset({"terms"}), frozenset({"max_tokens"})


class Augmentation(Section):
    """Random changes to training images."""

    flip: bool = False
    """Mirror half of the images left to right."""
    crop: bool = False
    """Take the crop at a random place, padding the image if it has no margin."""


class DatasetSource(Source):
    """The data: one source for all of it, or one for each split."""

    ORIGINS: ClassVar[tuple[str, ...]] = ("builtin", "id", "path", "train")
    NOTATION: ClassVar[tuple[str, ...]] = ("encoding", "separator", "header", "sheet")

    builtin: Literal["digits"] | None = None
    """A built-in dataset."""
    train: Source | None = None
    """The training split, when each split has a source of its own."""
    validation: Source | None = None
    """The split that steers the search. Null: the source's own, or a tenth of training."""
    test: Source | None = None
    """The split that is read only after the model is chosen."""
    unlabelled: Source | None = None
    """Further samples to fine-tune on, which the baseline labels."""
    unseen: bool = False
    """States that the model was not trained on this data, so splits cut from it can certify."""
    screen: bool = True
    """Guard against leaks: ids, copies, stated splits, values seen once. False: data as it is."""
    classes: list[str] | None = Field(default=None, min_length=2)
    """The labels in the order of the model's outputs. Null: the training labels, sorted."""
    label: Columns | dict[str, Columns] | None = None
    """A table's label column, by name or position from 0; a list of them; or those by output."""
    features: list[Column] | None = Field(default=None, min_length=1)
    """The table columns to learn from, taken as they are. Null: all that are safe."""
    text: Column | tuple[Column, Column] | None = None
    """A table's column of texts, or the two columns of a pair."""
    group: Column | None = None
    """A column or array whose equal values mark samples that must stay in one split."""
    time: Column | None = None
    """A table column of dates or numbers. The latest rows are held out. Null: dates in order."""
    client: Column | None = None
    """A column or array that names each sample's client, for the `natural` partition."""
    ignore: list[Column] = Field(default_factory=list)
    """Table columns that are not features."""
    categorical: list[Column] = Field(default_factory=list)
    """Table columns that hold categories although they look like numbers."""
    standardize: bool | None = None
    """Scale numeric columns to mean 0 and deviation 1. Null: only for a built-in model."""
    header: bool | None = None
    """Whether a table has a row of column names. Null: told from its first rows."""
    separator: str | None = Field(default=None, pattern=r'^[^"\r\n]$')
    """The character between a table's cells. Null: told from its first rows."""
    sheet: str | None = None
    """The sheet of a workbook. Null: those named for splits, or the largest."""
    encoding: str | None = Field(default=None, max_length=40)
    """The encoding of text files, such as cp1252. Null: UTF-8 or UTF-16."""
    decimal: Literal[".", ","] | None = None
    """A table's decimal mark. Null: told from its numbers."""
    day_first: bool | None = None
    """Whether a date such as 01/02/2024 starts with the day. Null: told from the dates."""
    terms: Terms | None = None
    """How texts become a bag of words. Null: words as they are, at constant weight."""
    max_tokens: int | None = Field(default=None, ge=4, le=1_000_000)
    """Cut texts to this many of a hub model's tokens. Null: the model's own limit."""
    preprocessing: ImageSteps | None = None
    """How images become the model's input. Null: the model's own steps, or pixels over 255.

    With neither `mean` nor `std`, the model's own are kept.
    """
    augmentation: Augmentation | None = None
    """Random changes to training images."""
    ignore_label: int | None = None
    """The value in a mask that is not scored. Null: 255."""
    sample_rate: SampleRate | None = None
    """The samples in a second that the model hears. Null: the model's own, or the files'."""

    @property
    def texts(self) -> tuple[Column, ...]:
        return (
            self.text if isinstance(self.text, tuple) else () if self.text is None else (self.text,)
        )

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.classes and len(set(self.classes)) < len(self.classes):
            raise refusal("classes", "A class is listed twice.")
        try:
            "a".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise refusal("encoding", "Unknown encoding. Try cp1252, cp1251 or utf-16.") from None
        return self
