"""Remove channels from a module in place, from a record that needs no data to replay."""

from collections import defaultdict
from operator import attrgetter
from typing import Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from prunery.compressors.channels.calls import named_tensors
from prunery.compressors.channels.channel_map import ChannelMap, Slot
from prunery.spec.base import Record
from prunery.spec.errors import InputError


class Removal(Record):
    """The positions that some equally long dimensions lose."""

    dimensions: list[tuple[str, int]]
    """Each as a tensor's name and a dimension of it."""
    length: int
    """Their length before the cut."""
    removed: list[int]
    """The positions that go."""

    def kept(self) -> np.ndarray:
        return np.setdiff1d(np.arange(self.length), self.removed)


class Surgery(Record):
    """The `details` of a `filter_pruning` cut."""

    removals: list[Removal] = Field(default_factory=list)
    """What the tensors lose."""
    attributes: dict[str, int | list[int]] = Field(default_factory=dict)
    """The new value of each size that a module holds, such as `fc1.out_features`."""
    spared: dict[str, str] = Field(default_factory=dict)
    """The layers whose part of this cut failed its check and was not made, and why."""


def plan_surgery(body: nn.Module, channels: ChannelMap, keep: np.ndarray) -> Surgery:
    alike: dict[tuple[int, tuple[int, ...]], list[tuple[str, int]]] = defaultdict(list)
    for slot, units in channels.slots.items():
        if removed := tuple(np.flatnonzero(~keep[units]).tolist()):
            alike[len(units), removed].append(slot)
    attributes: dict[str, Any] = {}
    for size, units in channels.sizes:
        if (kept := int(keep[units].sum())) < len(units):
            value = attrgetter(size.attribute)(body)
            if size.entry is None:
                attributes[size.attribute] = value * kept // len(units)
            else:
                attributes.setdefault(size.attribute, list(value))
                attributes[size.attribute][size.entry] = value[size.entry] * kept // len(units)
    removals = [
        Removal(dimensions=slots, length=length, removed=list(removed))
        for (length, removed), slots in alike.items()
    ]
    return Surgery(removals=removals, attributes=attributes)


def operate(body: nn.Module, surgery: Surgery) -> None:
    """Raises `InputError`, and changes nothing, if the record was made for another model."""
    tensors, modules = named_tensors(body), dict(body.named_modules())
    for removal in surgery.removals:
        for name, dim in removal.dimensions:
            if name not in tensors or tensors[name].shape[dim : dim + 1] != (removal.length,):
                raise _misfit(f"a tensor '{name}' with {removal.length} entries along axis {dim}")
    for name in surgery.attributes:
        path, _, key = name.rpartition(".")
        if path not in modules or not isinstance(vars(modules[path]).get(key), int | tuple | list):
            raise _misfit(f"a size '{name}'")
    for removal in surgery.removals:
        kept = torch.from_numpy(removal.kept())
        for name, dim in removal.dimensions:
            _narrow(tensors[name], dim, kept)
    for name, value in surgery.attributes.items():
        path, _, key = name.rpartition(".")
        setattr(modules[path], key, type(getattr(modules[path], key))(value))


def survivors(channels: ChannelMap, surgeries: list[Surgery]) -> np.ndarray:
    """The units that are left of the mapped model after these cuts, in order."""
    keep, slots = np.ones(channels.count, bool), dict(channels.slots)
    for removal in (removal for surgery in surgeries for removal in surgery.removals):
        kept = removal.kept()
        for slot in slots.keys() & {Slot(*dimension) for dimension in removal.dimensions}:
            keep[slots[slot][removal.removed]] = False
            slots[slot] = slots[slot][kept]
    return keep


def _narrow(tensor: Tensor, dim: int, kept: Tensor) -> None:
    # The tensor stays the same object, so tied weights stay tied and frozen ones frozen.
    tensor.grad = None
    tensor.data = tensor.data.index_select(dim, kept.to(tensor.device))


def _misfit(expected: str) -> InputError:
    return InputError(
        f"The cuts were made for another model: they expect {expected}. "
        "Replay them on a fresh, uncut copy of the model that was compressed.",
        code="cuts_do_not_fit",
    )
