"""Turns a PyTorch network into an OpenVINO model that is known to compute the same."""

import openvino as ov
import torch
from openvino.frontend.pytorch.ts_decoder import TorchScriptPythonDecoder

from prunery.spec.errors import InputError
from prunery.trainer.export.routes import NoRoute, first_that_works
from prunery.trainer.export.runtime import Compiled
from prunery.trainer.export.specimen import TOLERANCE, Specimen


def convert(specimen: Specimen, threads: int, tolerance: float = TOLERANCE) -> ov.Model:
    """Tracing is many times cheaper than `torch.export`, but can bake in the example's sizes."""

    def checked(source: object) -> ov.Model:
        specs = specimen.preprocessing.inputs
        shapes = [ov.PartialShape([-1 if n is None else n for n in spec.shape]) for spec in specs]
        model = ov.convert_model(source, example_input=specimen.example, input=shapes)
        _name_ports(model, specimen.input_names + specimen.output_names)
        specimen.check(Compiled(model, threads), tolerance)
        return model

    try:
        return first_that_works(
            {
                "tracing": lambda: checked(_traced(specimen)),
                "torch.export": lambda: checked(specimen.program()),
            }
        )
    except NoRoute as failure:
        raise InputError(
            f"The model cannot be converted to OpenVINO. {failure} Replace the operator that is "
            "named, or whatever in forward() depends on the inputs' sizes or values.",
            code="export_failed",
            field="model",
        ) from failure


@torch.no_grad()
def _traced(specimen: Specimen) -> TorchScriptPythonDecoder:
    example = tuple(tensor.clone() for tensor in specimen.example)
    return TorchScriptPythonDecoder(
        specimen.network, example_input=example, trace_kwargs={"check_trace": False}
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
