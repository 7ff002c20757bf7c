"""Rank each group's units by how much the model's outputs would change without them.

A unit's harm is the part of it that the other units cannot predict, times how strongly the
outputs respond to it. That is in the same terms for every layer, and needs no labels.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from prunery.models.network import Network
from prunery.trainer.pruning.calls import LayerCall, Watcher
from prunery.trainer.pruning.channels import Slot
from prunery.trainer.pruning.survey import K, Reading, Survey


@dataclass
class Redundancy:
    """How well a reading's units predict each other."""

    reading: Reading
    deviation: Tensor
    precision: Tensor
    """The inverse of their correlation matrix, shrunk as far as the few rows call for."""
    stakes: Tensor
    """For each unit, the squared change in the outputs if it were all error."""

    @classmethod
    def of(cls, reading: Reading) -> "Redundancy":
        scatter = reading.scatter.nan_to_num(0, 0, 0)
        variance = scatter.diagonal() / max(reading.rows, 1)
        deviation = (variance + 1e-3 * variance.mean() + 1e-30).sqrt()
        correlation = scatter / max(reading.rows, 1) / deviation / deviation[:, None]
        correlation.diagonal().fill_(
            1 + K["SHR0"] + K["SHR"] * 0.1 * len(variance) / max(reading.rows, 1)
        )
        precision = torch.cholesky_inverse(torch.linalg.cholesky(correlation))
        return cls(reading, deviation, precision, torch.zeros_like(deviation))

    def predictors(self, removed: Tensor) -> Tensor:
        """The coefficients of all units in the prediction of each removed one from those kept."""
        rows = self.precision[removed]
        coefficients = -torch.linalg.solve(rows[:, removed], rows)
        return coefficients * self.deviation[removed, None] / self.deviation


def measure_redundancy(
    network: Network, survey: Survey, batches: Sequence[tuple[Tensor, ...]], bench=None
) -> list[Redundancy]:
    found = {slot: list(map(Redundancy.of, each)) for slot, each in survey.readings.items()}
    generator, samples = torch.Generator().manual_seed(0), 0
    for inputs in batches:
        samples += len(inputs[0])
        for slot, axis, data, gradient in _Gradients(network, found).measure(inputs, generator):
            for redundancy in found[slot]:
                redundancy.stakes += _stakes(redundancy, data, gradient, axis, len(inputs[0]))
    everything = [redundancy for each in found.values() for redundancy in each]
    for redundancy in everything:
        redundancy.stakes = redundancy.stakes.nan_to_num(0, 0, 0) / samples
        if not redundancy.stakes.any():
            # No gradient arrives, as behind `no_grad`. Assume that all of it reaches the outputs.
            redundancy.stakes = redundancy.deviation**2 / (redundancy.deviation**2).sum()
    return everything


def _stakes(
    redundancy: Redundancy, data: Tensor, gradient: Tensor, axis: int, samples: int
) -> Tensor:
    reading = redundancy.reading
    gradient = gradient.movedim(axis, -1).index_select(-1, reading.columns.T.flatten()).float()
    units = len(reading.columns)
    samples = samples if gradient.shape[0] == samples and gradient.ndim > 1 else 1
    gradient = gradient.reshape(samples, -1, units)
    independent = gradient.square().sum((0, 1)) * redundancy.deviation**2
    if K["COH"] == 0 or gradient.shape[1] == 1:
        return independent
    values = reading.centred(data.movedim(axis, -1)).reshape(samples, -1, units)
    if K["COH"] in (1, 3):
        scale = redundancy.precision.diagonal().sqrt()
        values = values @ (
            redundancy.precision / redundancy.deviation[:, None] / scale * redundancy.deviation
        )
    coherent = (gradient * values).sum(1).square().sum(0)
    if K["COH"] == 3:
        return independent * coherent.sum() / independent.sum()
    return coherent


class _Gradients(Watcher):
    """The gradient, at each layer's input, of the outputs along a random direction."""

    def __init__(self, network: Network, wanted: dict[Slot, list[Redundancy]]) -> None:
        super().__init__(network.body)
        self._network, self._wanted = network, wanted
        self._taps: list[tuple[Slot, int, Tensor]] = []

    def on_layer(self, layer: LayerCall) -> Any:
        slot, data = Slot(layer.name, layer.input_dim), layer.data
        if not self._wanted.get(slot) or not torch.is_grad_enabled():
            return layer.call.run()
        data = data.view_as(data) if data.requires_grad else data.detach().requires_grad_()
        self._taps.append((slot, layer.axis, data))
        return layer.run(data)

    def measure(
        self, inputs: tuple[Tensor, ...], generator: torch.Generator
    ) -> list[tuple[Slot, int, Tensor, Tensor]]:
        with torch.enable_grad():
            with self:
                outputs = self._network(*(tensor.clone() for tensor in inputs))
            outputs = [output for output in outputs if output.requires_grad and output.numel()]
            if not outputs or not self._taps:
                return []
            directions = [_direction(output.detach(), generator) for output in outputs]
            taps = [data for _, _, data in self._taps]
            try:
                gradients = torch.autograd.grad(outputs, taps, directions, allow_unused=True)
            except RuntimeError:
                # A model that cannot be differentiated can still be cut without training.
                return []
        return [
            (slot, axis, data.detach(), gradient)
            for (slot, axis, data), gradient in zip(self._taps, gradients, strict=True)
            if gradient is not None
        ]


def _direction(output: Tensor, generator: torch.Generator) -> Tensor:
    signs = (torch.randint(2, output.shape, generator=generator) * 2 - 1).to(output)
    if K["SIG"] == "fisher":
        p = (output / K["T"]).softmax(-1)
        v = p.sqrt() * signs
        return v - p * v.sum(-1, keepdim=True)
    spread = output.std(correction=0).clamp(min=1e-12)
    return signs / (spread * (output.numel() / len(torch.atleast_1d(output))) ** 0.5)


class Ranking:
    """One group's units, least harmful first, worked out only as far as they are asked for.

    Each removal makes its likes less redundant and hands them its stakes, so of two duplicates
    only one is cheap. The updates are kept as the columns of a Cholesky factor.
    """

    def __init__(self, redundancies: Sequence[Redundancy]) -> None:
        self._precisions = [each.precision.cpu().numpy() for each in redundancies]
        self._stakes = np.stack([each.stakes.cpu().numpy() for each in redundancies])
        self._diagonal = np.stack([precision.diagonal() for precision in self._precisions])
        self._factor = np.empty((*self._stakes.shape, self._stakes.shape[1]), np.float32)
        self._order: list[int] = []
        self._harms = [0.0]

    def harm(self, count: int) -> float:
        while len(self._order) < count:
            self._remove_next()
        return self._harms[count]

    def first(self, count: int) -> list[int]:
        self.harm(count)
        return self._order[:count]

    def _remove_next(self) -> None:
        harms = (self._stakes / np.maximum(self._diagonal, 1e-6)).sum(0)
        harms[self._order] = np.inf
        unit, done = int(harms.argmin()), self._factor[:, : len(self._order)]
        column = np.stack([precision[unit] for precision in self._precisions])
        column -= (done[:, None, :, unit] @ done)[:, 0]
        pivot = np.maximum(column[:, unit, None], 1e-6)
        self._stakes += (column / pivot) ** 2 * self._stakes[:, unit, None]
        self._diagonal -= column**2 / pivot
        self._factor[:, len(self._order)] = column / np.sqrt(pivot)
        self._order.append(unit)
        self._harms.append(self._harms[-1] + float(harms[unit]))
