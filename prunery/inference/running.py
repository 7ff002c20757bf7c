"""Runs a model file in OpenVINO, which reads ONNX too."""

from __future__ import annotations

from functools import cache
from pathlib import Path

import numpy as np
import openvino as ov

READS = (".xml", ".onnx")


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


class CompiledModel:
    """Arrays in, a tuple of arrays out."""

    def __init__(self, model: ov.Model | Path, threads: int, floats: str = "f32") -> None:
        hint = {"INFERENCE_PRECISION_HINT": floats}
        self.request = core(threads).compile_model(model, "CPU", hint).create_infer_request()

    def __call__(self, *inputs: np.ndarray) -> tuple[np.ndarray, ...]:
        # On one thread, OpenVINO 2026.5's `infer` hides a failure: it returns the answer before,
        # and the process crashes at a later model's first call. `wait` raises it.
        self.request.start_async(list(inputs), share_inputs=True)
        self.request.wait()
        return self.request.results.to_tuple()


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
