"""model.onnx and model.pt2: the trained module in f32, for runtimes other than OpenVINO."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import torch
from torch.export import ExportedProgram

from prunery.core.candidate import Candidate
from prunery.core.evaluation import Predictor
from prunery.core.feed import Feed
from prunery.core.isolation import silenced
from prunery.inference.running import CompiledModel
from prunery.models.network import Network, tensors_in
from prunery.models.pt2.embedded import Embedded, save_program
from prunery.runtimes.base import on_tensors
from prunery.runtimes.constants import ONNX_OPSET
from prunery.runtimes.fallbacks import NoRoute, first_that_works
from prunery.runtimes.source import ConversionSource, Mismatch
from prunery.spec.report import Notice
from prunery.spec.settings import Precision

Judge = Callable[[Predictor], bool]


def write_portable(
    candidate: Candidate, calibration: Feed, folder: Path, meets_budget: Judge, threads: int
) -> tuple[dict[str, Precision], list[Notice]]:
    """The files that were written and check out, and a notice for each that is left out."""
    written: dict[str, Precision] = {}
    notices = []
    folder.mkdir(parents=True, exist_ok=True)
    onnx, pt2 = folder / "model.onnx", folder / "model.pt2"
    with silenced():
        source = ConversionSource.of(candidate, calibration)
        program = cache(source.program)

        def check(model: Predictor) -> None:
            source.check(model)
            try:
                holds = meets_budget(model)
            except (RuntimeError, AssertionError) as error:
                raise Mismatch(f"it fails on a validation sample: {error}") from error
            if not holds:
                raise Mismatch("it misses the budget on the validation split")

        def check_onnx(path: Path) -> None:
            check(on_tensors(CompiledModel(path, threads)))

        routes: dict[Path, dict[str, Callable[[], None]]] = {
            onnx: {
                "tracing": lambda: check_onnx(_trace_onnx(source, onnx)),
                "torch.export": lambda: check_onnx(_translate_onnx(source, program(), onnx)),
            },
            pt2: {"torch.export": lambda: check(_save_pt2(source, program(), pt2))},
        }
        for path, ways in routes.items():
            try:
                first_that_works(ways)
                written[path.name] = "f32"
            except NoRoute as failure:
                path.unlink(missing_ok=True)
                message = f"{path.name} is left out; the OpenVINO model is not affected. {failure}"
                notices.append(Notice(code="file_left_out", message=message))
    return written, notices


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


def _save_pt2(source: ConversionSource, program: ExportedProgram, path: Path) -> Predictor:
    save_program(program, path, Embedded.of(source.preprocessing))
    # Never for an upload, but this file is our own, and this is how its user will load it.
    module = torch.export.load(path).module()
    return torch.no_grad()(lambda *inputs: tensors_in(module(*(x.cpu() for x in inputs))))
