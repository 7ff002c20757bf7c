"""Which channels of a model go together, and what each costs.

A *unit* is the least that can be removed: one channel wherever it appears, one attention head,
or the same offset in every group of a grouped convolution. Units are numbered, and every axis
that may shrink is described by the unit at each of its positions. A set of units is a boolean
array over those numbers.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

import numpy as np

from prunery.costs.base import Operation

Units = np.ndarray


class Slot(NamedTuple):
    """One dimension of a parameter or buffer."""

    tensor: str
    dim: int


class Size(NamedTuple):
    """An integer attribute of a module, or one entry of a tuple of them."""

    attribute: str
    entry: int | None = None


@dataclass(frozen=True)
class Layer:
    """One call of a convolution or linear layer."""

    weight: str
    inputs: Units
    outputs: Units
    mixes: bool
    """False for a depthwise convolution, whose outputs go with its inputs."""


@dataclass(frozen=True)
class Group:
    """Units that appear in all the same places, so that only their number affects the cost."""

    units: Units
    channels_per_unit: int
    kind: Literal["channels", "heads", "hidden"]


@dataclass(frozen=True)
class TracedOperation:
    operation: Operation
    axes: tuple[Units, ...]
    """Its inputs and outputs or, where those are the same channels, its outputs alone."""
    weight: str
    """Of its layer or, if it has none, of the layer before it."""


@dataclass(frozen=True)
class ChannelMap:
    count: int
    """The number of units."""
    slots: dict[Slot, Units]
    sizes: list[tuple[Size, Units]]
    """Attributes that are proportional to an axis's length, such as `out_features`."""
    layers: list[Layer]
    statistics: list[tuple[int, Units] | None]
    """For each call that might pool over channels, in order: the axis, if it does."""
    operations: list[TracedOperation]
    groups: list[Group]
    """Those that may be cut."""
    reasons: dict[int, str]
    """Why each of the other units must stay."""
    trains: bool
    """Whether the model runs in training mode on its inputs alone."""
    numbered: Units
    """Those that stay only because the code counts them. The others pay their share of a cut."""
    literal: bool = False
    """Whether slices were taken to have their bounds written in the code."""

    @property
    def widths(self) -> np.ndarray:
        """Of the groups, in units."""
        return np.array([len(group.units) for group in self.groups], int)

    def narrowed(self, keep: np.ndarray) -> Self:
        """The map of the model that has only these units. Operations stay as they were."""

        def left(units: Units) -> Units:
            return units[keep[units]]

        return replace(
            self,
            slots={slot: left(units) for slot, units in self.slots.items()},
            sizes=[(size, left(units)) for size, units in self.sizes],
            layers=[
                replace(layer, inputs=left(layer.inputs), outputs=left(layer.outputs))
                for layer in self.layers
            ],
            statistics=[entry and (entry[0], left(entry[1])) for entry in self.statistics],
            groups=[replace(group, units=left(group.units)) for group in self.groups],
        )

    def leaving_whole(self, reasons: dict[int, str]) -> Self:
        """The map in which the groups at these positions may not be cut."""
        added = {int(unit): why for at, why in reasons.items() for unit in self.groups[at].units}
        groups = [group for at, group in enumerate(self.groups) if at not in reasons]
        return replace(self, groups=groups, reasons=self.reasons | added)

    def without(self, removed: Iterable[Units]) -> np.ndarray:
        keep = np.ones(self.count, bool)
        for units in removed:
            keep[units] = False
        return keep

    def group_numbers(self) -> np.ndarray:
        """Each unit's position in `groups`, or -1."""
        numbers = np.full(self.count, -1)
        for at, group in enumerate(self.groups):
            numbers[group.units] = at
        return numbers


def positions(axis: Units, units: Units) -> np.ndarray:
    """Where a group's sorted `units` lie along an axis: one row for each unit."""
    found = np.flatnonzero(np.isin(axis, units))
    return found[np.argsort(axis[found], kind="stable")].reshape(len(units), -1)
