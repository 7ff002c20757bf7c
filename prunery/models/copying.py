"""Copy modules that hold computed tensors, which `deepcopy` alone refuses."""

from copy import deepcopy
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as pytree

T = TypeVar("T")


def detached_copy(value: T, memo: dict[int, Any] | None = None) -> T:
    """A deep copy. A weight under `weight_norm`, or a kept activation, loses only its history."""
    with _Detaching():
        return deepcopy(value, memo)


class _Detaching(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is Tensor.__deepcopy__ and not args[0].is_leaf:
            return args[0].detach().clone()
        return func(*args, **(kwargs or {}))


def moved(module: nn.Module, device: torch.device) -> nn.Module:
    """In place, with the tensors that its layers hold as plain attributes, which `to` leaves."""
    for layer in module.to(device).modules():
        for name, value in vars(layer).items():
            held = () if name.startswith("_") else pytree.tree_leaves(value)
            if any(isinstance(leaf, Tensor) and leaf.device != device for leaf in held):
                vars(layer)[name] = pytree.tree_map_only(Tensor, lambda x: x.to(device), value)
    return module
