"""Measure how much the model's outputs would change without each unit.

A unit's harm is the part of it that the other units cannot predict, times how strongly the
outputs respond to it. That is in the same terms for every layer, and needs no labels.
"""

import re
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from prunery.compressors.channels.calls import LayerCall, Watcher
from prunery.compressors.channels.channel_map import Slot
from prunery.compressors.channels.survey import Reading, Survey
from prunery.compressors.constants import LEAST_SHRINKAGE, PRIOR_SAMPLES, SHRINKAGE
from prunery.core.isolation import without_cudnn
from prunery.models.network import Network

NO_GRADIENT = re.compile(r"requires? grad|in-?place|derivative|differentia|backward", re.I)


class Saliency:
    """One group's units, for one layer that reads them."""

    def __init__(self, reading: Reading) -> None:
        """Takes over the memory of the reading's scatter, which is large for a wide layer."""
        self.reading, rows = reading, reading.rows
        matrix = reading.scatter.nan_to_num_(0, 0, 0).div_(rows)
        self.deviation = (matrix.diagonal() + 1e-3 * matrix.diagonal().mean() + 1e-30).sqrt()
        matrix.div_(self.deviation).div_(self.deviation[:, None])
        matrix.fill_diagonal_(1 + LEAST_SHRINKAGE + SHRINKAGE * len(matrix) / rows)
        factor, failed = torch.linalg.cholesky_ex(matrix)
        inverse = torch.eye(len(matrix)) if failed else torch.cholesky_inverse(factor)
        self.precision = matrix.copy_(inverse)
        """The inverse of the units' correlations: 1 / diagonal is the share no others predict."""
        self.stakes = torch.zeros_like(self.deviation)
        """For each unit, the squared change in the outputs if that share were all of it."""
        self._separate = torch.zeros_like(self.deviation)

    def observe(self, data: Tensor, gradient: Tensor, samples: int) -> None:
        """Add a batch of the layer's input and its gradient, each with its channels last."""
        shape = (samples if len(data) == samples else 1, -1, len(self.stakes))
        gradient = self.reading.of(gradient).reshape(shape)
        separate = gradient.square().sum((0, 1)) * self.deviation**2
        self._separate += separate
        if len(gradient) == 1 or gradient.shape[1] == 1:
            self.stakes += separate
            return
        # Errors at a sample's many positions add up or cancel, so they are summed before squaring.
        values = self.reading.of(data)
        values = ((values - values.mean(0)) / self.deviation).reshape(shape)
        effects = (gradient * (values @ self.precision)).sum(1)
        self.stakes += effects.square().sum(0) * self.deviation**2 / self.precision.diagonal()

    def settle(self, samples: int) -> None:
        """Average what was observed. Few samples lean on the steadier sum over positions."""
        steady = self._separate * self.stakes.sum() / self._separate.sum() / samples
        blend = (self.stakes + PRIOR_SAMPLES * steady) / (samples + PRIOR_SAMPLES)
        self.stakes = blend.nan_to_num(0, 0, 0)
        if not self.stakes.any():
            # No gradient arrives, as behind `no_grad`. Assume that all of it reaches the outputs.
            self.stakes = self.deviation**2 / self.deviation.square().sum()

    def handed_over(self, removed: Tensor, weights: Tensor) -> Tensor:
        """The `removed` units' weights, a row each, shared out to the units that predict them."""
        rows = self.precision[removed]
        weights = weights.float() * self.deviation[removed, None]
        shares = rows.T @ torch.linalg.solve(rows[:, removed], weights)
        return -shares / self.deviation[:, None]


def measure_saliency(
    network: Network, survey: Survey, batches: Sequence[tuple[Tensor, ...]]
) -> list[Saliency]:
    readers = {slot: list(map(Saliency, each)) for slot, each in survey.readings.items()}
    for inputs in batches:
        _Taps(network, readers).observe(inputs)
    saliencies = [saliency for each in readers.values() for saliency in each]
    for saliency in saliencies:
        saliency.settle(sum(len(inputs[0]) for inputs in batches))
    return saliencies


class _Taps(Watcher):
    """Takes the gradient of the outputs, along a random direction, at each layer's input."""

    def __init__(self, network: Network, readers: dict[Slot, list[Saliency]]) -> None:
        super().__init__(network.body)
        self._network, self._readers = network, readers
        self._taps: list[tuple[list[Saliency], int, Tensor]] = []

    def on_layer(self, layer: LayerCall) -> Any:
        readers, data = self._readers.get(Slot(layer.name, layer.input_dim)), layer.data
        if not readers or not data.numel() or not torch.is_grad_enabled():
            return layer.call.run()
        # A view of its own has the gradient through this layer alone.
        data = data.view_as(data) if data.requires_grad else data.detach().requires_grad_()
        self._taps.append((readers, layer.axis, data))
        return layer.run(data)

    def observe(self, inputs: tuple[Tensor, ...]) -> None:
        # cuDNN has no backward pass for a recurrent layer in eval mode.
        with torch.enable_grad(), without_cudnn():
            try:
                with self:
                    outputs = self._network(*(tensor.clone() for tensor in inputs))
                along = [_projected(out) for out in outputs if out.requires_grad and out.numel()]
                if not (along and (taps := [data for _, _, data in self._taps])):
                    return
                gradients = torch.autograd.grad(torch.stack(along).sum(), taps, allow_unused=True)
            except RuntimeError as error:
                # A model that cannot be differentiated can still be cut without training.
                if NO_GRADIENT.search(str(error)):
                    return
                raise
        for (readers, axis, data), gradient in zip(self._taps, gradients, strict=True):
            for saliency in readers if gradient is not None else ():
                saliency.observe(data.movedim(axis, -1), gradient.movedim(axis, -1), len(inputs[0]))


def _projected(output: Tensor) -> Tensor:
    """Scaled so that every output counts alike, whatever its size and units."""
    output = torch.atleast_1d(output).float().nan_to_num(0, 0, 0)
    spread = output.detach().std(correction=0).clamp(min=1e-12) * output[0].numel() ** 0.5
    return (output * (torch.randint_like(output, 2) * 2 - 1)).sum() / spread
