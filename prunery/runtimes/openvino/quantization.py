"""INT8 by calibration, through NNCF. Importing this module imports NNCF."""

from types import SimpleNamespace
from typing import Any

import nncf
import openvino as ov
from nncf.openvino import engine
from nncf.quantization.range_estimator import RangeEstimatorParametersSet as Ranges

from prunery.core.feed import Feed, Tensors
from prunery.inference.running import core
from prunery.runtimes.base import as_arrays
from prunery.runtimes.constants import CALIBRATION_BATCH, CALIBRATION_SAMPLES
from prunery.spec.errors import InputError
from prunery.spec.preprocessing import Preprocessing
from prunery.spec.settings import Target

FUSED_ATTENTION = ["ScaledDotProductAttention", "scaled_dot_product_attention"]
"""Left in f32: it multiplies two activations, which the overflow fix does not protect."""
NOTHING_TO_QUANTIZE = "it has no convolution or matrix product that NNCF can quantize"


def calibration_batches(calibration: Feed, preprocessing: Preprocessing) -> list[Tensors]:
    batches = calibration.sample(preprocessing, CALIBRATION_SAMPLES, CALIBRATION_BATCH)
    return [tuple(tensor.cpu() for tensor in batch.inputs) for batch in batches]


def quantize(model: ov.Model, batches: list[Tensors], target: Target, threads: int) -> ov.Model:
    """An INT8 copy of `model`, with ranges measured on `batches`."""
    # NNCF has no setting for threads: it makes a core of its own, which would take every CPU.
    engine.ov = SimpleNamespace(Core=lambda: core(threads))
    try:
        return run_nncf(model, list(map(as_arrays, batches)), target, has_attention(model))
    finally:
        engine.ov = ov


def run_nncf(model: Any, batches: list[Any], target: Target, attention: bool) -> Any:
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
            ignored_scope=nncf.IgnoredScope(types=FUSED_ATTENTION, validate=False),
            advanced_parameters=advanced,
        )
    except MemoryError:
        raise
    except Exception as error:
        raise no_int8(f"NNCF failed with: {error}") from error


def has_attention(model: ov.Model) -> bool:
    kinds = {node.get_type_name() for node in model.get_ops()}
    return "ScaledDotProductAttention" in kinds or {"MatMul", "Softmax", "MVN"} <= kinds


def no_int8(cause: str) -> InputError:
    return InputError(
        f"The model cannot be quantized to INT8: {cause}. Set compression.precision to f32.",
        code="int8_failed",
        field="compression.precision",
    )
