"""What a model's outputs say of each sample."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from prunery.spec.preprocessing import OutputSpec, Preprocessing

from scipy.special import expit, softmax

from .answers import Answer, Prediction
from .boxes import LEAST_BOX_SCORE, boxes_and_scores, boxes_in
from .logits import as_logits, logits_by_position
from .masks import mask_answer
from .pixels import Placement
from .spans import Passage, best_windows


def decode(
    steps: Preprocessing,
    outputs: Sequence[np.ndarray],
    frames: Sequence[Any] | None = None,
    least_score: float = LEAST_BOX_SCORE,
) -> Iterable[tuple[Answer, ...]]:
    """For each sample of a batch, its answers. `frames` tie the outputs to the raw samples."""
    specs, outputs = steps.outputs, [each.astype(np.float32) for each in outputs]
    name, classes = specs[0].name, specs[0].classes or []
    if frames is None and steps.task in ("segmentation", "detection"):
        size: Any = tuple(steps.inputs[0].shape[2:])
        frames = [Placement(size, size, size, (0, 0))] * len(outputs[0])
    pairs = list(zip(frames or (), *outputs, strict=False))
    if steps.task == "segmentation":
        return [(mask_answer(specs[0], scores, place),) for place, scores, *_ in pairs]
    if steps.task == "detection":
        boxes, scores = boxes_and_scores(specs, outputs)
        found = map(partial(boxes_in, classes, least_score), boxes, scores, frames or ())
        return [(Answer(name, boxes=each),) for each in found]
    if steps.task == "token_classification":
        return [
            (Answer(name, spans=sentence.spans_of(classes, as_logits(specs[0], y, -1, np))),)
            for sentence, y in pairs
        ]
    if steps.task == "question_answering":
        return [
            (Answer(name, spans=window.spans_of(start, end, specs[0].may_be_empty)),)
            for window, start, end in pairs
        ]
    each = (DECODERS[spec.kind](spec, y) for spec, y in zip(specs, outputs, strict=True))
    return zip(*each, strict=True)


def of_whole_samples(framed: Iterable[tuple[Any, Prediction]]) -> Iterator[Prediction]:
    """A question's prediction is the best of its windows'. Any other stands alone."""

    def score(prediction: Prediction) -> float:
        return max(span.score for span in prediction.answers[0].spans or ())

    def question(pair: tuple[Any, Prediction]) -> int | None:
        return pair[0].number if isinstance(pair[0], Passage) else None

    for number, pairs in groupby(framed, question):
        predictions = (prediction for _, prediction in pairs)
        if number is None:
            yield from predictions
        else:
            windows = list(predictions)
            (best,) = best_windows(np.zeros(len(windows)), np.array(list(map(score, windows))))
            yield windows[best]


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


DECODERS = {
    **dict.fromkeys(("logits", "probabilities"), _classes),
    **dict.fromkeys(("values", "embedding"), _values),
    "multilabel": _tags,
}


def _names(given: list[str] | None, count: int, prefix: str = "") -> list[str]:
    return given if given and len(given) == count else [f"{prefix}{at}" for at in range(count)]


def _short(numbers: np.ndarray) -> list[list[float]]:
    """Without the digits that widening a 32-bit number would invent."""
    return numbers.astype(str).astype(float).tolist()
