"""Runs a delivered model on raw images, rows or texts."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from prunery.data.raw import read_unlabelled
from prunery.spec.preprocessing import OutputSpec
from prunery.trainer.deployed.folder import Delivered
from prunery.trainer.export.runtime import usable_threads
from prunery.trainer.tasks.outputs import Logits, Probabilities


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


def predict(folder: Path, file: Path) -> Iterator[Prediction]:
    """The answers of the model in `folder` for each sample of `file`, in order."""
    delivered = Delivered.model(folder)
    model, outputs = delivered.load(usable_threads(None)), delivered.preprocessing.outputs
    with tempfile.TemporaryDirectory() as scratch:
        names, split = read_unlabelled(file, delivered.preprocessing, Path(scratch))
        for start in range(0, len(names), delivered.batch_size):
            rows = np.arange(start, min(start + delivered.batch_size, len(names)))
            results = model(*map(torch.from_numpy, split.inputs(rows)))
            answers = zip(*map(_answers, outputs, results), strict=True)
            yield from map(Prediction, names[start : start + len(rows)], answers)


def _answers(spec: OutputSpec, output: Tensor) -> list[Answer]:
    flat = output.float().reshape(len(output), -1)
    if spec.kind == "values":
        names = _names(spec.columns, flat.shape[1], prefix="value.")
        return [
            Answer(spec.name, values=dict(zip(names, row, strict=True))) for row in _short(flat)
        ]
    if spec.kind == "multilabel":
        names = _names(spec.classes, flat.shape[1])
        scored = [dict(zip(names, row, strict=True)) for row in _short(flat.sigmoid())]
        return [
            Answer(spec.name, scores=scores, labels=tuple(n for n in names if scores[n] > 0.5))
            for scores in scored
        ]

    head = Probabilities(spec) if spec.kind == "probabilities" else Logits(spec)
    logits = head.by_position(output.float())
    names, best = _names(spec.classes, logits.shape[2]), logits.argmax(2).tolist()
    if logits.shape[1] > 1:
        return [Answer(spec.name, labels=tuple(names[at] for at in row)) for row in best]
    return [
        Answer(spec.name, label=names[at], scores=dict(zip(names, row, strict=True)))
        for (at,), row in zip(best, _short(logits[:, 0].softmax(1)), strict=True)
    ]


def _names(given: list[str] | None, count: int, prefix: str = "") -> list[str]:
    return given if given and len(given) == count else [f"{prefix}{at}" for at in range(count)]


def _short(numbers: Tensor) -> list[list[float]]:
    """Without the digits that widening a 32-bit number would invent."""
    return numbers.numpy().astype(str).astype(float).tolist()
