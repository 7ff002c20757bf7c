"""Whether the user's class, once cut, computes what the delivered model does."""

import inspect
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from textwrap import shorten
from typing import Any

import torch
from torch import Tensor, nn

from prunery.inference.running import READS, CompiledModel
from prunery.models.copying import detached_copy
from prunery.models.made_up import made_up
from prunery.models.network import Network, are_alike, tensors_in
from prunery.models.pt2.reader import read_pt2
from prunery.models.refusals import MODEL_FAULTS
from prunery.reporting.stored_result import StoredResult
from prunery.runtimes.base import on_tensors
from prunery.runtimes.constants import CONVERSION_TOLERANCE
from prunery.spec.delivered import CONTINUED_FILE, REPORT
from prunery.spec.errors import InputError
from prunery.spec.preprocessing import InputSpec, Preprocessing
from prunery.spec.seams import MODEL_FILES

FREE_SIZES = (32, 224, 8)
"""For an axis of any size: the first of these that the uncut module takes."""


class NotEquivalent(Exception):
    """The message says how, and follows the module's name."""


class EquivalenceCheck:
    """Can tell nothing about a module that takes no made-up input even before it is cut."""

    def __init__(self, uncut: nn.Module, steps: Preprocessing, folder: Path) -> None:
        self._steps, self._device = steps, next(uncut.parameters(), torch.empty(0)).device
        probes = (_made_up(steps.inputs, size, self._device) for size in FREE_SIZES)
        self.inputs = next((each for each in probes if self._takes(uncut, each)), ())
        self._expected: tuple[Tensor, ...] = ()
        files = StoredResult(folder).report.files if (folder / REPORT).exists() else {}
        # Whatever the runtime, OpenVINO is installed, and ONNX is delivered where it can be.
        for name in (own[0] for own in MODEL_FILES.values() if Path(own[0]).suffix in READS):
            if self.inputs and files.get(name) == "f32" and (folder / name).exists():
                # Another runtime's file may hold an operator that OpenVINO lacks.
                with suppress(RuntimeError):
                    self._expected = on_tensors(CompiledModel(folder / name, 1))(*self.inputs)
                    return
        if self.inputs and CONTINUED_FILE in files:
            # Another runtime's only file may be in INT8. Not every graph can be read back.
            with suppress(InputError, *MODEL_FAULTS), torch.no_grad():
                delivered = Network(read_pt2(folder / CONTINUED_FILE).body)
                self._expected = delivered(*(each.cpu().clone() for each in self.inputs))

    @property
    def can_compare(self) -> bool:
        return bool(self._expected)

    def caller(self, module: nn.Module) -> Network:
        return _ByName(module, [spec.name for spec in self._steps.inputs])

    def require_of(self, cut: nn.Module) -> None:
        if not self.inputs:
            return
        try:
            answers = self._answers(cut, self.inputs)
        except MODEL_FAULTS as error:
            raise NotEquivalent(f"fails: {shorten(str(error), 200).rstrip('.')}") from error
        # The class may return more than was exported, but each delivered output is among that.
        for output, wanted in zip(self._steps.outputs, self._expected, strict=False):
            if not output.derived and not any(_alike(answer.cpu(), wanted) for answer in answers):
                raise NotEquivalent(f"gives another '{output.name}' than the delivered model")

    def _takes(self, module: nn.Module, inputs: tuple[Tensor, ...]) -> bool:
        try:
            return bool(self._answers(detached_copy(module), inputs))
        except MODEL_FAULTS:
            return False

    @torch.no_grad()
    def _answers(self, module: nn.Module, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        return tensors_in(self.caller(module.eval()).call_body(*map(Tensor.clone, inputs)))


class _ByName(Network):
    def __init__(self, body: nn.Module, names: list[str]) -> None:
        super().__init__(body)
        self._names = names

    def call_body(self, *inputs: Tensor) -> Any:
        if set(self._names) <= inspect.signature(self.body.forward).parameters.keys():
            return self.body(**dict(zip(self._names, inputs, strict=True)))
        return self.body(*inputs)


def _made_up(
    specs: Sequence[InputSpec], free_size: int, device: torch.device
) -> tuple[Tensor, ...]:
    shapes = (
        [size or (free_size if axis else 2) for axis, size in enumerate(spec.shape)]
        for spec in specs
    )
    return tuple(each.to(device) for each in made_up(specs, shapes))


def _alike(answer: Tensor, wanted: Tensor) -> bool:
    return are_alike(answer, wanted, 10 * CONVERSION_TOLERANCE, 1e-5)
