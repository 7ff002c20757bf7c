"""INT8 by calibration, through NNCF. Importing this module imports NNCF."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import nncf
import numpy as np
import openvino as ov
import openvino.opset13 as ops
from nncf.openvino import engine
from nncf.quantization.range_estimator import RangeEstimatorParametersSet as Ranges

from prunery.core.feed import Tensors
from prunery.inference.running import CompiledModel, core
from prunery.runtimes.base import as_arrays, no_int8
from prunery.runtimes.constants import (
    INT4_GROUP,
)
from prunery.runtimes.openvino.profiling import KERNELS
from prunery.spec.errors import is_out_of_memory
from prunery.spec.settings import Target

FUSED_ATTENTION = ["ScaledDotProductAttention", "scaled_dot_product_attention"]
"""Left in f32: it multiplies two activations, which the overflow fix does not protect."""
NOTHING_TO_QUANTIZE = "it has no convolution or matrix product that NNCF can quantize"


def quantize(
    model: ov.Model,
    batches: list[Tensors],
    target: Target,
    threads: int,
    spared: Sequence[str] = (),
) -> ov.Model:
    """An INT8 copy of `model`, with ranges measured on `batches`."""
    # NNCF has no setting for threads: it makes a core of its own, which would take every CPU.
    engine.ov = SimpleNamespace(Core=lambda: core(threads))
    try:
        return run_nncf(model, list(map(as_arrays, batches)), target, has_attention(model), spared)
    finally:
        engine.ov = ov


def run_nncf(
    model: Any, batches: list[Any], target: Target, attention: bool, spared: Sequence[str] = ()
) -> Any:
    """The one recipe, for an OpenVINO model or a PyTorch module."""
    # Without VNNI, a pair of 8-bit products is summed in 16 bits. 7-bit weights cannot overflow.
    fix = nncf.OverflowFix.ENABLE if target.cpu == "any" else nncf.OverflowFix.DISABLE
    advanced = nncf.AdvancedQuantizationParameters(
        overflow_fix=fix,
        # NNCF's default averages each batch's extremes. That suits a transformer's outliers, but
        # clips real values elsewhere, and more so the smaller a user's batches are.
        activations_range_estimator_params=None if attention else Ranges.MINMAX,
        # The fast correction made a pruned ResNet's divergence twenty times larger, and did
        # nothing for DistilBERT. The exact one gains little for a compilation per layer.
        disable_bias_correction=True,
    )
    try:
        return nncf.quantize(
            model,
            nncf.Dataset(batches),
            subset_size=len(batches),
            model_type=nncf.ModelType.TRANSFORMER if attention else None,
            ignored_scope=nncf.IgnoredScope(
                names=list(spared), types=FUSED_ATTENTION, validate=False
            ),
            advanced_parameters=advanced,
        )
    except Exception as error:
        if is_out_of_memory(error):
            raise
        raise no_int8(f"NNCF failed with: {error}") from error


def with_int4_weights(model: ov.Model) -> ov.Model:
    """Convolutions, and rows that no group divides, get INT8 weights."""
    fallback = nncf.AdvancedCompressionParameters(
        group_size_fallback_mode=nncf.GroupSizeFallbackMode.ADJUST, min_adjusted_group_size=8
    )
    return nncf.compress_weights(
        model.clone(),
        mode=nncf.CompressWeightsMode.INT4_ASYM,
        group_size=INT4_GROUP,
        all_layers=True,
        advanced_parameters=fallback,
    )


def input_sizes(model: ov.Model, batch: Tensors, threads: int) -> dict[str, list[float]]:
    """For each layer, its largest input and its mean one."""
    watched = model.clone()
    layers = [node for node in watched.get_ordered_ops() if node.get_type_name() in KERNELS]
    if not layers:
        return {}
    pairs = []
    for layer in layers:
        sizes = ops.reshape(ops.abs(layer.input_value(0)), np.array([-1]), False)
        both = [reduce(sizes, np.array([0]), True) for reduce in (ops.reduce_max, ops.reduce_mean)]
        pairs.append(ops.concat(both, 0))
    values = CompiledModel(ov.Model(pairs, watched.get_parameters()), threads)(*as_arrays(batch))
    return {at.get_friendly_name(): each.tolist() for at, each in zip(layers, values, strict=True)}


def has_attention(model: ov.Model) -> bool:
    kinds = {node.get_type_name() for node in model.get_ops()}
    return "ScaledDotProductAttention" in kinds or {"MatMul", "Softmax", "MVN"} <= kinds
