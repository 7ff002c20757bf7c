"""model.onnx and model.pt2: the trained module in f32, for runtimes other than the job's."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import torch
from torch.export import ExportedProgram

from prunery.core.candidate import Candidate
from prunery.core.evaluation import Predictor
from prunery.core.feed import Feed, Tensors
from prunery.core.isolation import silenced
from prunery.inference.running import CompiledModel
from prunery.models.network import tensors_in
from prunery.models.pt2.embedded import Embedded, save_program
from prunery.runtimes.base import on_tensors
from prunery.runtimes.fallbacks import NoRoute, first_that_works
from prunery.runtimes.source import ConversionSource, Mismatch
from prunery.runtimes.to_onnx import onnx_routes
from prunery.spec.delivered import CONTINUED_FILE
from prunery.spec.report import Notice
from prunery.spec.seams import Precision

Judge = Callable[[Predictor], bool]


def write_portable(
    candidate: Candidate,
    calibration: Feed,
    folder: Path,
    meets_budget: Judge,
    threads: int,
    probes: Sequence[Tensors] = (),
) -> tuple[dict[str, Precision], list[Notice]]:
    """The files that were written and check out, and a notice for each that is left out."""
    written: dict[str, Precision] = {}
    notices = []
    folder.mkdir(parents=True, exist_ok=True)
    onnx, pt2 = folder / "model.onnx", folder / CONTINUED_FILE
    with silenced():
        source = ConversionSource.of(candidate, calibration).probed_with(probes)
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
            onnx: onnx_routes(source, program, onnx, check_onnx),
            pt2: {"torch.export": lambda: check(_save_pt2(source, program(), pt2))},
        }
        for path, ways in routes.items():
            if path.is_file():
                continue  # It is the runtime's own file.
            try:
                first_that_works(ways)
                written[path.name] = "f32"
            except NoRoute as failure:
                path.unlink(missing_ok=True)
                message = f"{path.name} is left out; the other files are not affected. {failure}"
                notices.append(Notice(code="file_left_out", message=message))
    return written, notices


def _save_pt2(source: ConversionSource, program: ExportedProgram, path: Path) -> Predictor:
    save_program(program, path, Embedded.of(source.preprocessing))
    # Never for an upload, but this file is our own, and this is how its user will load it.
    module = torch.export.load(path).module()
    return torch.no_grad()(lambda *inputs: tensors_in(module(*(x.cpu() for x in inputs))))
