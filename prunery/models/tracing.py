"""Capture a network with `torch.export`: a dynamic batch, and the names that it came with."""

import inspect
import keyword
import re
import warnings
from collections.abc import Sequence
from copy import copy
from typing import Any

import torch
from torch import Tensor, nn
from torch.export import Dim, ExportedProgram

from prunery.models.names import default_output_names
from prunery.models.network import Network, evaluating
from prunery.spec.preprocessing import InputSpec


def export_program(
    network: Network,
    example: Sequence[Tensor],
    inputs: Sequence[InputSpec],
    output_names: Sequence[str],
) -> ExportedProgram:
    """The network in eval mode, dynamic in its batch and wherever `inputs` have a null size.

    The program takes the inputs in order, and its layers have the body's own names. It returns
    a tensor, a tuple if the outputs have the default names, or else a dict. `example` may hold
    any number of samples. The network is left as it was.
    """
    # Export takes a size of 1 for a constant.
    samples = tuple(torch.cat([tensor[:1], tensor[-1:]]).detach() for tensor in example)
    dynamic = tuple(
        {axis: Dim.AUTO for axis, size in enumerate(spec.shape) if size is None} | {0: Dim.DYNAMIC}
        for spec in inputs
    )
    return capture(network, samples, [spec.name for spec in inputs], output_names, dynamic)


def capture(
    network: Network,
    samples: Sequence[Tensor],
    input_names: Sequence[str],
    output_names: Sequence[str],
    dynamic: tuple[dict[int, Any], ...] | None = None,
) -> ExportedProgram:
    """As `export_program`, but for the samples' own sizes except where `dynamic` says."""
    root = _named_root(network, list(input_names), list(output_names))
    with evaluating(network), warnings.catch_warnings():
        # Recurrent layers refresh their list of weights, which does no harm.
        warnings.filterwarnings("ignore", "The tensor attributes .*_flat_weights")
        program = torch.export.export(root, tuple(samples), dynamic_shapes=dynamic, strict=False)
    # The samples may be private data, and the traces hold source lines and their paths.
    program.example_inputs = None
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)
    return program


def _named_root(network: Network, input_names: list[str], output_names: list[str]) -> nn.Module:
    """A module that holds the body's layers directly, so that no prefix joins their names."""
    # Export names a layer after each submodule lookup on the way to it, so `body` must not be one.
    caller = copy(network)
    vars(caller)["body"] = network.body

    def forward(self: nn.Module, *inputs: Tensor) -> Any:
        outputs = caller(*inputs)
        if len(outputs) == 1:
            return outputs[0]
        if output_names == default_output_names(len(outputs)):
            return outputs
        return dict(zip(output_names, outputs, strict=True))

    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    parameters = [inspect.Parameter(name, kind) for name in _identifiers(input_names)]
    forward.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    root = type("Model", (nn.Module,), {"forward": forward})().eval()
    for store in ("_modules", "_parameters", "_buffers", "_non_persistent_buffers_set"):
        setattr(root, store, getattr(network.body, store))
    return root


def _identifiers(names: list[str]) -> list[str]:
    """`self`, then each name in a form that Python takes for a parameter."""
    taken = ["self"]
    for name in names:
        name = re.sub(r"\W|^(?=\d)", "_", name, flags=re.ASCII)
        while not name or name in taken or keyword.iskeyword(name):
            name += "_"
        taken.append(name)
    return taken
