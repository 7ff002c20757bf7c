"""Loading datasets in tests."""

from pathlib import Path

import numpy as np
import pytest

from prunery.data.loading import load_dataset
from prunery.spec.dataset import DatasetSource
from prunery.spec.errors import InputError
from prunery.spec.preprocessing import Expectations, InputSpec
from prunery.spec.seams import Purpose


def load(
    folder, path=None, *, kinds="logits", seed=0, expects=None, metrics=(), quick=False, **options
):
    scratch = folder / ".scratch"
    scratch.mkdir(exist_ok=True)
    return load_dataset(
        DatasetSource(path=path, **options),
        lambda source: Path(folder, source.path),
        expects=expects or Expectations(),
        kinds=kinds,
        seed=seed,
        scratch=scratch,
        quick=quick,
        purpose=Purpose(metrics=metrics),
    )


def whole(folder, path, **options):
    """Trains on every row, so that a test knows what was fitted and in which order."""
    return load(folder, path, validation={"path": path}, **options)


def refusal(folder, path=None, **options):
    with pytest.raises(InputError) as raised:
        load(folder, path, **options)
    return raised.value


def model(*shape, dtype="float32", **expectations):
    spec = InputSpec(name="input", dtype=dtype, shape=[None, *shape])
    return Expectations(inputs=[spec], **expectations)


def inputs(split, index=0):
    return split.inputs(np.arange(len(split)))[index]


def classes(dataset):
    return dataset.preprocessing.outputs[0].classes


def warnings(dataset):
    return {notice.code: notice.message for notice in dataset.warnings}
