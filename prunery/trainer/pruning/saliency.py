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
class Saliency:
    """How well a reading's units predict each other."""

    reading: Reading
    deviation: Tensor
    precision: Tensor
    """The inverse of their correlation matrix, shrunk as far as the few rows call for."""
    stakes: Tensor
    """For each unit, the squared change in the outputs if it were all error."""

    @classmethod
    def of(cls, reading: Reading) -> "Saliency":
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


def measure_saliency(
    network: Network, survey: Survey, batches: Sequence[tuple[Tensor, ...]], specs
) -> list[Saliency]:
    found = {slot: list(map(Saliency.of, each)) for slot, each in survey.readings.items()}
    generator, samples = torch.Generator().manual_seed(0), 0
    for inputs in batches:
        samples += len(inputs[0])
        for slot, axis, data, gradient in _Gradients(network, found).measure(inputs, generator):
            for saliency in found[slot]:
                saliency.stakes += _stakes(saliency, data, gradient, axis, len(inputs[0]))
    everything = [saliency for each in found.values() for saliency in each]
    for saliency in everything:
        saliency.stakes = saliency.stakes.nan_to_num(0, 0, 0) / samples
        if not saliency.stakes.any():
            # No gradient arrives, as behind `no_grad`. Assume that all of it reaches the outputs.
            saliency.stakes = saliency.deviation**2 / (saliency.deviation**2).sum()
    return everything


def _stakes(saliency: Saliency, data: Tensor, gradient: Tensor, axis: int, samples: int) -> Tensor:
    reading = saliency.reading
    gradient = gradient.movedim(axis, -1).index_select(-1, reading.columns.T.flatten()).float()
    units = len(reading.columns)
    samples = samples if gradient.shape[0] == samples and gradient.ndim > 1 else 1
    gradient = gradient.reshape(samples, -1, units)
    independent = gradient.square().sum((0, 1)) * saliency.deviation**2
    if K["COH"] == 0 or gradient.shape[1] == 1:
        return independent
    values = reading.centred(data.movedim(axis, -1)).reshape(samples, -1, units)
    if K["COH"] in (1, 3):
        scale = saliency.precision.diagonal().sqrt()
        values = values @ (
            saliency.precision / saliency.deviation[:, None] / scale * saliency.deviation
        )
    coherent = (gradient * values).sum(1).square().sum(0)
    if K["COH"] == 3:
        return independent * coherent.sum() / independent.sum()
    return coherent


class _Gradients(Watcher):
    """The gradient, at each layer's input, of the outputs along a random direction."""

    def __init__(self, network: Network, wanted: dict[Slot, list[Saliency]]) -> None:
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
            along = sum((out * _direction(out.detach(), generator)).sum() for out in outputs)
            taps = [data for _, _, data in self._taps]
            try:
                gradients = torch.autograd.grad(along, taps, allow_unused=True)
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
