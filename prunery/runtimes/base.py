"""What every runtime answers, and a model that one has written."""

import math
import tempfile
import zipfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import ClassVar, Literal

import numpy as np
import torch

from prunery.core.candidate import Candidate
from prunery.core.evaluation import Evaluation, Predictor, Scorer
from prunery.core.feed import Feed, Tensors
from prunery.core.isolation import silenced
from prunery.reporting.stored_result import StoredResult
from prunery.runtimes.constants import CALIBRATION_BATCH, CALIBRATION_SAMPLES, FLOAT_SHARE
from prunery.spec.delivered import of_the_baseline
from prunery.spec.errors import InputError
from prunery.spec.preprocessing import Preprocessing
from prunery.spec.seams import MODEL_FILES, RUNTIMES, Precision
from prunery.spec.settings import Target


@dataclass(frozen=True)
class LayerShape:
    """All that the time of a convolution or linear layer depends on."""

    inputs: int
    outputs: int
    positions: tuple[int, ...]
    """The input's sizes besides its batch and channels."""
    kernel: tuple[int, ...] = ()
    """Empty for a linear layer."""
    stride: tuple[int, ...] = ()
    groups: int = 1


@dataclass(frozen=True)
class Profile:
    """Where a model's milliseconds go. Empty if its runtime does not say."""

    by_operator: dict[str, float]
    by_layer: dict[str, float]


@dataclass(frozen=True)
class ExportedModel:
    """A model on disk, with what it takes to run it."""

    runtime: "Runtime"
    path: Path
    precision: Precision
    preprocessing: Preprocessing
    keeps_f32: bool = False
    """Whether it tells its runtime not to compute floats in a lower precision."""

    @property
    def files(self) -> list[Path]:
        return [self.path.with_suffix(suffix) for suffix in self.runtime.suffixes]

    @property
    def bytes(self) -> int:
        return sum(file.stat().st_size for file in self.files) + len(self.preprocessing.counted)

    def zipped_bytes(self) -> int:
        with tempfile.TemporaryFile() as zipped:
            with zipfile.ZipFile(zipped, "w", zipfile.ZIP_DEFLATED) as archive:
                for file in self.files:
                    archive.write(file, file.name)
                if vocabulary := self.preprocessing.counted:
                    archive.writestr("vocabulary", vocabulary)
            return zipped.tell()

    def load(self) -> Predictor:
        """Read the files from disk, as whoever deploys them will."""
        return self.runtime.load(self.path, self.runtime.threads)

    def scored_by(self, scorer: Scorer) -> Evaluation:
        return scorer(self.load(), self.preprocessing)


class Runtime(ABC):
    """Changes neither the candidates that it is given nor any global random state."""

    suffixes: ClassVar[tuple[str, ...]]
    """Of a model's files. The first is the one to load."""
    precisions: ClassVar[tuple[Precision, ...]] = ("f32",)
    """Always with f32, in which the reference is written."""
    trainable_for: ClassVar[tuple[Precision, ...]] = ()
    """The precisions for which it can give a `trainable` copy."""
    version: ClassVar[str] = ""

    def __init__(self, target: Target, threads: int) -> None:
        self.target, self.threads = target, threads

    @abstractmethod
    def write(
        self, candidate: Candidate, precision: Precision, calibration: Feed, path: Path
    ) -> None:
        """Raises `InputError` as export_failed, or int8_failed if the precision is at fault."""

    @abstractmethod
    def load(self, path: Path, threads: int) -> Predictor: ...

    def export(
        self, candidate: Candidate, precision: Precision, calibration: Feed, folder: Path
    ) -> ExportedModel:
        folder.mkdir(parents=True, exist_ok=True)
        with silenced():
            self.write(
                candidate, precision, calibration, path := folder / f"model{self.suffixes[0]}"
            )
        return ExportedModel(self, path, precision, candidate.preprocessing)

    def repeater(self, path: Path, batch: Tensors, threads: int) -> Callable[[], object]:
        """Runs the model on the same batch at each call, with nothing of ours around it."""
        return partial(self.load(path, threads), *batch)

    def trainable(
        self, candidate: Candidate, precision: Precision, calibration: Feed
    ) -> Candidate | None:
        """A copy that computes as it will at that precision, if the runtime can write one."""
        return None

    def write_partly_float(self, candidate: Candidate, calibration: Feed, path: Path) -> bool:
        """In INT8, but for the layers that round worst. False if it cannot write that."""
        return False

    def partly_float(
        self, candidate: Candidate, calibration: Feed, folder: Path
    ) -> ExportedModel | None:
        with silenced():
            path = folder / f"model{self.suffixes[0]}"
            if not self.write_partly_float(candidate, calibration, path):
                return None
        return ExportedModel(self, path, "int8", candidate.preprocessing)

    def time_layer(
        self, shape: LayerShape, precision: Precision, batch: int, threads: int
    ) -> float | None:
        """Milliseconds, if it can time a layer alone."""
        return None

    def profile(self, model: ExportedModel, batch: Tensors, threads: int) -> Profile:
        return Profile({}, {})

    def default_ways(self, model: ExportedModel) -> Iterator[Predictor]:
        """The other ways in which it may compute, when its user sets no option."""
        return iter(())

    def kept_in_f32(self, model: ExportedModel) -> ExportedModel:
        """A copy that forbids those, as far as a file can."""
        return model

    def hardware(self) -> dict[str, str]:
        return {}


def stored_model(
    result: StoredResult, stem: Literal["model", "baseline"], threads: int
) -> ExportedModel:
    target = Target.model_validate(result.report.job["target"])
    runtime = RUNTIMES.load(target.runtime)(target, threads)
    name = MODEL_FILES[target.runtime][0]
    path = result.folder / (name if stem == "model" else of_the_baseline(name))
    steps = result.preprocessing if stem == "model" else result.baseline_preprocessing
    return ExportedModel(runtime, path, result.report.files.get(path.name, "f32"), steps)


def suffixes_of(runtime: str) -> tuple[str, ...]:
    return tuple(Path(name).suffix for name in MODEL_FILES[runtime])


def calibration_batches(calibration: Feed, preprocessing: Preprocessing) -> list[Tensors]:
    batches = calibration.sample(preprocessing, CALIBRATION_SAMPLES, CALIBRATION_BATCH)
    return [tuple(tensor.cpu() for tensor in batch.inputs) for batch in batches]


def worst_to_round(sizes: Mapping[str, Sequence[float]]) -> list[str]:
    """The layers whose largest input is furthest above their mean one. Never all of them."""
    crests = {name: largest / (mean or 1) for name, (largest, mean) in sizes.items()}
    count = math.ceil(FLOAT_SHARE * len(crests)) if len(crests) > 1 else 0
    return sorted(crests, key=crests.__getitem__, reverse=True)[:count]


def on_tensors(model: Callable[..., Sequence[np.ndarray]]) -> Predictor:
    return lambda *inputs: tuple(map(torch.from_numpy, model(*as_arrays(inputs))))


def as_arrays(inputs: Tensors) -> list[np.ndarray]:
    return [tensor.contiguous().numpy(force=True) for tensor in inputs]


def no_int8(cause: str) -> InputError:
    return InputError(
        f"The model cannot be quantized to INT8: {cause}. Set compression.precision to f32.",
        code="int8_failed",
        field="compression.precision",
    )
