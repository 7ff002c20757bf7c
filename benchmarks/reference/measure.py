"""Scores and times every tool's models in the same way, as OpenVINO files."""

import math
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

import numpy as np
import torch
from torch import nn

from benchmarks.reference import fashion
from benchmarks.reference.narrow_models import load_narrowed
from benchmarks.reference.runs import TOOLS, Cost, Run
from prunery.core.candidate import Candidate
from prunery.core.feed import SplitFeed
from prunery.data.dataset import Features, Split
from prunery.inference.running import core
from prunery.models.network import Network
from prunery.reporting.stored_result import StoredResult
from prunery.runtimes.base import ExportedModel, stored_model
from prunery.runtimes.openvino.runtime import OpenVino
from prunery.runtimes.timing import measure_latency
from prunery.spec.preprocessing import InputSpec, OutputSpec, Preprocessing
from prunery.spec.seams import Precision
from prunery.spec.settings import Target

BASELINE = "Baseline"
BATCH_SIZES = (1, 64)
PREPROCESSING = Preprocessing(
    inputs=[InputSpec(name="input", dtype="float32", shape=[None, *fashion.SAMPLE_SHAPE])],
    outputs=[OutputSpec(name="output", kind="logits")],
)


@dataclass(frozen=True)
class Measured:
    """One model file."""

    precision: Precision
    macs: int
    bytes: int
    validation: float
    test: float
    latency_ms: dict[int, float]
    """By batch size."""


@dataclass
class Row:
    """One tool on one job, over the seeds."""

    models: list[Measured] = field(default_factory=list)
    costs: list[Cost] = field(default_factory=list)

    def median(self, figure: str) -> float:
        return median(getattr(model, figure) for model in self.models)

    def latency_ms(self, batch_size: int) -> float:
        return median(model.latency_ms[batch_size] for model in self.models)

    @property
    def quiet_seconds(self) -> list[float]:
        return [cost.cpu_seconds for cost in self.costs if not cost.busy]


class _Pixels(Features):
    def __init__(self, images: fashion.Images) -> None:
        self.images = images

    def take(
        self, rows: np.ndarray, rng: np.random.Generator | None = None
    ) -> tuple[np.ndarray, ...]:
        return (self.images.inputs(torch.from_numpy(rows)).numpy(),)


def measure(data: Path, name: str, runs: list[Run], threads: int, seconds: float) -> dict[str, Row]:
    """The rows of one job by their titles, the baseline first."""
    torch.set_num_threads(threads)
    train, validation, test = (fashion.Images.read(data, s) for s in ("train", "val", "test"))
    feed = SplitFeed(Split(_Pixels(train), np.arange(len(train.labels)), {}))
    exporter = OpenVino(Target(), threads)
    with tempfile.TemporaryDirectory() as scratch:

        def export(model: nn.Module, precision: Precision) -> ExportedModel:
            candidate = Candidate(Network(model), PREPROCESSING)
            return exporter.export(candidate, precision, feed, Path(tempfile.mkdtemp(dir=scratch)))

        files: list[tuple[str, ExportedModel, Cost | None]] = [
            (BASELINE, export(fashion.trained_model(data, name), "f32"), None)
        ]
        for run in sorted(runs, key=lambda run: list(TOOLS).index(run.tool)):
            title = TOOLS[run.tool]
            if (run.folder / "model.xml").exists():
                files.append((title, _delivered(run.folder, exporter), run.cost))
            else:
                # A pruning peer's user could quantize afterwards, so both are shown.
                model = load_narrowed(name, run.folder / "weights.safetensors")
                files.append((title, export(model, "f32"), run.cost))
                files.append((f"{title}, then INT8", export(model, "int8"), None))

        latencies = {
            size: measure_latency(
                [(file, (validation.inputs(torch.arange(size)),)) for _, file, _ in files],
                threads,
                seconds * len(files),
            )
            for size in BATCH_SIZES
        }
        rows: dict[str, Row] = {}
        for index, (title, file, cost) in enumerate(files):
            steered, unseen = (_accuracy(file, images) for images in (validation, test))
            times = {size: latencies[size][index] for size in BATCH_SIZES}
            row = rows.setdefault(title, Row())
            macs = count_macs(file)
            row.models.append(Measured(file.precision, macs, file.bytes, steered, unseen, times))
            row.costs += [cost] if cost else []
    return rows


def count_macs(file: ExportedModel) -> int:
    """From the OpenVINO graph, so that no tool's own count is trusted."""
    model = core(1).read_model(file.path)
    model.reshape([1, *fashion.SAMPLE_SHAPE])
    total = 0
    for node in model.get_ops():
        if node.get_type_name() == "Convolution":
            total += math.prod(node.output(0).shape) * math.prod(
                list(node.input(1).get_shape())[1:]
            )
        elif node.get_type_name() == "MatMul":
            total += math.prod(node.input(1).get_shape())
    return total


def _delivered(folder: Path, runtime: OpenVino) -> ExportedModel:
    if (folder / "report.json").exists():
        return stored_model(StoredResult(folder), "model", runtime.threads)
    return ExportedModel(runtime, folder / "model.xml", "int8", PREPROCESSING)


def _accuracy(file: ExportedModel, images: fashion.Images) -> float:
    model = file.load()
    guesses = [model(images.inputs(rows))[0].argmax(1) for rows in images.batches(250)]
    return float((torch.cat(guesses) == images.labels).double().mean())
