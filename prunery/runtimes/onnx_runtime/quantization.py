"""INT8 by ONNX Runtime's own two ways. Static suits convolutions, and dynamic transformers."""

from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import onnx
from onnxruntime import quantization
from onnxruntime.quantization import QuantType

from prunery.inference.onnx_session import OnnxSession
from prunery.spec.settings import Target

Feeds = list[dict[str, np.ndarray]]


def preprocessed(source: Path, path: Path) -> Path:
    """With batch norms folded and shapes inferred, without which many layers stay in floats."""
    quantization.quant_pre_process(source, path, skip_symbolic_shape=True)
    return path


def _static(source: Path, path: Path, feeds: Feeds, target: Target) -> None:
    quantization.quantize_static(
        source,
        path,
        SimpleNamespace(get_next=partial(next, iter(feeds), None)),
        activation_type=QuantType.QUInt8,
        **_weights(target),
    )
    _require_runs(path, feeds)


def _dynamic(source: Path, path: Path, feeds: Feeds, target: Target) -> None:
    # Its integer convolution is slower than the float one.
    kinds = ["MatMul", "Gather", "LSTM"]
    quantization.quantize_dynamic(source, path, op_types_to_quantize=kinds, **_weights(target))
    _require_runs(path, feeds)


def _weights(target: Target) -> dict[str, Any]:
    """Weights of 7 bits cannot overflow on a CPU without VNNI."""
    return {
        "weight_type": QuantType.QInt8,
        "per_channel": True,
        "reduce_range": target.cpu == "any",
    }


def _require_runs(path: Path, feeds: Feeds) -> None:
    if not any("Quantize" in node.op_type for node in onnx.load(path).graph.node):
        raise ValueError("it has no layer to quantize")
    OnnxSession(path, 1)(*feeds[0].values())


WAYS = {"static": _static, "dynamic": _dynamic}
