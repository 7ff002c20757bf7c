"""New raw data for a delivered model, read with that model's own preprocessing."""

import logging
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from prunery.data.base import reader_for
from prunery.data.dataset import Split
from prunery.data.loading import as_split
from prunery.data.samples import Request, Samples
from prunery.spec.dataset import DatasetSource
from prunery.spec.preprocessing import Expectations, Preprocessing
from prunery.spec.seams import TASK_FACTS, Purpose

logger = logging.getLogger(__name__)


def read_unlabelled(
    path: Path, preprocessing: Preprocessing, scratch: Path
) -> tuple[list[str], Split]:
    """Samples to predict on, and a name for each: its file, its line, or its number from 0."""
    request = _request(DatasetSource(path=str(path)), preprocessing, scratch, ("agreement",))
    samples = _read(path, replace(request, has_splits=False))
    names = samples.names or map(str, range(len(samples.raw)))
    return list(names), as_split(samples, preprocessing)


def read_labelled(
    path: Path,
    preprocessing: Preprocessing,
    scratch: Path,
    metrics: tuple[str, ...] = (),
    dataset: Mapping[str, Any] | None = None,
    own_keys: Collection[str] = (),
) -> Split:
    """Samples to score by these metrics, in any form that a job takes.

    `dataset` is the job's, and `own_keys` are those under which it named this very data.
    """
    # Another file may be written otherwise, and the wrong encoding would misread it unseen.
    names = [*TASK_FACTS[preprocessing.task].label_keys, *DatasetSource.NOTATION * bool(own_keys)]
    # An ignored column gives no split or relevance. A held-out file may lack it.
    if {"dataset", "dataset.train"} & {*own_keys} or (own_keys and "ndcg" in metrics):
        names.append("ignore")
    keys = {key: value for key, value in (dataset or {}).items() if key in names}
    source = DatasetSource.model_validate({"path": str(path), **keys})
    return as_split(_read(path, _request(source, preprocessing, scratch, metrics)), preprocessing)


def _request(
    source: DatasetSource, steps: Preprocessing, scratch: Path, metrics: tuple[str, ...]
) -> Request:
    kinds = {output.name: output.kind for output in steps.outputs} or {"output": "logits"}
    purpose, expects = Purpose(steps.task, metrics), Expectations(fitted=steps)
    return Request(source, expects, kinds, scratch, purpose.needs_labels, purpose=purpose)


def _read(path: Path, request: Request) -> Samples:
    """Of a source with several splits, the one furthest from training."""
    parts = reader_for(request.purpose.task).read(path, request)
    split = min(parts, key=("test", "validation", "train").index)
    if len(parts) > 1:
        logger.warning("%s holds several splits. Reading its %s split.", path.name, split)
    for notice in request.warnings:
        logger.warning("%s", notice.message)
    return parts[split]
