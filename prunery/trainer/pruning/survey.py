"""Measure, in one forward pass, what a model's layers read and produce before it is cut."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from prunery.models.network import Network
from prunery.trainer.pruning.calls import Call, LayerCall, Watcher
from prunery.trainer.pruning.channels import ChannelMap, Slot, Units, positions

K = dict(
    FINE=0,
    FLOOR=0.25,
    ROWS_PER=8,
    LEAST=2048,
    WORK=2e9,
    SHR=1.0,
    SHR0=1e-3,
    RIDGE=0.2,
    RIDGE0=1e-3,
    SIG="mse",
    COH=1,
    FOLD=1,
    ALL=0,
    BN="re",
    T=2.0,
    FIT=1,
    SENS=4,
    BUDGET=3e9,
    MAXN=2048,
)


@dataclass
class Reading:
    """One group's channels as one layer reads them."""

    weight: Slot
    group: int
    columns: Tensor
    """Where each unit lies along the layer's input: (units, positions of each)."""
    scatter: Tensor
    """The units' covariance times `rows`. Every position of every sample is a row."""
    rows: int = 0

    def centred(self, data: Tensor) -> Tensor:
        """From (..., the layer's input channels) to (..., positions, units), less the mean."""
        values = data.index_select(-1, self.columns.T.flatten()).float()
        values -= values.flatten(end_dim=-2).mean(0) if values.ndim > 1 else 0
        return values.unflatten(-1, self.columns.T.shape)


@dataclass(frozen=True)
class Target:
    """What a layer produced at some of its positions."""

    shape: torch.Size
    """The shape of the result without its channels."""
    rows: tuple[Tensor, ...]
    values: Tensor


class Survey(Watcher):
    def __init__(self, network: Network, channels: ChannelMap, inputs: tuple[Tensor, ...]) -> None:
        super().__init__(network.body)
        self.channels = channels
        self.readings: dict[Slot, list[Reading]] = {}
        self.targets: dict[str, Target] = {}
        self.norms: dict[str, tuple[Tensor, Tensor]] = {}
        """The variance and mean that each batch norm received, by its running mean's name."""
        self.calls: Counter[str] = Counter()
        self._group_numbers = channels.group_numbers()
        with self:
            network(*(tensor.clone() for tensor in inputs))

    def on_layer(self, layer: LayerCall) -> Any:
        result, slot = layer.call.run(), Slot(layer.name, layer.input_dim)
        self.calls[layer.name] += 1
        if slot not in self.readings:
            self.readings[slot] = self._blank_readings(layer)
        for reading in self.readings[slot]:
            data = layer.data.movedim(layer.axis, -1)
            units, positions = reading.columns.shape
            rows = self._some_rows(data, max(rows_for(units) * 2 // positions, 256))
            values = reading.centred(data[rows]).flatten(end_dim=-2)
            reading.scatter.addmm_(values.T, values)
            reading.rows += len(values)
        if self.readings[slot]:
            produced = result.movedim(layer.axis, -1)
            rows = self._some_rows(produced, rows_for(layer.weight.numel() // produced.shape[-1]))
            self.targets[layer.name] = Target(produced.shape[:-1], rows, produced[rows].float())
        return result

    def on_call(self, call: Call) -> Any:
        if call.name == "batch_norm" and (name := self.names.get(id(call.arg(1, "running_mean")))):
            self.calls[name] += 1
            self.norms[name] = moments(call.arg(0, "input"))
        return call.run()

    def _blank_readings(self, layer: LayerCall) -> list[Reading]:
        slot, device = Slot(layer.name, layer.input_dim), layer.data.device
        depthwise = 1 < layer.groups == layer.data.shape[layer.axis]
        if depthwise or slot not in self.channels.slots:
            return []
        axis: Units = self.channels.slots[slot]
        axis = np.tile(axis, layer.data.shape[layer.axis] // len(axis))
        readings = []
        for at in np.setdiff1d(self._group_numbers[axis], [-1]).tolist():
            columns = torch.from_numpy(positions(axis, self.channels.groups[at].units)).to(device)
            scatter = torch.zeros(len(columns), len(columns), device=device)
            readings.append(Reading(slot, at, columns, scatter))
        return readings

    def _some_rows(self, data: Tensor, most: int) -> tuple[Tensor, ...]:
        """Indices of at most so many random vectors along the last axis."""
        count = data.shape[:-1].numel()
        chosen = np.arange(count)
        if count > most:
            chosen = np.sort(np.random.default_rng(0).choice(count, most, replace=False))
        rows = np.unravel_index(chosen, data.shape[:-1]) if data.ndim > 1 else ()
        return tuple(torch.from_numpy(row).to(data.device) for row in rows) or (None,)


def rows_for(unknowns: int) -> int:
    """How many rows are worth the work, for a least-squares problem of this size."""
    return int(max(K["LEAST"], min(K["ROWS_PER"] * unknowns, K["WORK"] / unknowns**2)))


def moments(data: Tensor) -> tuple[Tensor, Tensor]:
    """The variance and the mean of each channel along the second axis."""
    mean, variance = torch.batch_norm_update_stats(data.float(), None, None, 0.0)
    return variance, mean
