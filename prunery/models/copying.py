"""Copy modules that hold computed tensors, which `deepcopy` alone refuses."""

from copy import deepcopy
from typing import Any, TypeVar

from torch import Tensor
from torch.overrides import TorchFunctionMode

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
