"""INT8 by calibration, through NNCF. Importing this module imports NNCF."""

from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import nncf
import openvino as ov

from prunery.spec.errors import InputError
from prunery.spec.preprocessing import Preprocessing
from prunery.spec.settings import Target
from prunery.trainer.export.runtime import as_arrays, core
from prunery.trainer.export.specimen import Tensors
from prunery.trainer.feed import Feed

CALIBRATION_SAMPLES = 256
CALIBRATION_BATCH = 16
NOTHING_TO_QUANTIZE = "it has no convolution or matrix product that NNCF can quantize"


def calibration_batches(calibration: Feed, preprocessing: Preprocessing) -> list[Tensors]:
    batches = calibration.sample(preprocessing, CALIBRATION_SAMPLES, CALIBRATION_BATCH)
    return [tuple(tensor.cpu() for tensor in batch.inputs) for batch in batches]


def quantize(model: ov.Model, batches: list[Tensors], target: Target, threads: int) -> ov.Model:
    """An INT8 copy of `model`, with ranges measured on `batches`."""
    # NNCF has no setting for threads: it makes a core of its own, which would take every CPU.
    capped = SimpleNamespace(Core=lambda: core(threads))
    with patch("nncf.openvino.engine.ov", capped):
        return run_nncf(model, list(map(as_arrays, batches)), target, has_attention(model))


def run_nncf(model: Any, batches: list[Any], target: Target, attention: bool, **more: Any) -> Any:
    """The one recipe, for an OpenVINO model or a PyTorch module."""
    # Without VNNI, a pair of 8-bit products is summed in 16 bits. 7-bit weights cannot overflow.
    fix = nncf.OverflowFix.ENABLE if target.cpu == "any" else nncf.OverflowFix.DISABLE
    try:
        return nncf.quantize(
            model,
            nncf.Dataset(batches),
            subset_size=len(batches),
            model_type=nncf.ModelType.TRANSFORMER if attention else None,
            advanced_parameters=nncf.AdvancedQuantizationParameters(overflow_fix=fix, **more),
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
