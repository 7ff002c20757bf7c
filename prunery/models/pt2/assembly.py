"""Put a graph's layers and tensors back under their own names, and list the steps over them."""

import keyword
import re
from collections import Counter, defaultdict

import torch
from torch import nn

from prunery.models.network import GATES
from prunery.models.pt2.canonical import function_name, optional_arguments
from prunery.models.pt2.graph import Graph, Node, Stored
from prunery.models.pt2.layers import Layer, recognise
from prunery.models.pt2.lifted import Lifted, Program, Step
from prunery.models.pt2.refusals import in_layer, unsupported

MAX_PATH = 1000


def assemble(graph: Graph) -> Lifted:
    """A module that does just what the graph does, sizes and all. Unused tensors are left out."""
    homes = _Homes(graph)
    layers = [homes.settle(node) for node in graph.nodes]
    tree = _Tree(homes.modules)
    steps = []
    for node, found in zip(graph.nodes, layers, strict=True):
        if found is None:
            steps.append(function_step(node))
            continue
        home, layer = found
        path = tree.install(home, {name: graph.stored[ref] for name, ref in layer.tensors.items()})
        outputs = [node.outputs[0], node.outputs[1:]] if node.op == "lstm" else node.outputs
        steps.append(Step("layer", path, outputs, layer.inputs, scope=node.scope))
    read = dict.fromkeys([*(ref for step in steps for ref in step.reads), *graph.outputs])
    fetches = [
        Step("attribute", tree.attach(graph.stored[ref]), ref)
        for ref in read
        if ref in graph.stored
    ]
    tree.root._program = Program(graph.inputs, [*fetches, *steps], graph.outputs)
    return tree.root.eval()


def function_step(node: Node) -> Step:
    name, optional = function_name(node), optional_arguments(node)
    args = [value for key, value in node.args.items() if key not in optional]
    kwargs = {key: value for key, value in node.args.items() if key in optional}
    if name == "layer_norm":
        name, args[1] = "trailing_layer_norm", len(args[1])
    if name.startswith(("upsample", "_upsample")) and not node.target.endswith(".vec"):
        # The scales only refine an output size that is given anyway.
        args, kwargs = [*args, None], {}
    return Step("function", name, node.outputs, tuple(args), kwargs, node.scope)


class _Homes:
    """Decides at which path each layer lives. Calls of one layer share its module."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.modules: dict[str, nn.Module] = {}
        self._tensors = {stored.path: stored.tensor for stored in graph.stored.values()}
        self._owners = {path.rpartition(".")[0] for path in self._tensors}
        self._ops: dict[str, set[str]] = defaultdict(set)
        self._unnamed: Counter[str] = Counter()
        for node in graph.nodes:
            self._ops[node.scope].add(node.op)

    def settle(self, node: Node) -> tuple[str, Layer] | None:
        if (layer := recognise(node, self.graph)) is None:
            return None
        for home in self._owners_of(node, layer) if layer.tensors else self._places_for(node):
            if home and repr(self.modules.setdefault(home, layer.module)) == repr(layer.module):
                return home, layer
        if node.op in GATES:
            raise unsupported(f"The {node.op} {in_layer(node.scope)} must be a torch.nn layer.")
        return None

    def _owners_of(self, node: Node, layer: Layer) -> list[str]:
        """Tied weights are exported under one of their names, which may be another layer's."""
        stored = {name: self.graph.stored[ref] for name, ref in layer.tensors.items()}
        return [
            owner
            for owner in (node.scope, *(s.path.rpartition(".")[0] for s in stored.values()))
            if all(self._tensors.get(f"{owner}.{name}") is s.tensor for name, s in stored.items())
        ]

    def _places_for(self, node: Node) -> list[str]:
        """For a layer with no tensors: its own name if it had one, else a new one beside it."""
        name = f"{node.scope}.{node.op.strip('_')}".lstrip(".")
        self._unnamed[name] += 1
        alone = self._ops[node.scope] == {node.op} and node.scope not in self._owners
        return [node.scope if alone else "", f"{name}_call{self._unnamed[name]}"]


class _Tree:
    """The module hierarchy. An archive's names are made safe on the way in, because a later
    export writes them into Python source."""

    def __init__(self, layers: dict[str, nn.Module]) -> None:
        self.root = Lifted()
        self.root._program = Program((), (), ())
        self._layers = layers
        self._modules: dict[str, tuple[nn.Module, str]] = {"": (self.root, "")}
        self._parameters: dict[int, nn.Parameter] = {}
        self._placed: dict[int, str] = {}

    def install(self, home: str, tensors: dict[str, Stored]) -> str:
        module, prefix = self._module(home)
        for name, stored in tensors.items():
            delattr(module, name)
            self._register(module, prefix, name, stored)
        if getattr(module, "num_batches_tracked", None) is not None:
            module.num_batches_tracked = torch.tensor(0)
        return prefix.removesuffix(".")

    def attach(self, stored: Stored) -> str:
        if id(stored.tensor) not in self._placed:
            owner, _, name = stored.path.rpartition(".")
            module, prefix = self._module(owner)
            self._register(module, prefix, _free_name(module, name), stored)
        return self._placed[id(stored.tensor)]

    def _register(self, module: nn.Module, prefix: str, name: str, stored: Stored) -> None:
        tensor = stored.tensor
        if stored.trainable and tensor.is_floating_point() and not name.startswith("running_"):
            parameter = self._parameters.setdefault(id(tensor), nn.Parameter(tensor))
            setattr(module, name, parameter)
        else:
            module.register_buffer(name, tensor)
            # Recurrent layers keep a list of their weights, which only assignment updates.
            setattr(module, name, tensor)
        self._placed.setdefault(id(tensor), prefix + name)

    def _module(self, path: str) -> tuple[nn.Module, str]:
        if len(path) > MAX_PATH:
            raise ValueError("a layer's name is too long")
        if path not in self._modules:
            above, _, name = path.rpartition(".")
            parent, prefix = self._module(above)
            module = self._layers.get(path) or nn.Module()
            parent.add_module(name := _free_name(parent, name), module)
            self._modules[path] = (module, f"{prefix}{name}.")
        return self._modules[path]


def _free_name(module: nn.Module, name: str) -> str:
    name = re.sub(r"[^\w-]|^_(?=_)", "x", name[:MAX_PATH], flags=re.ASCII)
    while not name or keyword.iskeyword(name) or hasattr(module, name):
        name += f"_{len(module._modules) + len(module._parameters) + len(module._buffers)}"
    return name
