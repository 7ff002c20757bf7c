"""The ways of writing a module as ONNX."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from torch.export import ExportedProgram

from prunery.models.network import Network
from prunery.runtimes.constants import ONNX_OPSET
from prunery.runtimes.source import ConversionSource


def onnx_routes(
    source: ConversionSource,
    program: Callable[[], ExportedProgram],
    path: Path,
    check: Callable[[Path], None],
) -> dict[str, Callable[[], None]]:
    return {
        "tracing": lambda: check(_trace_onnx(source, path)),
        "torch.export": lambda: check(_translate_onnx(source, program(), path)),
    }


@contextmanager
def _without_stdout() -> Iterator[None]:
    """ONNX's tracer prints the whole graph when it fails, from C++, past Python's redirection."""
    saved = os.dup(1)
    with Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), 1)
    try:
        yield
    finally:
        os.dup2(saved, 1)
        os.close(saved)


@_without_stdout()
@torch.no_grad()
def _trace_onnx(source: ConversionSource, path: Path) -> Path:
    free_axes = {
        spec.name: {
            axis: f"{spec.name}_{axis}" if axis else "batch"
            for axis, size in enumerate(spec.shape)
            if size is None
        }
        for spec in source.preprocessing.inputs
    }
    torch.onnx.export(
        source.network,
        tuple(tensor.clone() for tensor in source.example),
        path,
        input_names=source.input_names,
        output_names=source.output_names,
        dynamic_axes=free_axes | {name: {0: "batch"} for name in source.output_names},
        opset_version=ONNX_OPSET,
        dynamo=False,
        # Folding would store a tied weight again, transposed.
        do_constant_folding=not _has_tied_weights(source.network),
    )
    return path


def _has_tied_weights(network: Network) -> bool:
    return len(list(network.named_parameters(remove_duplicate=False))) > len(
        list(network.parameters())
    )


def _translate_onnx(source: ConversionSource, program: ExportedProgram, path: Path) -> Path:
    torch.onnx.export(
        program,
        f=path,
        input_names=source.input_names,
        output_names=source.output_names,
        external_data=False,
        verbose=False,
    )
    return path
