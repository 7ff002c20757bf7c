"""An exported program's graph, parsed from JSON into plain values."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from prunery.models.pt2.archive import Archive, working_dtype
from prunery.models.pt2.refusals import MAX_OPERATORS, too_large, unsupported


@dataclass(frozen=True)
class Ref:
    """A value that is known only when the model runs."""

    name: str


DEVICE = Ref(":device")
"""The device of the inputs, in place of the one that the model was exported on."""
LARGEST_F32 = torch.finfo(torch.float32).max

# These only run their subgraph in another mode of autograd or precision.
_WRAPPERS = {
    f"torch.ops.higher_order.{name}"
    for name in ("wrap_with_set_grad_enabled", "wrap_with_autocast")
}
_CHECKS = ("torch.ops.aten._assert_", "torch.ops.aten.sym_constrain_range")
_STORED = {
    "parameter": "parameter_name",
    "buffer": "buffer_name",
    "tensor_constant": "tensor_constant_name",
}


@dataclass(frozen=True)
class Node:
    """One call of an operator."""

    target: str
    args: dict[str, Any]
    """By the names in the operator's schema."""
    outputs: Any
    """A `Ref`, or a list of them in the structure of the result."""
    scope: str
    """The path of the innermost module that made the call."""

    @property
    def op(self) -> str:
        """The target without its namespace and overload, such as `conv2d`."""
        return self.target.removeprefix("torch.ops.aten.").partition(".")[0]

    @property
    def mutates(self) -> bool:
        return (self.op.endswith("_") and not self.op.endswith("__")) or self.op.startswith("__i")


@dataclass(frozen=True)
class Stored:
    """A parameter, buffer or constant."""

    path: str
    tensor: Tensor
    trainable: bool


@dataclass
class Graph:
    nodes: list[Node] = field(default_factory=list)
    inputs: list[Ref] = field(default_factory=list)
    outputs: list[Ref] = field(default_factory=list)
    stored: dict[Ref, Stored] = field(default_factory=dict)
    shapes: dict[Ref, list[int | None]] = field(default_factory=dict)
    """As the archive declares them, with None for a dynamic size. No limit relies on them."""


def refs_in(value: Any) -> Iterator[Ref]:
    if isinstance(value, Ref):
        yield value
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from refs_in(item)


def parse_graph(archive: Archive) -> Graph:
    module, graph = archive.program["graph_module"], Graph()
    names: dict[str, Any] = {}
    for spec in module["signature"]["input_specs"]:
        ((kind, given),) = spec.items()
        if kind in _STORED:
            ref, path = _define(given["arg"]["name"], names), given[_STORED[kind]]
            graph.stored[ref] = Stored(path, archive.tensor(path), kind == "parameter")
        elif kind == "user_input" and "as_tensor" in given["arg"]:
            graph.inputs.append(_define(given["arg"]["as_tensor"]["name"], names))
        elif kind != "constant_input":
            raise unsupported("The model takes an input that is not a tensor or a constant.")
    _parse_nodes(module["graph"], names, graph, prefix="")
    for spec in module["signature"]["output_specs"]:
        if "buffer_mutation" in spec or "parameter_mutation" in spec:
            raise unsupported("The model changes its own state. Call eval() before exporting it.")
        if "as_tensor" in spec.get("user_output", {}).get("arg", {}):
            graph.outputs.append(_argument(spec["user_output"]["arg"], names))
    if not graph.inputs or not graph.outputs:
        raise unsupported("The model must take and return at least one tensor.")
    return graph


def _parse_nodes(source: Any, names: dict[str, Any], graph: Graph, prefix: str) -> None:
    for name, meta in source["tensor_values"].items():
        graph.shapes[Ref(prefix + name)] = [size.get("as_int") for size in meta["sizes"]]
    nodes = graph.nodes
    if len(nodes) + len(source["nodes"]) > MAX_OPERATORS:
        raise too_large("The model's graph", MAX_OPERATORS, "operators")
    for node in source["nodes"]:
        target = node["target"]
        if target in _WRAPPERS:
            _inline(node, names, graph)
        elif not target.startswith(_CHECKS):
            args = {
                given["name"] or str(at): _argument(given["arg"], names)
                for at, given in enumerate(node["inputs"])
            }
            outputs = [_result(result, names, prefix) for result in node["outputs"]]
            stack = node["metadata"].get("nn_module_stack", "").rpartition(";")[2].split(",")
            scope = stack[1] if len(stack) == 3 else ""
            nodes.append(Node(target, args, outputs[0] if len(outputs) == 1 else outputs, scope))


def _inline(node: Any, names: dict[str, Any], graph: Graph) -> None:
    given = [item["arg"] for item in node["inputs"]]
    at = next(at for at, arg in enumerate(given) if "as_graph" in arg)
    inner = given[at]["as_graph"]["graph"]
    local = {
        _name(formal): _argument(actual, names)
        for formal, actual in zip(inner["inputs"], given[at + 1 :], strict=True)
    }
    _parse_nodes(inner, local, graph, prefix=f"{len(graph.nodes)}:")
    results = [
        {"as_tensor": item} if "as_tensors" in result else item
        for result in node["outputs"]
        for item in result.get("as_tensors", [result])
    ]
    for result, value in zip(results, inner["outputs"], strict=False):
        if "as_none" not in result:
            names[_name(result)] = _argument(value, local)


def _name(arg: Any) -> str:
    ((_, value),) = arg.items()
    return value.get("name") or value["as_name"]


def _define(name: str, names: dict[str, Any], prefix: str = "") -> Ref:
    if name in names or ":" in name:
        raise ValueError(f"the value {name!r} is defined twice, or badly named")
    names[name] = Ref(prefix + name)
    return names[name]


def _result(arg: Any, names: dict[str, Any], prefix: str) -> Any:
    ((kind, value),) = arg.items()
    if kind == "as_tensors":
        return [_define(item["name"], names, prefix) for item in value]
    if isinstance(value, dict) and value.keys() & {"name", "as_name"}:
        return _define(_name(arg), names, prefix)
    return None


def _argument(arg: Any, names: dict[str, Any]) -> Any:
    ((kind, value),) = arg.items()
    match kind.removeprefix("as_"):
        case "int" | "bool" | "string" as scalar:
            types: dict[str, Any] = {"int": int, "bool": bool, "string": str}
            return types[scalar](value)
        case "float":
            # Every float becomes f32, in which the limits of a wider type would overflow.
            number = float(value)
            return max(-LARGEST_F32, min(number, LARGEST_F32)) if math.isfinite(number) else number
        case "complex":
            return complex(float(value["real"]), float(value["imag"]))
        case "ints" | "bools" | "floats" | "strings" | "tensors":
            return [_argument({kind[:-1]: item}, names) for item in value]
        case "tensor":
            return names[value["name"]]
        case "name":
            return names[value]
        case "sym_int" | "sym_bool" | "sym_float" | "optional_tensor":
            return _argument(value, names)
        case "sym_ints" | "sym_bools" | "sym_floats" | "optional_tensors":
            return [_argument(item, names) for item in value]
        case "scalar_type":
            return working_dtype(value)
        case "device":
            return DEVICE
        case "none" | "layout" | "memory_format" | "graph" | "operator" | "custom_obj":
            # The last three belong to operators that are refused by name later.
            return None
    raise unsupported(f"The model passes an argument of a kind that is not supported ({kind:.40}).")
