"""model.onnx and model.pt2: the trained module in f32, for runtimes other than OpenVINO."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import torch
from torch.export import ExportedProgram

from prunery.models.network import tensors_in
from prunery.models.pt2.embedded import Embedded, save_program
from prunery.spec.report import Notice
from prunery.spec.settings import Precision
from prunery.trainer.candidate import Candidate
from prunery.trainer.export.routes import NoRoute, first_that_works
from prunery.trainer.export.runtime import Compiled
from prunery.trainer.export.seclusion import secluded
from prunery.trainer.export.specimen import Mismatch, Specimen
from prunery.trainer.feed import Feed
from prunery.trainer.tasks.base import Predictor

ONNX_OPSET = 18
Judge = Callable[[Predictor], bool]


def write_portable(
    candidate: Candidate, calibration: Feed, folder: Path, meets_budget: Judge, threads: int
) -> tuple[dict[str, Precision], list[Notice]]:
    """The files that were written and check out, and a notice for each that is left out."""
    written: dict[str, Precision] = {}
    notices = []
    folder.mkdir(parents=True, exist_ok=True)
    onnx, pt2 = folder / "model.onnx", folder / "model.pt2"
    with secluded():
        specimen = Specimen.of(candidate, calibration)
        program = cache(specimen.program)

        def check(model: Predictor) -> None:
            specimen.check(model)
            try:
                holds = meets_budget(model)
            except (RuntimeError, AssertionError) as error:
                raise Mismatch(f"it fails on a validation sample: {error}") from error
            if not holds:
                raise Mismatch("it misses the budget on the validation split")

        routes: dict[Path, dict[str, Callable[[], None]]] = {
            onnx: {
                "tracing": lambda: check(Compiled(_trace_onnx(specimen, onnx), threads)),
                "torch.export": lambda: check(
                    Compiled(_translate_onnx(specimen, program(), onnx), threads)
                ),
            },
            pt2: {"torch.export": lambda: check(_save_pt2(specimen, program(), pt2))},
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


@torch.no_grad()
def _trace_onnx(specimen: Specimen, path: Path) -> Path:
    free_axes = {
        spec.name: {
            axis: f"{spec.name}_{axis}" if axis else "batch"
            for axis, size in enumerate(spec.shape)
            if size is None
        }
        for spec in specimen.preprocessing.inputs
    }
    torch.onnx.export(
        specimen.network,
        tuple(tensor.clone() for tensor in specimen.example),
        path,
        input_names=specimen.input_names,
        output_names=specimen.output_names,
        dynamic_axes=free_axes | {name: {0: "batch"} for name in specimen.output_names},
        opset_version=ONNX_OPSET,
        dynamo=False,
    )
    return path


def _translate_onnx(specimen: Specimen, program: ExportedProgram, path: Path) -> Path:
    torch.onnx.export(
        program,
        f=path,
        input_names=specimen.input_names,
        output_names=specimen.output_names,
        external_data=False,
        verbose=False,
    )
    return path


def _save_pt2(specimen: Specimen, program: ExportedProgram, path: Path) -> Predictor:
    save_program(program, path, Embedded.of(specimen.preprocessing))
    # Never for an upload, but this file is our own, and this is how its user will load it.
    module = torch.export.load(path).module()
    return torch.no_grad()(lambda *inputs: tensors_in(module(*(x.cpu() for x in inputs))))
