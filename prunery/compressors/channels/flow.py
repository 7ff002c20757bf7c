"""What is known of each tensor while a forward pass is traced."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from torch import Tensor, nn
from torch.utils.weak import WeakIdKeyDictionary

from prunery.compressors.channels.calls import Call, dotted
from prunery.compressors.channels.channel_map import Size, Slot
from prunery.compressors.channels.ledger import FIXED, Labels, Ledger
from prunery.models.network import tensors_in


@dataclass(frozen=True)
class Channels:
    """A tensor's one axis that may shrink, counted from the end."""

    axis: int
    labels: Labels


class Attribute(int):
    """A module's integer attribute, which can be recognised when it is passed as a size."""

    size: Size

    @classmethod
    def of(cls, value: int, size: Size) -> Self:
        attribute = cls(value)
        attribute.size = size
        return attribute

    def __mul__(self, other: Any) -> Any:
        if type(other) is int:
            return Attribute.of(int(self) * other, self.size)
        return int(self) * (int(other) if isinstance(other, int) else other)

    __rmul__ = __mul__


class Flow:
    def __init__(self, tensors: dict[str, Tensor], literal: bool) -> None:
        self.literal = literal
        """Whether a slice's plain bounds are written in the code, and not taken from a shape."""
        self.slices = False
        self.made_with = WeakIdKeyDictionary()
        """The last size that each new tensor of zeros was given."""
        self.ledger = Ledger()
        self.tensors = tensors
        self.running: list[tuple[str, nn.Module]] = []
        """The modules whose forward has started and not ended, the innermost last."""
        self._channels = WeakIdKeyDictionary()
        self._origins = WeakIdKeyDictionary({t: frozenset([name]) for name, t in tensors.items()})

    def channels(self, tensor: Any) -> Channels | None:
        return self._channels.get(tensor) if isinstance(tensor, Tensor) else None

    def label(self, tensor: Tensor, axis: int, labels: Labels) -> None:
        self._channels[tensor] = Channels(axis % tensor.ndim - tensor.ndim, labels)

    def origins(self, tensor: Tensor) -> frozenset[str] | None:
        """The model's own tensors that this one was made from. None if data went into it."""
        return self._origins.get(tensor, frozenset())

    def mark_as_data(self, tensor: Tensor) -> None:
        self._origins[tensor] = None

    def inherit(self, results: tuple[Tensor, ...], operands: tuple[Tensor, ...]) -> None:
        origins = [self.origins(operand) for operand in operands]
        known = [names for names in origins if names is not None]
        joined = frozenset().union(*known) if len(known) == len(origins) else None
        for result in results:
            self._origins[result] = joined

    def labels_along(self, tensor: Tensor, axis: int) -> Labels:
        """The labels of an axis that is about to be consumed. Any other axis must stay whole."""
        channels = self.channels(tensor)
        if channels is not None and channels.axis == axis % tensor.ndim - tensor.ndim:
            return channels.labels
        if channels is not None:
            self.ledger.pin(channels.labels, f"{self.where} works along another of its axes.")
        return np.full(tensor.shape[axis], FIXED)

    def align(self, tensor: Tensor | None, axis: int, labels: Labels) -> None:
        """Make an operand lose the same positions as `labels`, unless it is broadcast there."""
        if tensor is None:
            return
        spans = -axis <= tensor.ndim and tensor.shape[axis] == len(labels)
        origins = self.origins(tensor)
        if self.channels(tensor) is not None or origins is None:
            if spans:
                self.ledger.tie(labels, self.labels_along(tensor, axis))
            elif (own := self.channels(tensor)) is not None and len(own.labels) > 1:
                self.ledger.pin(own.labels, f"{self.where} works along another of its axes.")
        elif spans:
            for name in sorted(origins):
                source = self.tensors[name]
                dims = [dim for dim, length in enumerate(source.shape) if length == len(labels)]
                if dims:
                    same = source.ndim + axis
                    self.ledger.attach(Slot(name, same if same in dims else dims[-1]), labels)

    def refuse(self, call: Call) -> None:
        """Leave whole every channel that goes into a call."""
        for operand in tensors_in((call.args, call.kwargs)):
            if (channels := self.channels(operand)) is not None:
                reason = f"{self.where} passes its channels to {call.name}, which needs them all."
                self.ledger.pin(channels.labels, reason)

    def follow(self, value: Any, labels: Labels) -> None:
        """If a size came from an attribute, keep that attribute in step with this axis."""
        if isinstance(value, Attribute):
            self.ledger.follow(value.size, labels)

    def follow_named(self, labels: Labels, *names: str) -> None:
        """Keep in step the running module's attributes that only describe this axis."""
        for _, module in self.running[-1:]:
            for name in names:
                if isinstance(value := vars(module).get(name), int) and value == len(labels):
                    self.follow(value, labels)

    @property
    def where(self) -> str:
        path = self.running[-1][0] if self.running else ""
        return f"Module '{path}'" if path else "The model"

    def watch(self, body: nn.Module) -> None:
        """Follow which module is running, and tag the sizes that modules hold."""
        for path, module in body.named_modules():
            module.register_forward_pre_hook(lambda m, _, at=path: self.running.append((at, m)))
            module.register_forward_hook(self._leave, always_call=True)
            for key, value in list(vars(module).items()):
                name = dotted(path, key)
                if type(value) is int:
                    vars(module)[key] = Attribute.of(value, Size(name))
                elif type(value) in (tuple, list) and value and {*map(type, value)} == {int}:
                    entries = [Attribute.of(n, Size(name, at)) for at, n in enumerate(value)]
                    vars(module)[key] = type(value)(entries)

    def _leave(self, module: nn.Module, inputs: Any, outputs: Any) -> None:
        self.running.pop()
