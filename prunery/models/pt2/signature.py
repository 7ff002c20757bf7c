"""What an exported program takes and returns: names, types and shapes."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from prunery.models.made_up import made_up
from prunery.models.names import Place, leaf_names, output_names
from prunery.models.pt2.archive import Archive, working_dtype
from prunery.models.pt2.refusals import unsupported
from prunery.spec.preprocessing import InputSpec


@dataclass(frozen=True)
class Signature:
    inputs: list[InputSpec]
    output_names: list[str]
    sample_shapes: list[list[int]]
    """One sample of each input, as in the example that was exported."""
    fixed_batch: int | None
    """The only batch size that the program was exported for, if so."""

    def example(self, samples: int, device: str = "cpu") -> list[Tensor]:
        return made_up(self.inputs, ([samples, *shape] for shape in self.sample_shapes), device)


def parse_signature(archive: Archive) -> Signature:
    module, embedded = archive.program["graph_module"], archive.embedded
    call, signature = module["module_call_graph"][0]["signature"], module["signature"]
    fields = module.get("treespec_namedtuple_fields", {})

    given = [
        spec.get("user_input", {}).get("arg", {}).get("as_tensor")
        for spec in signature["input_specs"]
        if spec.keys() & {"user_input", "constant_input"}
    ]
    arguments = call.get("forward_arg_names") or []
    taken = [
        (module["graph"]["tensor_values"][tensor["name"]], _input_place(place, arguments))
        for tensor, place in zip(given, _leaves(call["in_spec"], fields), strict=True)
        if tensor
    ]
    names = leaf_names(_own(embedded.input_names, [place for _, place in taken]))
    results = [
        spec["user_output"]["arg"] for spec in signature["output_specs"] if "user_output" in spec
    ]
    returned = [
        place
        for result, place in zip(results, _leaves(call["out_spec"], fields), strict=True)
        if "as_tensor" in result
    ]

    metas = [meta for meta, _ in taken]
    for name, meta in zip(names, metas, strict=True):
        if not meta["sizes"] or _size(meta["sizes"][0]) != _size(metas[0]["sizes"][0]):
            raise unsupported(f"The input '{name}' does not have the batch as its first axis.")
    return Signature(
        inputs=[_input_spec(name, meta) for name, meta in zip(names, metas, strict=True)],
        output_names=output_names(_own(embedded.output_names, returned)),
        sample_shapes=[[_size(size) for size in meta["sizes"][1:]] for meta in metas],
        fixed_batch=next(
            (_size(meta["sizes"][0]) for meta in metas if "as_int" in meta["sizes"][0]), None
        ),
    )


def _own(embedded: list[str] | None, places: list[Place]) -> list[Place]:
    return [(name,) for name in embedded] if embedded and len(embedded) == len(places) else places


def _input_spec(name: str, meta: Any) -> InputSpec:
    dtype = str(working_dtype(meta["dtype"])).removeprefix("torch.")
    shape = [None, *(size.get("as_int") for size in meta["sizes"][1:])]
    return InputSpec(name=name, dtype=dtype, shape=shape)


def _size(size: Any) -> int:
    """A dynamic size is read from its recorded example, never from its expression."""
    value = int(size["as_int"] if "as_int" in size else size["as_expr"]["hint"]["as_int"])
    if value < 1:
        raise ValueError("an input is empty")
    return value


def _input_place(place: Place, arguments: list[str]) -> Place:
    """Drops the step into args or kwargs, and gives a positional argument its name."""
    _, key, *rest = place
    if isinstance(key, int):
        key = arguments[key] if key < len(arguments) else f"input_{key}"
    return (key, *rest)


def _leaves(spec: str, fields: Any) -> list[Place]:
    def walk(tree: Any, place: Place) -> Iterator[Place]:
        if tree["type"] is None:
            yield place
        children = tree["children_spec"]
        for key, child in zip(_keys(tree, len(children), fields), children, strict=True):
            yield from walk(child, (*place, key))

    return list(walk(json.loads(spec)[1], ()))


def _keys(tree: Any, count: int, fields: Any) -> list[str | int]:
    """The keys of a dict, the fields of a named tuple or dataclass, or else positions."""
    context = tree["context"]
    if tree["type"] == "collections.namedtuple":
        keys = fields.get(context, {}).get("field_names")
    else:
        keys = json.loads(context) if isinstance(context, str) and context[:1] == "[" else None
        if keys and isinstance(keys[0], list):
            keys = keys[0]
    return list(map(str, keys)) if keys and len(keys) == count else list(range(count))
