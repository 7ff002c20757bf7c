"""Keep the batch axis in a module that calls `squeeze()` with no axis.

Such a module drops that axis for a single sample, so OpenVINO cannot tell its tensors' ranks.
"""

from contextlib import suppress
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as pytree

from prunery.models.example_call import ExampleCall


class BatchKeepingCall(ExampleCall):
    def call_body(self, *inputs: Tensor) -> Any:
        if inputs[0].shape[0] != 1:
            with _NamingAxes():
                return super().call_body(*inputs)
        twice = self.call_body(*(torch.cat([tensor, tensor]) for tensor in inputs))
        return pytree.tree_map_only(Tensor, lambda y: y[: len(y) // 2] if y.ndim else y, twice)


@torch.no_grad()
def squeezes_every_axis(network: ExampleCall, inputs: tuple[Tensor, ...]) -> bool:
    """Whether it does so on these inputs, even if it then fails."""
    with _NamingAxes() as mode, suppress(Exception):
        network.call_body(*(tensor.clone() for tensor in inputs))
    return mode.was_needed


class _NamingAxes(TorchFunctionMode):
    was_needed = False

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func not in (torch.squeeze, Tensor.squeeze) or len(args) != 1 or kwargs:
            return func(*args, **(kwargs or {}))
        self.was_needed, tensor = True, args[0]
        for axis in reversed(range(tensor.ndim)):
            if tensor.shape[axis] == 1:
                tensor = tensor.squeeze(axis)
        return tensor
