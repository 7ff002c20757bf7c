"""Runs a delivered model on raw images, rows or texts."""

from collections.abc import Iterator
from pathlib import Path

from prunery.data.predicting import predictions
from prunery.inference.answers import Prediction
from prunery.inference.boxes import LEAST_BOX_SCORE
from prunery.inference.running import CompiledModel, usable_threads
from prunery.reporting.stored_result import StoredResult


def predict(folder: Path, file: Path, least_score: float = LEAST_BOX_SCORE) -> Iterator[Prediction]:
    """The answers of the model in `folder` for each sample of `file`, in order."""
    result = StoredResult(folder)
    with result.loading("model.xml", "model.bin") as path:
        model = CompiledModel(path, usable_threads(None))
    return predictions(model, result.preprocessing, file, least_score)
