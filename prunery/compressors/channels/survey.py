"""Measure, in one forward pass, what a model's layers read and produce before it is cut."""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from prunery.compressors.channels.calls import Call, LayerCall, Watcher
from prunery.compressors.channels.channel_map import ChannelMap, Slot, positions
from prunery.compressors.constants import (
    FEWEST_FITTED_ROWS,
    LEAST_ROWS_PER_UNKNOWN,
    MOST_GRAM_MACS,
    ROWS_PER_UNKNOWN,
)
from prunery.core.feed import Tensors
from prunery.models.network import Network, tensors_in

Rows = tuple[Tensor, ...]
"""Indices of some of the vectors along a tensor's last axis."""


@dataclass
class Reading:
    """One group's channels as one layer reads them."""

    weight: Slot
    group: int
    columns: Tensor
    """Where each unit lies along the layer's input: (positions of each, units)."""
    scatter: Tensor
    """The units' covariance times `rows`. Every position of every sample is a row."""
    rows: int = 0

    def of(self, data: Tensor) -> Tensor:
        """From (..., the layer's input channels) to (vectors, positions, units), as a copy."""
        return data.reshape(-1, data.shape[-1])[:, self.columns].float()


@dataclass(frozen=True)
class LayerOutput:
    """What a layer produced at some of its positions."""

    shape: torch.Size
    """The shape of the result without its channels."""
    rows: Rows
    values: Tensor


class Survey(Watcher):
    def __init__(
        self,
        network: Network,
        channels: ChannelMap,
        inputs: Tensors,
        every_layer: bool = False,
        least_rows: int = LEAST_ROWS_PER_UNKNOWN,
    ) -> None:
        super().__init__(network.body)
        self.channels, self._every_layer = channels, every_layer
        self._rows_for = partial(_rows_for, least_rows)
        self.readings: dict[Slot, list[Reading]] = {}
        self.targets: dict[str, LayerOutput] = {}
        self.norms: dict[str, tuple[Tensor, Tensor]] = {}
        """The mean and variance that each batch norm received, by its running mean's name."""
        self.normalised: set[str] = set()
        """The layers whose result goes straight into a batch norm."""
        self.computed: set[str] = set()
        """The layers whose stored weight is not the one that they use."""
        self.calls: Counter[str] = Counter()
        self._latest: tuple[str, Tensor | None] = "", None
        self._group_numbers = channels.group_numbers()
        with self:
            network(*(tensor.clone() for tensor in inputs))
        self._latest = "", None

    def on_layer(self, layer: LayerCall) -> Any:
        result, slot = layer.call.run(), Slot(layer.name, layer.input_dim)
        self.calls[layer.name] += 1
        output = tensors_in(result)[0]
        self._latest = layer.name, output
        if layer.sources and layer.kind != "recurrent":
            self.computed.add(layer.name)
        if output.ndim < 2 or not output.numel():
            return result
        if slot not in self.readings:
            self.readings[slot] = self._blank_readings(layer)
        data, produced = layer.data.movedim(layer.axis, -1), output.movedim(layer.axis, -1)
        for reading in self.readings[slot]:
            repeats, units = reading.columns.shape
            values = reading.of(
                data[_some_rows(data, max(2 * self._rows_for(units) // repeats, 256))]
            )
            values = (values - values.mean(0)).flatten(end_dim=1)
            reading.scatter.addmm_(values.T, values)
            reading.rows += len(values)
        mixes = slot in self.channels.slots and not layer.is_depthwise
        if (self.readings[slot] or (self._every_layer and mixes)) and not layer.sources:
            rows = _some_rows(produced, self._rows_for(layer.weight.numel() // produced.shape[-1]))
            self.targets[layer.name] = LayerOutput(
                produced.shape[:-1], rows, produced[rows].float()
            )
        return result

    def on_call(self, call: Call) -> Any:
        if call.name == "batch_norm" and (name := self.names.get(id(call.arg(1, "running_mean")))):
            self.calls[name] += 1
            self.norms[name] = moments(call.arg(0, "input"))
            if call.arg(0, "input") is self._latest[1]:
                self.normalised.add(self._latest[0])
        return call.run()

    def _blank_readings(self, layer: LayerCall) -> list[Reading]:
        slot, width = Slot(layer.name, layer.input_dim), layer.data.shape[layer.axis]
        if layer.is_depthwise or slot not in self.channels.slots:
            return []
        axis = np.tile(self.channels.slots[slot], width // len(self.channels.slots[slot]))
        readings = []
        for at in np.setdiff1d(self._group_numbers[axis], [-1]).tolist():
            units, device = self.channels.groups[at].units, layer.data.device
            columns = torch.tensor(positions(axis, units).T, device=device)
            scatter = torch.zeros(len(units), len(units), dtype=torch.float32, device=device)
            readings.append(Reading(slot, at, columns, scatter))
        return readings


def moments(data: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and the variance of each channel along the second axis."""
    return torch.batch_norm_update_stats(data.float(), None, None, 0.0)


def _rows_for(least_rows: int, unknowns: int) -> int:
    """How many rows are worth the work, in a least-squares problem of this size."""
    affordable = min(ROWS_PER_UNKNOWN * unknowns, int(MOST_GRAM_MACS / unknowns**2))
    return max(FEWEST_FITTED_ROWS, least_rows * unknowns, affordable)


def _some_rows(data: Tensor, most: int) -> Rows:
    count = data.shape[:-1].numel()
    chosen = np.sort(np.random.default_rng(0).choice(count, min(count, most), replace=False))
    rows = np.unravel_index(chosen, data.shape[:-1])
    return tuple(torch.tensor(row, device=data.device) for row in rows)
