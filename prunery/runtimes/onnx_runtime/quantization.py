"""INT8 by ONNX Runtime's own two ways. Static suits convolutions, and dynamic transformers."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import onnx
from onnxruntime import quantization
from onnxruntime.quantization import QuantType

from prunery.inference.onnx_session import OnnxSession
from prunery.runtimes.base import worst_to_round
from prunery.runtimes.onnx_runtime.outliers import Feeds, input_sizes, smoothed, with_their_sources
from prunery.spec.settings import Target


def preprocessed(source: Path, path: Path) -> Path:
    """With batch norms folded and shapes inferred, without which many layers stay in floats."""
    quantization.quant_pre_process(source, path, skip_symbolic_shape=True)
    return path


@dataclass(frozen=True)
class Quantizer:
    source: Path
    feeds: Feeds
    target: Target
    threads: int
    partly_float: bool

    def static(self, path: Path) -> None:
        model = onnx.load(self.source)
        quantization.quantize_static(
            self.source,
            path,
            SimpleNamespace(get_next=partial(next, iter(self.feeds), None)),
            activation_type=QuantType.QUInt8,
            nodes_to_exclude=with_their_sources(model, self._spared(model)),
            **self._weights(),
        )
        self._require_runs(path)

    def dynamic(self, path: Path) -> None:
        model = smoothed(onnx.load(self.source), self.feeds, self.threads)
        spared = self._spared(model)
        quantization.quantize_dynamic(
            model,
            path,
            # Its integer convolution is slower than the float one.
            op_types_to_quantize=["MatMul", "Gather", "LSTM"],
            # It rewrites a Gemm as a MatMul, under this name.
            nodes_to_exclude=[*spared, *(f"{name}_MatMul" for name in spared)],
            **self._weights(),
        )
        self._require_runs(path)

    def _spared(self, model: onnx.ModelProto) -> list[str]:
        if not self.partly_float:
            return []
        return worst_to_round(input_sizes(model, self.feeds[-1:], self.threads))

    def _weights(self) -> dict[str, Any]:
        """Weights of 7 bits cannot overflow on a CPU without VNNI."""
        return {
            "weight_type": QuantType.QInt8,
            "per_channel": True,
            "reduce_range": self.target.cpu == "any",
        }

    def _require_runs(self, path: Path) -> None:
        if not any("Quantize" in node.op_type for node in onnx.load(path).graph.node):
            raise ValueError("it has no layer to quantize")
        OnnxSession(path, 1)(*self.feeds[0].values())


WAYS = {"static": Quantizer.static, "dynamic": Quantizer.dynamic}
