"""An OpenVINO model on disk, and how to run it."""

import tempfile
import zipfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import openvino as ov
import torch
from torch import Tensor

from prunery.spec.settings import Precision


@cache
def core(threads: int) -> ov.Core:
    """OpenVINO on at most `threads` threads, computing in the precision that a file holds."""
    runtime = ov.Core()
    runtime.set_property(
        "CPU",
        {
            # A CPU that has bf16 would use it by default, and change some predictions.
            "INFERENCE_PRECISION_HINT": "f32",
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_NUM_THREADS": threads,
            # Every worker on a machine would pin itself to the same first cores.
            "ENABLE_CPU_PINNING": False,
        },
    )
    return runtime


class Compiled:
    """Called like a `Network`: input tensors in, a tuple of CPU tensors out."""

    def __init__(self, model: ov.Model | Path, threads: int, floats: str = "f32") -> None:
        hint = {"INFERENCE_PRECISION_HINT": floats}
        self.request = core(threads).compile_model(model, "CPU", hint).create_infer_request()

    def __call__(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        # On one thread, OpenVINO 2026.5's `infer` hides a failure: it returns the answer before,
        # and the process crashes at a later model's first call. `wait` raises it.
        self.request.start_async(as_arrays(inputs), share_inputs=True)
        self.request.wait()
        return tuple(map(torch.from_numpy, self.request.results.to_tuple()))


def as_arrays(inputs: tuple[Tensor, ...]) -> list[np.ndarray]:
    return [tensor.contiguous().numpy(force=True) for tensor in inputs]


@dataclass(frozen=True)
class Exported:
    """An OpenVINO model's .xml file, which has its .bin file beside it."""

    xml: Path
    precision: Precision
    keeps_f32: bool = False
    """Whether it tells OpenVINO not to compute its floats in a lower precision."""

    @property
    def files(self) -> tuple[Path, Path]:
        return self.xml, self.xml.with_suffix(".bin")

    @property
    def bytes(self) -> int:
        return sum(file.stat().st_size for file in self.files)

    def zipped_bytes(self) -> int:
        with tempfile.TemporaryFile() as zipped:
            with zipfile.ZipFile(zipped, "w", zipfile.ZIP_DEFLATED) as archive:
                for file in self.files:
                    archive.write(file, file.name)
            return zipped.tell()

    def load(self, threads: int) -> Compiled:
        """Read the files from disk, as whoever deploys them will."""
        return Compiled(self.xml, threads)


@cache
def default_precision() -> str:
    """What a plain `compile_model` computes floats in on this CPU."""
    return ov.Core().get_property("CPU", "INFERENCE_PRECISION_HINT").get_type_name()


def cpu_name() -> str:
    return core(1).get_property("CPU", "FULL_DEVICE_NAME").strip()


def usable_threads(wanted: int | None) -> int:
    """`wanted`, but no more than this process may use. None asks for all of them."""
    _, most = core(1).get_property("CPU", "RANGE_FOR_STREAMS")
    return min(wanted or most, most)
