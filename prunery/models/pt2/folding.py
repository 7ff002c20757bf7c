"""Stores the weights that torch's pruning, norms and parametrizations compute at each call."""

import re

from torch import Tensor

from prunery.models.network import tensors_in
from prunery.models.pt2.assembly import function_step
from prunery.models.pt2.canonical import needed
from prunery.models.pt2.graph import Graph, Ref, Stored, refs_in
from prunery.models.pt2.lifted import Step, assign
from prunery.models.pt2.operators import function_for

_SOURCE = re.compile(r"(.*?)(?:parametrizations\.(\w+)\.original\d*|(weight|bias)_(?:orig|[gv]))")
_LAYER_TENSORS = ("weight", "bias")


def fold_computed_weights(graph: Graph) -> None:
    """Each gets the name that it has in the bare class."""
    makers = {ref: node for node in graph.nodes for ref in refs_in(node.outputs)}
    constant = {ref: {ref} for ref in graph.stored}
    pure = []
    for node in graph.nodes:
        if not node.mutates and all(ref in constant for ref in refs_in(node.args)):
            pure.append(node)
            origins = set().union(*(constant[ref] for ref in refs_in(node.args)))
            constant |= dict.fromkeys(refs_in(node.outputs), origins)
    read = (node.args.get(name) for node in graph.nodes for name in _LAYER_TENSORS)
    for ref in dict.fromkeys(
        ref for ref in refs_in(list(read)) if ref in makers and ref in constant
    ):
        sources = [graph.stored[origin] for origin in constant[ref]]
        if match := next(filter(None, (_SOURCE.fullmatch(each.path) for each in sources)), None):
            steps = list(map(function_step, needed(pure, [ref])))
            most = max(each.tensor.numel() for each in sources)
            if (tensor := _computed(steps, graph, ref, most)) is not None:
                trainable = any(each.trainable for each in sources)
                graph.stored[ref] = Stored(match[1] + (match[2] or match[3]), tensor, trainable)
    kept = [
        node
        for node in graph.nodes
        if not (isinstance(node.outputs, Ref) and node.outputs in graph.stored)
    ]
    graph.nodes = needed(kept, graph.outputs)


def _computed(steps: list[Step], graph: Graph, wanted: Ref, most: int) -> Tensor | None:
    """None if a step would outgrow its sources, which is found out with no memory taken."""
    read = {ref for step in steps for ref in step.reads if ref in graph.stored}
    for device in ("meta", "cpu"):
        values = {ref.name: graph.stored[ref].tensor.to(device) for ref in read}
        for step in steps:
            args, kwargs = step.arguments(values)
            result = function_for(step.target)(*args, **kwargs)
            if any(tensor.numel() > most for tensor in tensors_in(result)):
                return None
            assign(step.outputs, result, values)
    return values[wanted.name].contiguous()
