"""Predictions as lines of CSV or JSON, and masks as files."""

import json
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from PIL import Image
from pydantic_core import to_jsonable_python

from prunery.inference.answers import Prediction
from prunery.reporting.csv_rows import csv_lines
from prunery.spec.errors import InputError


def lines(predictions: Iterable[Prediction], as_json: bool, masks: Path | None) -> Iterator[str]:
    if masks is not None:
        predictions = map(partial(_with_mask_saved, masks), predictions)
    if as_json:
        return (json.dumps(to_jsonable_python(each, inf_nan_mode="null")) for each in predictions)
    return (line.rstrip("\r\n") for line in csv_lines(_cells(predictions)))


def _cells(predictions: Iterable[Prediction]) -> Iterator[list[str | float]]:
    for index, row in enumerate(row for each in predictions for row in each.rows()):
        if index == 0:
            yield list(row)
        yield list(row.values())


def _with_mask_saved(folder: Path, prediction: Prediction) -> Prediction:
    """A pixel's value is its class, or the highest value where the model did not look."""
    if (mask := prediction.answers[0].mask) is None:
        raise InputError("This model gives no masks. Leave out --masks.")
    path = folder / f"{prediction.sample}.mask.png"
    path.parent.mkdir(parents=True, exist_ok=True)
    classes = len(prediction.answers[0].values or ())
    Image.fromarray(mask.pixels().astype("uint8" if classes <= 255 else "uint16")).save(path)
    return prediction
