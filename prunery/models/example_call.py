"""Call a module with flat tensors, in the structure of an example input."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import astuple, is_dataclass
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.utils import _pytree as pytree

from prunery.models.copying import detached_copy
from prunery.models.names import Place
from prunery.models.network import Network, tensors_in
from prunery.spec.errors import InputError


class ExampleCall(Network):
    """Calls the body as the example does, with other tensors in the example's places."""

    def __init__(self, body: nn.Module, example: Any) -> None:
        super().__init__(body)
        signature = inspect.signature(body.forward)
        self.arguments = bind(signature, example)
        register_dataclasses(self.arguments.arguments)

    @property
    def example(self) -> tuple[Tensor, ...]:
        return tensors_in(self.arguments.arguments)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """The user's forward pass may leave computed tensors on its layers."""
        copy = memo[id(self)] = object.__new__(type(self))
        vars(copy).update(detached_copy(vars(self), memo))
        return copy

    def call_body(self, *inputs: Tensor) -> Any:
        supply = iter(inputs)
        given = pytree.tree_map_only(Tensor, lambda _: next(supply), self.arguments.arguments)
        call = inspect.BoundArguments(self.arguments.signature, given)
        return self.body(*call.args, **call.kwargs)


def require_module(module: Any) -> None:
    if not isinstance(module, nn.Module) or isinstance(module, torch.jit.ScriptModule):
        raise InputError(
            f"The model is of type {type(module).__name__}, not an ordinary torch.nn.Module. "
            "Create it from its class, load its weights with load_state_dict(), and pass that.",
            field="module",
        )


def require_batch(example: Sequence[Tensor]) -> None:
    if not example or any(tensor.ndim == 0 or len(tensor) == 0 for tensor in example):
        raise InputError(
            "The example input must be a tensor, or a tuple, dict or dataclass of tensors, each "
            "with at least one sample along its first axis.",
            field="example_input",
        )
    if len(counts := set(map(len, example)) - {1}) > 1:
        raise InputError(
            f"The example's tensors differ along their first axis, {sorted(counts)}, which must "
            "count the samples. Keep what all samples share in the module, as a buffer.",
            field="example_input",
        )


def register_dataclasses(structure: Any) -> None:
    """So that the tensors inside them are found, as those in tuples and dicts are."""
    while kinds := set(filter(is_dataclass, map(type, pytree.tree_leaves(structure)))):
        for kind in kinds:
            name = f"{kind.__module__}.{kind.__qualname__}"
            torch.export.register_dataclass(kind, serialized_type_name=name)


def bind(signature: inspect.Signature, example: Any) -> inspect.BoundArguments:
    """The example as the arguments of `forward` or, where it cannot be, as its one argument."""
    try:
        if isinstance(example, Mapping):
            return signature.bind(**example)
        if isinstance(example, tuple | list):
            return signature.bind(*example)
    except TypeError:
        pass
    try:
        return signature.bind(dict(example) if isinstance(example, Mapping) else example)
    except TypeError as error:
        raise InputError(f"The example input does not fit forward{signature}: {error}.") from None


def tensors_and_places(structure: Any) -> tuple[list[Tensor], list[Place]]:
    found: list[Any] = pytree.tree_flatten_with_path(structure)[0]
    leaves = [
        (leaf, tuple(astuple(key)[0] for key in keys))
        for keys, leaf in found
        if isinstance(leaf, Tensor)
    ]
    return [tensor for tensor, _ in leaves], [place for _, place in leaves]
