"""What a model's outputs say of each sample."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from prunery.spec.preprocessing import OutputSpec

from scipy.special import expit, softmax

TINY = 1e-12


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
    """The numbers of a `values` output, by their column's name or their position."""

    def columns(self) -> dict[str, str | float]:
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

    def columns(self) -> dict[str, str | float]:
        """One row of a table."""
        row: dict[str, str | float] = {"sample": self.sample}
        for answer in self.answers:
            for name, cell in answer.columns().items():
                is_ambiguous = len(self.answers) > 1 or name in row
                row[f"{answer.output}.{name}" if is_ambiguous else name] = cell
        return row


def logits_by_position(spec: OutputSpec, output: Any, xp: Any = np) -> Any:
    """Class scores as logits of (samples, positions, classes). `xp` may be torch, for a loss."""
    if output.ndim == 1:
        output = output[:, None]
    # Sizes tell the axis where none is stated: for a single position, and in files of 0.1.
    classes = len(spec.classes or ())
    axis = spec.class_axis or (
        1 if output.shape[1] == classes or output.shape[-1] != classes else -1
    )
    if output.ndim > 2 and axis == 1:
        output = xp.moveaxis(output, 1, -1)
    scores = output.reshape(len(output), -1, output.shape[-1])
    are_chances = spec.kind == "probabilities"
    if scores.shape[-1] == 1:
        scores = xp.concatenate([1 - scores if are_chances else xp.zeros_like(scores), scores], -1)
    return xp.log(scores.clip(min=TINY)) if are_chances else scores


def decode(
    specs: Sequence[OutputSpec], outputs: Sequence[np.ndarray]
) -> Iterator[tuple[Answer, ...]]:
    """For each sample of a batch, one answer from each output."""
    pairs = zip(specs, outputs, strict=True)
    return zip(*(DECODERS[spec.kind](spec, y.astype(np.float32)) for spec, y in pairs), strict=True)


def _values(spec: OutputSpec, output: np.ndarray) -> list[Answer]:
    flat = output.reshape(len(output), -1)
    names = _names(spec.columns, flat.shape[1], prefix="value.")
    return [Answer(spec.name, values=dict(zip(names, row, strict=True))) for row in _short(flat)]


def _tags(spec: OutputSpec, output: np.ndarray) -> list[Answer]:
    flat = output.reshape(len(output), -1)
    names = _names(spec.classes, flat.shape[1])
    scored = [dict(zip(names, row, strict=True)) for row in _short(expit(flat))]
    return [
        Answer(spec.name, scores=scores, labels=tuple(n for n in names if scores[n] > 0.5))
        for scores in scored
    ]


def _classes(spec: OutputSpec, output: np.ndarray) -> list[Answer]:
    logits = logits_by_position(spec, output)
    names, best = _names(spec.classes, logits.shape[2]), logits.argmax(2).tolist()
    if logits.shape[1] > 1:
        return [Answer(spec.name, labels=tuple(names[at] for at in row)) for row in best]
    return [
        Answer(spec.name, label=names[at], scores=dict(zip(names, row, strict=True)))
        for (at,), row in zip(best, _short(softmax(logits[:, 0], 1)), strict=True)
    ]


DECODERS = {"logits": _classes, "probabilities": _classes, "multilabel": _tags, "values": _values}


def _names(given: list[str] | None, count: int, prefix: str = "") -> list[str]:
    return given if given and len(given) == count else [f"{prefix}{at}" for at in range(count)]


def _short(numbers: np.ndarray) -> list[list[float]]:
    """Without the digits that widening a 32-bit number would invent."""
    return numbers.astype(str).astype(float).tolist()
