"""What a model says of a sample."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, fields
from typing import Any

import numpy as np

Row = dict[str, str | float]


@dataclass(frozen=True)
class Box:
    """In the original image's pixels."""

    label: str
    score: float
    x1: float
    y1: float
    x2: float
    y2: float


@dataclass(frozen=True)
class Span:
    """An entity or an answer: the characters from `start` up to `end`."""

    label: str
    score: float
    start: int
    end: int
    text: str


@dataclass(frozen=True)
class Mask:
    """Each pixel's class in the original image, row by row. -1 where the model did not look."""

    height: int
    width: int
    runs: list[int]
    """A class, how many pixels in a row have it, the next class, and so on."""

    @classmethod
    def of(cls, classes: np.ndarray) -> "Mask":
        flat = classes.ravel().astype(int)
        starts = np.flatnonzero(np.diff(flat, prepend=-2))
        runs = np.column_stack([flat[starts], np.diff(starts, append=len(flat))])
        return cls(len(classes), classes.shape[1], runs.ravel().tolist())

    def pixels(self) -> np.ndarray:
        return np.repeat(self.runs[::2], self.runs[1::2]).reshape(self.height, self.width)


@dataclass(frozen=True)
class Answer:
    """What one output says of one sample."""

    output: str
    label: str | None = None
    """The likeliest class, for an output that picks one."""
    scores: dict[str, float] = field(default_factory=dict)
    """Each class's probability."""
    labels: tuple[str, ...] = ()
    """The likelier than not of a multilabel output, or the class at each position of a map."""
    values: dict[str, float] = field(default_factory=dict)
    """Numbers, by their column's name or their position. For a mask, each class's share."""
    boxes: tuple[Box, ...] | None = None
    spans: tuple[Span, ...] | None = None
    mask: Mask | None = None

    def columns(self) -> Row:
        if self.values:
            return dict(self.values)
        chosen = {"labels": ";".join(self.labels)} if self.label is None else {"label": self.label}
        return {**chosen, **{f"score.{name}": score for name, score in self.scores.items()}}


@dataclass(frozen=True)
class Prediction:
    sample: str
    """Its file, its line, or its number from 0."""
    answers: tuple[Answer, ...]
    """One for each of the model's outputs."""

    def columns(self) -> Row:
        row: Row = {"sample": self.sample}
        for answer in self.answers:
            for name, cell in answer.columns().items():
                is_ambiguous = len(self.answers) > 1 or name in row
                row[f"{answer.output}.{name}" if is_ambiguous else name] = cell
        return row

    def rows(self) -> Iterator[Row]:
        """For a table: one row, or one for each box or span. A sample with none keeps a row."""
        first = self.answers[0]
        found: Any = first.spans if first.boxes is None else first.boxes
        if found is None:
            yield self.columns()
            return
        blank = {each.name: "" for each in fields(Span if first.boxes is None else Box)}
        for cells in list(map(asdict, found)) or [blank]:
            yield {"sample": self.sample, **cells}
