"""New raw data for a delivered model, read with that model's own preprocessing."""

import logging
from pathlib import Path

from prunery.data.dataset import Split
from prunery.data.loading import as_split
from prunery.data.reading import read_parts
from prunery.data.samples import Request, Samples
from prunery.spec.dataset import DatasetSource
from prunery.spec.preprocessing import Expectations, Preprocessing

logger = logging.getLogger(__name__)


def read_unlabelled(
    path: Path, preprocessing: Preprocessing, scratch: Path
) -> tuple[list[str], Split]:
    """Samples to predict on, and a name for each: its file, its line, or its number from 0."""
    samples = _read(path, preprocessing, scratch, labelled=False)
    names = samples.names or map(str, range(len(samples.raw)))
    return list(names), as_split(samples, preprocessing)


def read_labelled(path: Path, preprocessing: Preprocessing, scratch: Path) -> Split:
    """Samples to score on, in any form that a job takes."""
    return as_split(_read(path, preprocessing, scratch, labelled=True), preprocessing)


def _read(path: Path, preprocessing: Preprocessing, scratch: Path, *, labelled: bool) -> Samples:
    """Of a source with several splits, the one furthest from training."""
    kinds = {output.name: output.kind for output in preprocessing.outputs} or {"output": "logits"}
    source, expects = DatasetSource(path=str(path)), Expectations(fitted=preprocessing)
    request = Request(source, expects, kinds, scratch, labelled)
    parts = read_parts(path, request)
    split = min(parts, key=("test", "validation", "train").index)
    if len(parts) > 1:
        logger.warning("%s holds several splits. Reading its %s split.", path.name, split)
    for notice in request.warnings:
        logger.warning("%s", notice.message)
    return parts[split]
