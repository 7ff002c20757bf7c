"""From a file of raw samples to a model's answers."""

import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from prunery.data.raw import read_unlabelled
from prunery.inference.answers import Prediction
from prunery.inference.boxes import LEAST_BOX_SCORE
from prunery.inference.decoding import decode, of_whole_samples
from prunery.spec.errors import InputError
from prunery.spec.preprocessing import Preprocessing
from prunery.spec.seams import MODEL_FILES, TASK_FACTS

Run = Callable[..., Sequence[np.ndarray]]
BATCH_VALUES = 2**21
"""About how many input values go into one call, which bounds its memory."""


def model_files_in(folder: Path) -> tuple[str, ...]:
    """Those of the first runtime that has a model there. Every runtime may add an ONNX file."""
    each = sorted(MODEL_FILES.values(), key=lambda names: names[0].endswith(".onnx"))
    return next((names for names in each if (folder / names[0]).exists()), each[0])


def predictions(
    model: Run, steps: Preprocessing, file: Path, least_score: float | None = None
) -> Iterator[Prediction]:
    has_boxes = any(each.kind in ("boxes", "yolo") for each in steps.outputs)
    if least_score is not None and not has_boxes:
        raise InputError("This model gives no boxes. Leave out --min-score.")
    least_score = LEAST_BOX_SCORE if least_score is None else least_score
    if not 0 <= least_score <= 1:
        raise InputError(f"--min-score is from 0 to 1, not {least_score:g}.")
    return of_whole_samples(_framed(model, steps, file, least_score))


def _framed(
    model: Run, steps: Preprocessing, file: Path, least_score: float
) -> Iterator[tuple[Any, Prediction]]:
    with TemporaryDirectory() as scratch:
        names, split = read_unlabelled(file, steps, Path(scratch))
        size, has_frames = samples_at_once(steps), TASK_FACTS[steps.task].points_at_places
        for start in range(0, len(names), size):
            rows = np.arange(start, min(start + size, len(names)))
            frames = split.features.frames(rows) if has_frames else None
            answers = decode(steps, model(*split.inputs(rows)), frames, least_score)
            each = map(Prediction, names[start : start + size], answers)
            yield from zip(frames or [None] * len(rows), each, strict=True)


def samples_at_once(preprocessing: Preprocessing) -> int:
    if preprocessing.sizes_vary:
        return 16
    values = sum(math.prod(filter(None, spec.shape[1:])) for spec in preprocessing.inputs)
    return max(1, min(BATCH_VALUES // values, 256))
