"""A copy of a candidate for converters to trace, and the answers that their files must give."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor
from torch.export import ExportedProgram

from prunery.core.candidate import Candidate, cpu_copy
from prunery.core.feed import Feed, Tensors, pick_rows
from prunery.models.network import Network, are_alike
from prunery.models.refusals import MODEL_FAULTS
from prunery.models.tracing import export_program
from prunery.runtimes.constants import CONVERSION_TOLERANCE, PROBED_SAMPLES
from prunery.spec.preprocessing import InputSpec, Preprocessing


class Mismatch(Exception):
    """A converted model does not compute what its module does."""


@dataclass(frozen=True)
class ConversionSource:
    network: Network
    """On the CPU, in eval mode and in the default memory layout."""
    preprocessing: Preprocessing
    example: Tensors
    """A batch of two, to trace with."""
    probes: list[tuple[Tensors, Tensors]]
    """Inputs of other sizes than the example's, each with the module's outputs."""

    @classmethod
    @torch.no_grad()
    def of(cls, candidate: Candidate, calibration: Feed) -> Self:
        network = cpu_copy(candidate.network)
        specs = candidate.preprocessing.inputs
        batch = next(
            calibration.sample(candidate.preprocessing, PROBED_SAMPLES, PROBED_SAMPLES)
        ).inputs
        # Padded batches are sorted by length, so the two ends hold one sample with padding.
        example, single, several = (
            pick_rows(batch, rows) for rows in ([0, -1], [1], [2, 3, 4, 5, 6])
        )
        probes = [(inputs, network(*_cloned(inputs))) for inputs in (single, several)]
        if candidate.preprocessing.sizes_vary:
            shorter = tuple(map(_halved, several, specs))
            # If the module itself does not take this size, its files need not.
            with suppress(*MODEL_FAULTS):
                probes.append((shorter, network(*_cloned(shorter))))
        return cls(network, candidate.preprocessing, example, probes)

    @property
    def input_names(self) -> list[str]:
        return [spec.name for spec in self.preprocessing.inputs]

    @property
    def output_names(self) -> list[str]:
        return [spec.name for spec in self.preprocessing.outputs]

    @torch.no_grad()
    def probed_with(self, batches: Iterable[Tensors]) -> Self:
        more = [(inputs, self.network(*_cloned(inputs))) for inputs in batches]
        return replace(self, probes=[*self.probes, *more])

    def program(self) -> ExportedProgram:
        inputs = self.preprocessing.inputs
        return export_program(self.network, self.example, inputs, self.output_names)

    def check(self, model: Callable[..., Tensors], tolerance: float = CONVERSION_TOLERANCE) -> None:
        """Raises `Mismatch` unless `model` answers every probe as the module does."""
        for inputs, expected in self.probes:
            outputs = model(*_cloned(inputs))
            where = f"for inputs of shape {[list(tensor.shape) for tensor in inputs]}"
            if [tensor.shape for tensor in outputs] != [tensor.shape for tensor in expected]:
                raise Mismatch(f"its outputs have other shapes than the module's {where}")
            for name, got, want in zip(self.output_names, outputs, expected, strict=True):
                if not are_alike(got, want, tolerance, 1e-6):
                    raise Mismatch(f"its output '{name}' differs from the module's {where}")


def _halved(tensor: Tensor, spec: InputSpec) -> Tensor:
    for axis, size in enumerate(spec.shape):
        if axis > 0 and size is None:
            tensor = tensor.narrow(axis, 0, (tensor.shape[axis] + 1) // 2)
    return tensor.contiguous()


def _cloned(inputs: Tensors) -> Tensors:
    """A model may change its inputs in place."""
    return tuple(tensor.clone() for tensor in inputs)
