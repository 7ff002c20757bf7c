"""Call a module with flat tensors, in the structure of an example input."""

import inspect
from collections.abc import Mapping
from dataclasses import astuple
from typing import Any

from torch import Tensor, nn
from torch.utils import _pytree as pytree

from prunery.models.names import Place
from prunery.models.network import Network
from prunery.spec.errors import InputError


class ExampleCall(Network):
    """Calls the body as the example does, with other tensors in the example's places."""

    def __init__(self, body: nn.Module, example: Any) -> None:
        super().__init__(body)
        signature = inspect.signature(body.forward)
        self.arguments = bind(signature, example)

    def call_body(self, *inputs: Tensor) -> Any:
        supply = iter(inputs)
        given = pytree.tree_map_only(Tensor, lambda _: next(supply), self.arguments.arguments)
        call = inspect.BoundArguments(self.arguments.signature, given)
        return self.body(*call.args, **call.kwargs)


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
