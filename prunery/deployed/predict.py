"""Runs a delivered model on raw images, rows or texts."""

from collections.abc import Iterator
from pathlib import Path

from prunery.data.predicting import model_files_in, predictions
from prunery.inference.answers import Prediction
from prunery.inference.opening import open_file
from prunery.reporting.stored_result import StoredResult
from prunery.spec.delivered import REPORT


def predict(folder: Path, file: Path, least_score: float | None = None) -> Iterator[Prediction]:
    """The answers of the model in `folder` for each sample of `file`, in order."""
    result = StoredResult(folder)
    # The model and its preprocessing are enough.
    files = result.report.model_files if (folder / REPORT).exists() else model_files_in(folder)
    with result.loading(*files) as path:
        model = open_file(path)
    return predictions(model, result.preprocessing, file, least_score)
