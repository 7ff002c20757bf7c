"""Runs a delivered model on raw images, rows or texts."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from prunery.data.raw import read_unlabelled
from prunery.inference.decoding import Prediction, decode
from prunery.inference.running import CompiledModel, samples_at_once, usable_threads
from prunery.reporting.stored_result import StoredResult


def predict(folder: Path, file: Path) -> Iterator[Prediction]:
    """The answers of the model in `folder` for each sample of `file`, in order."""
    result = StoredResult(folder)
    with result.loading("model.xml", "model.bin") as path:
        model = CompiledModel(path, usable_threads(None))
    steps, size = result.preprocessing, samples_at_once(result.preprocessing)
    with TemporaryDirectory() as scratch:
        names, split = read_unlabelled(file, steps, Path(scratch))
        for start in range(0, len(names), size):
            outputs = model(*split.inputs(np.arange(start, min(start + size, len(names)))))
            yield from map(Prediction, names[start : start + size], decode(steps.outputs, outputs))
