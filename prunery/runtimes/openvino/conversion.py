"""Turns a PyTorch network into an OpenVINO model that is known to compute the same."""

from functools import cache

import openvino as ov
import torch
from openvino.frontend.pytorch.ts_decoder import TorchScriptPythonDecoder

from prunery.inference.running import CompiledModel
from prunery.runtimes.base import on_tensors
from prunery.runtimes.constants import CONVERSION_TOLERANCE, QUANTIZED_TOLERANCE
from prunery.runtimes.fallbacks import NoRoute, first_that_works
from prunery.runtimes.source import ConversionSource
from prunery.spec.errors import InputError

REDUCTIONS = {
    "ReduceMax": ov.opset1.reduce_max,
    "ReduceMean": ov.opset1.reduce_mean,
    "ReduceMin": ov.opset1.reduce_min,
    "ReduceSum": ov.opset1.reduce_sum,
}


def convert(source: ConversionSource, threads: int, *, quantized: bool = False) -> ov.Model:
    """Tracing is many times cheaper than `torch.export`, but can bake in the example's sizes."""

    def checked(graph: object) -> ov.Model:
        specs = source.preprocessing.inputs
        shapes = [ov.PartialShape([-1 if n is None else n for n in spec.shape]) for spec in specs]
        model = ov.convert_model(graph, example_input=source.example, input=shapes)
        _name_ports(model, source.input_names + source.output_names)
        if quantized:
            unfuse_reductions(model)
        tolerance = QUANTIZED_TOLERANCE if quantized else CONVERSION_TOLERANCE
        source.check(on_tensors(CompiledModel(model, threads)), tolerance)
        return model

    routes = {"tracing": lambda: checked(_traced(source))}
    if not quantized:
        program = cache(source.program)
        routes["torch.export"] = lambda: checked(program())
        # OpenVINO lacks some operators, such as softshrink, but has their parts.
        routes["decomposing"] = lambda: checked(program().run_decompositions())
    try:
        return first_that_works(routes)
    except NoRoute as failure:
        raise InputError(
            f"The model cannot be converted to OpenVINO. {failure} Replace the operator that is "
            "named, or whatever in forward() depends on the inputs' sizes or values. "
            "Packed sequences and random sampling in eval mode do not convert.",
            code="export_failed",
            field="model",
        ) from failure


def unfuse_reductions(model: ov.Model) -> None:
    """Rewrites each reduction that drops its axes as one that keeps them, and a squeeze.

    OpenVINO 2026.5 fuses the first form with a quantizer after it, and then silently computes
    other values: pooling over a sequence came out 24% to 45% wrong.
    """
    for node in model.get_ops():
        reduce = REDUCTIONS.get(node.get_type_name())
        if reduce is not None and not node.get_attributes()["keep_dims"]:
            data, axes = node.input_values()
            squeezed = ov.opset1.squeeze(reduce(data, axes, keep_dims=True), axes)
            for reader in node.output(0).get_target_inputs():
                if reader.get_node().get_type_name() != "Result":
                    reader.replace_source_output(squeezed.output(0))


@torch.no_grad()
def _traced(source: ConversionSource) -> TorchScriptPythonDecoder:
    example = tuple(tensor.clone() for tensor in source.example)
    return TorchScriptPythonDecoder(
        source.network, example_input=example, trace_kwargs={"check_trace": False}
    )


def _name_ports(model: ov.Model, names: list[str]) -> None:
    taken = list(model.inputs)
    for result in model.get_results():
        source = result.input_value(0)
        # An input that is returned, or a tensor returned twice, would be saved under one name.
        if source in taken:
            result.set_argument(0, ov.opset1.convert(source, source.element_type).output(0))
        taken.append(source)
    for node in model.get_ops():
        for output in node.outputs():
            if output.names.intersection(names):
                output.set_names(output.names.difference(names))
    for port, name in zip([*model.inputs, *model.outputs], names, strict=True):
        port.set_names({name})
    model.validate_nodes_and_infer_types()
