"""Bring the many forms in which a program can be exported to one, and check its operators.

In particular, this undoes what `run_decompositions` does to layers.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch

from prunery.models.pt2.graph import DEVICE, Graph, Node, Ref, Stored, refs_in
from prunery.models.pt2.operators import SIZE_ARITHMETIC, is_allowed
from prunery.models.pt2.refusals import draws_at_random, in_layer, unsupported

ATEN = "torch.ops.aten."
_SYNONYMS = {
    # A view can fail on the strides of another batch size, where a reshape cannot.
    "view": "reshape",
    "_unsafe_view": "reshape",
    "view_as": "reshape_as",
    "broadcast_to": "expand",
    "split_with_sizes": "split",
    "unsafe_split": "split",
    "unsafe_chunk": "chunk",
    "_unsafe_index": "index",
    "lift_fresh_copy": "clone",
    "detach_": "detach",
    "_conj": "conj",
    "_conj_physical": "conj_physical",
    "_adaptive_avg_pool2d": "adaptive_avg_pool2d",
    "_adaptive_avg_pool3d": "adaptive_avg_pool3d",
    # Uninitialised memory must not reach a model's outputs.
    "empty": "zeros",
    "empty_like": "zeros_like",
    "new_empty": "new_zeros",
}
_PLACEMENT = ("layout", "pin_memory", "memory_format", "non_blocking", "implicit", "cudnn_enable")
_RANDOM = ("rand", "bernoulli", "normal", "uniform", "multinomial", "exponential")
_BATCH_NORMS = ("_native_batch_norm_legit_no_training", "_native_batch_norm_legit")


def canonicalise(graph: Graph) -> None:
    """Afterwards each node's arguments are complete, and in the order of its schema."""
    nodes = needed(_without_batch_counters(graph), graph.outputs)
    used = Counter([*(ref for node in nodes for ref in refs_in(node.args)), *graph.outputs])
    makers = {ref: node for node in nodes for ref in refs_in(node.outputs)}
    forms = (_plain(_as_layer(node, graph, makers, used), graph) for node in nodes)
    graph.nodes = needed([_completed(node) for node in forms], graph.outputs)


def optional_arguments(node: Node) -> set[str]:
    """The names of the arguments that go by keyword."""
    if node.target in SIZE_ARITHMETIC:
        return set()
    return {a.name for a in _schema(node) if a.kwarg_only or a.has_default_value()}


def option(node: Node, name: str) -> Any:
    """An argument, or its default."""
    if name in node.args:
        return node.args[name]
    return next(a.default_value for a in _schema(node) if a.name == name)


def _schema(node: Node) -> list[Any]:
    op, _, overload = node.target.removeprefix(ATEN).partition(".")
    return getattr(getattr(torch.ops.aten, op), overload)._schema.arguments


def _completed(node: Node) -> Node:
    if node.target in SIZE_ARITHMETIC:
        return node
    if not node.target.startswith(ATEN) or not is_allowed(_SYNONYMS.get(node.op, node.op)):
        name = node.target.removeprefix("torch.ops.")[:200]
        what = f"The operator {name} {in_layer(node.scope)} is not supported."
        raise draws_at_random(what) if node.op.startswith(_RANDOM) else unsupported(what)
    schema = _schema(node)
    if any(argument.is_out for argument in schema):
        raise unsupported(f"An `out=` argument {in_layer(node.scope)} is not supported.")
    names = [a.name for a in schema if a.name in node.args or not a.has_default_value()]
    args = {name: node.args[name] for name in names if not name.startswith(_PLACEMENT)}
    if node.op in ("batch_norm", "instance_norm"):
        args["cudnn_enabled"] = False
    if {a.name for a in schema} & {"self", "device"} == {"device"}:
        # A new tensor with no device would take real memory before it is measured.
        args["device"] = DEVICE
    return replace(node, args=args)


def function_name(node: Node) -> str:
    return node.target if node.target in SIZE_ARITHMETIC else _SYNONYMS.get(node.op, node.op)


def needed(nodes: list[Node], outputs: list[Ref]) -> list[Node]:
    wanted, kept = set(outputs), []
    for node in reversed(nodes):
        if node.mutates or not wanted.isdisjoint(refs_in(node.outputs)):
            wanted.update(refs_in(node.args))
            kept.append(node)
    return kept[::-1]


def _without_batch_counters(graph: Graph) -> list[Node]:
    """A model exported in train mode counts its batches, which its lifted layers do anyway."""
    counters = [ref for ref, s in graph.stored.items() if s.path.endswith("num_batches_tracked")]
    return [n for n in graph.nodes if n.op != "add_" or n.args.get("self") not in counters]


def _become(node: Node, target: str, /, **args: Any) -> Node:
    return replace(node, target=ATEN + target, args=args)


def _as_layer(node: Node, graph: Graph, makers: dict[Ref, Node], used: Counter[Ref]) -> Node:
    args = node.args
    if node.op in ("addmm", "mm") and args.get("alpha", 1) == args.get("beta", 1) == 1:
        maker = makers.get(args["mat2"])
        if maker and maker.op in ("permute", "t") and maker.args.get("dims", [1, 0]) == [1, 0]:
            x, bias = (args["mat1"], args["self"]) if "mat1" in args else (args["self"], None)
            if maker.args["self"] in graph.stored:
                return _become(
                    node, "linear.default", input=x, weight=maker.args["self"], bias=bias
                )
    if "hx" in args and not node.op.endswith("_cell"):
        # The layer makes its own first state, whatever its width and batch have become.
        states = [makers.get(ref) if used[ref] == 1 else None for ref in refs_in(args["hx"])]
        if all(state and state.op in ("zeros", "new_zeros") for state in states):
            return replace(node, args=args | {"hx": None})
    if node.op == "convolution":
        rank = graph.stored[args["weight"]].tensor.ndim - 2 if args["weight"] in graph.stored else 0
        rank = rank or len(args["stride"])
        if args["transposed"]:
            overload = "default" if rank == 1 else "input"
            return _become(node, f"conv_transpose{rank}d.{overload}", **args)
        return _become(node, f"conv{rank}d.default", **args)
    if not isinstance(node.outputs, list) or any(used[r] for r in refs_in(node.outputs[1:])):
        return node
    first = replace(node, outputs=node.outputs[0])
    if node.op in _BATCH_NORMS:
        given = {"running_mean": None, "running_var": None, "training": False} | args
        return _become(first, "batch_norm.default", cudnn_enabled=False, **given)
    if node.op == "native_layer_norm":
        return _become(first, "layer_norm.default", **args)
    if node.op == "native_group_norm":
        return _become(first, "group_norm.default", num_groups=args["group"], **args)
    if node.op == "native_dropout":
        return _become(first, "dropout.default", **args)
    if node.op.endswith("_with_indices"):
        return _become(first, f"{node.op.removesuffix('_with_indices')}.default", **args)
    return node


def _plain(node: Node, graph: Graph) -> Node:
    args = node.args
    match node.op:
        case "_softmax" | "_log_softmax" | "_safe_softmax":
            name = "log_softmax.int" if "log" in node.op else "softmax.int"
            return _become(node, name, self=args["self"], dim=args["dim"])
        case "to" | "_to_copy" if args.get("dtype") is not None:
            copy = node.op == "_to_copy" or args.get("copy", False)
            return _become(node, "to.dtype", self=args["self"], dtype=args["dtype"], copy=copy)
        case "to" | "_to_copy" | "resolve_conj" | "resolve_neg" if "other" not in args:
            copies = node.op == "_to_copy" or args.get("copy", False)
            return _become(node, "clone.default" if copies else "alias.default", **args)
        case "stft" if node.target.endswith(".default"):
            # Its input is padded already, which torch's function would do again.
            return _become(node, "stft.center", **args | {"center": False})
        case "mT":
            return _become(node, "transpose.int", self=args["self"], dim0=-2, dim1=-1)
        case "scaled_dot_product_attention":
            return replace(node, args=args | {"dropout_p": 0.0})
        case "rrelu" | "rrelu_" | "rrelu_with_noise_functional":
            slope = (option(node, "lower") + option(node, "upper")) / 2
            node = replace(node, outputs=next(refs_in(node.outputs)))
            return _become(node, "leaky_relu.default", self=args["self"], negative_slope=slope)
        case "index":
            return replace(node, args=args | {"indices": list(_positions(args["indices"], graph))})
    return node


def _positions(indices: list[Ref | None], graph: Graph) -> Iterator[Ref | None]:
    """A stored mask becomes the positions that it selects, so that the result's shape is known."""
    for index in indices:
        mask = graph.stored.get(index) if index else None
        if index is None or mask is None or mask.tensor.dtype != torch.bool:
            yield index
            continue
        for axis, positions in enumerate(mask.tensor.nonzero(as_tuple=True)):
            ref = Ref(f"{index.name}:{axis}")
            graph.stored[ref] = Stored(f"{mask.path}_axis{axis}", positions.clone(), False)
            yield ref
