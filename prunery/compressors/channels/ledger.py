"""What a trace learns about channels, and the map that follows from it."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from prunery.compressors.channels.channel_map import (
    ChannelMap,
    Group,
    Layer,
    Size,
    Slot,
    TracedOperation,
)

Labels = np.ndarray
"""A number for each position along an axis. Labels that are tied make one unit."""

FIXED = 0
"""The label of a position that no layer made, such as a channel of the model's input."""


class Ledger:
    def __init__(self) -> None:
        self.layers: list[Layer] = []
        self.statistics: list[tuple[int, Labels] | None] = []
        self.operations: list[TracedOperation] = []
        self.heads: list[Labels] = []
        self.slots: dict[Slot, Labels] = {}
        self._sizes: dict[tuple[Size, int], Labels] = {}
        self._numbered: list[int] = []
        self._count = 1
        self._ties = [np.zeros((2, 1), int)]
        self._pins: list[tuple[Labels, str]] = []

    def fresh(self, length: int) -> Labels:
        self._count += length
        return np.arange(self._count - length, self._count)

    def tie(self, *labels: Labels) -> None:
        """These axes lose the same positions."""
        self._ties += [np.stack([labels[0], other]) for other in labels[1:]]

    def tie_parts(self, labels: Labels, parts: int) -> Labels:
        """Each of an axis's equal parts loses the same offsets. Returns the first part."""
        rows = labels.reshape(parts, -1)
        self.tie(labels, np.tile(rows[0], parts))
        return rows[0]

    def pin(self, labels: Labels, reason: str, *, by_number: bool = False) -> None:
        self._pins.append((labels, reason))
        self._numbered += labels.tolist() if by_number else []

    def attach(self, slot: Slot, labels: Labels) -> None:
        self.tie(self.slots.setdefault(slot, labels), labels)

    def follow(self, size: Size, labels: Labels) -> None:
        self.tie(self._sizes.setdefault((size, len(labels)), labels), labels)

    def channel_map(self, *, trains: bool, cuts_hidden: bool) -> ChannelMap:
        edges = np.concatenate(self._ties, axis=1)
        graph = coo_array((np.ones(edges.shape[1]), tuple(edges)), shape=(self._count,) * 2)
        count, unit = connected_components(graph, directed=False)
        heads = np.zeros(count, bool)
        for labels in self.heads:
            heads[unit[labels]] = True
        channels = ChannelMap(
            count=count,
            slots={slot: unit[labels] for slot, labels in self.slots.items()},
            sizes=[(size, unit[labels]) for (size, _), labels in self._sizes.items()],
            layers=[
                replace(layer, inputs=unit[layer.inputs], outputs=unit[layer.outputs])
                for layer in self.layers
            ],
            statistics=[entry and (entry[0], unit[entry[1]]) for entry in self.statistics],
            operations=[
                replace(each, axes=tuple(unit[axis] for axis in each.axes))
                for each in self.operations
            ],
            groups=[],
            reasons={},
            trains=trains,
            numbered=np.setdiff1d(unit[self._numbered], unit[[FIXED]]),
        )
        pins = [(unit[labels], reason) for labels, reason in self._pins]
        pins.append((unit[[FIXED]], "Its channels go with an input, a mask or a fixed tensor."))
        kinds = np.where(heads, "heads", "channels")
        for layer in (layer for layer in channels.layers if heads[layer.outputs].any()):
            kinds[layer.inputs] = "hidden"
            if not cuts_hidden:
                pins.append(
                    (layer.inputs, "It is the hidden size, which is not among the structures.")
                )
        return _grouped(channels, pins, kinds)


def _grouped(
    channels: ChannelMap, pins: list[tuple[np.ndarray, str]], kinds: np.ndarray
) -> ChannelMap:
    reasons: dict[int, str] = {}
    for pinned, reason in reversed(pins):
        reasons |= dict.fromkeys(pinned.tolist(), reason)
    read = ~channels.without(layer.inputs for layer in channels.layers if layer.mixes)
    places: dict[int, list[tuple[int, int]]] = defaultdict(list)
    for place, axis in enumerate(channels.slots.values()):
        for unit, times in zip(*np.unique(axis, return_counts=True), strict=True):
            places[int(unit)].append((place, int(times)))
    alike: dict[tuple[tuple[int, int], ...], list[int]] = defaultdict(list)
    for unit in sorted(places.keys() - reasons.keys()):
        alike[tuple(places[unit])].append(unit)
    groups = []
    for where, units in alike.items():
        if len(units) == 1:
            reasons[units[0]] = "It has one channel, or its channels can only go all together."
        elif not read[units].all():
            reasons |= dict.fromkeys(units, "No convolution or linear layer reads its channels.")
        else:
            least = min(times for _, times in where)
            groups.append(Group(np.array(units), least, kinds[units[0]].item()))
    return replace(channels, groups=groups, reasons=reasons)
