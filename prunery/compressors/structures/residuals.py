"""Finds residual branches, by following which weights each tensor has passed through."""

from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.utils.weak import WeakIdKeyDictionary

from prunery.compressors.channels.calls import Call, LayerCall, Watcher
from prunery.compressors.channels.channel_map import ChannelMap
from prunery.core.feed import Tensors
from prunery.models.network import Network, tensors_in
from prunery.tasks.features import Feature


@dataclass(frozen=True)
class Branch:
    """Layers whose result is added to a shortcut that has none of its own."""

    weights: frozenset[str]
    modules: dict[str, int]
    """The largest that lie inside it, as they are called, each with the length of its tuple."""
    last_layer: str
    """The weight of the layer that gives the channels which are added."""
    axis: int
    keeps_shape: bool
    """Whether the shortcut is the first module's input, and the last module's output is added."""


def find_branches(network: Network, inputs: Tensors) -> list[Branch]:
    """In the order in which they run. One that holds another is left out."""
    lineage = _Lineage(network.body)
    with ExitStack() as hooks:
        for path, module in network.body.named_modules():
            hooks.enter_context(module.register_forward_pre_hook(partial(lineage.enter, path)))
            hooks.enter_context(module.register_forward_hook(partial(lineage.leave, path)))
        with lineage:
            network(*(tensor.clone() for tensor in inputs))
    found = []
    for weights, enclosing, shape in lineage.sums:
        layers = [name for name in lineage.axes if name in weights]
        inside = [
            path
            for path in lineage.results
            if path not in enclosing and (own := lineage.weights_of(path)) and own <= weights
        ]
        largest = [path for path in inside if not any(path.startswith(f"{at}.") for at in inside)]
        if layers and largest and all(lineage.calls[path] == 1 for path in largest):
            modules = {path: lineage.results[path] for path in largest}
            ends = lineage.input_shapes[largest[0]], lineage.output_shapes[largest[-1]]
            found.append(
                Branch(
                    weights, modules, layers[-1], lineage.axes[layers[-1]], ends == (shape, shape)
                )
            )
    return [one for one in found if not any(other.weights < one.weights for other in found)]


class _Lineage(Watcher):
    def __init__(self, body: nn.Module) -> None:
        super().__init__(body)
        self._body, self._running = body, list[str]()
        trained = (
            name for name, tensor in self.tensors.items() if isinstance(tensor, nn.Parameter)
        )
        self._behind = WeakIdKeyDictionary(
            {self.tensors[name]: frozenset([name]) for name in trained}
        )
        self.sums: list[tuple[frozenset[str], set[str], torch.Size]] = []
        """For each addition: its branch's weights, the modules that hold it, and its shape."""
        self.axes: dict[str, int] = {}
        self.calls: Counter[str] = Counter()
        self.results: dict[str, int] = {}
        self.input_shapes: dict[str, torch.Size | None] = {}
        self.output_shapes: dict[str, torch.Size | None] = {}

    def weights_of(self, path: str) -> set[str]:
        return {self.names[id(weights)] for weights in self._body.get_submodule(path).parameters()}

    def enter(self, path: str, module: nn.Module, inputs: Any) -> None:
        self._running.append(path)
        self.calls[path] += 1
        self.input_shapes[path] = next((each.shape for each in tensors_in(inputs)), None)

    def leave(self, path: str, module: nn.Module, inputs: Any, outputs: Any) -> None:
        self._running.pop()
        self.results[path] = len(outputs) if isinstance(outputs, tuple) else 0
        self.output_shapes[path] = next((each.shape for each in tensors_in(outputs)), None)

    def on_layer(self, layer: LayerCall) -> Any:
        self.axes[layer.name] = layer.axis
        return self.on_call(layer.call)

    def on_call(self, call: Call) -> Any:
        operands = tensors_in((call.args, call.kwargs))
        behind = [self._behind.get(operand, frozenset()) for operand in operands]
        if (
            call.name in ("add", "iadd")
            and len(operands) == 2
            and operands[0].shape == operands[1].shape
        ):
            shortcut, branch = sorted(behind, key=len)
            if shortcut < branch:
                self.sums.append((branch - shortcut, set(self._running), operands[0].shape))
        result = call.run()
        for tensor in tensors_in(result):
            if id(tensor) not in self.names:
                self._behind[tensor] = frozenset().union(*behind)
        return result


def last_feature(
    branches: list[Branch], gone: set[str], channels: ChannelMap, keep: np.ndarray
) -> Feature | None:
    """The last sum that a candidate has, which stands for the last that the baseline has."""
    outputs = {layer.weight: layer.outputs for layer in channels.layers}
    usable = [each for each in branches if each.keeps_shape and each.last_layer in outputs]
    if len(usable) < 2:
        return None
    taught, units = list(usable[-1].modules), outputs[usable[-1].last_layer]
    for branch in reversed(usable):
        if gone.isdisjoint(own := list(branch.modules)) and np.array_equal(
            outputs[branch.last_layer], units
        ):
            kept = torch.from_numpy(np.flatnonzero(keep[units]))
            return Feature((own[0], own[-1]), (taught[0], taught[-1]), branch.axis, kept)
    return None
