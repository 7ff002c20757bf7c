"""Count the multiply-adds of convolutions and matrix products, however a model calls them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from prunery.models.network import Network, evaluating, tensors_in

# The position of the left factor, whose last axis is summed over.
_PRODUCTS = {"mm": 0, "bmm": 0, "mv": 0, "dot": 0, "addmm": 1, "baddbmm": 1, "addmv": 1}


def count_macs(network: Network, inputs: tuple[Tensor, ...]) -> int:
    """Multiply-adds for one sample of the batch `inputs`, in eval mode."""
    return count_work(network, inputs).total // len(inputs[0])


def count_work(network: Network, inputs: tuple[Tensor, ...]) -> "MacCounter":
    """For the whole batch, in eval mode."""
    with evaluating(network), counting() as counter:
        network(*inputs)
    return counter


class MacCounter(TorchDispatchMode):
    """Adds up what reaches torch's kernels.

    torch's own `FlopCounterMode` misses recurrent layers, and takes a second to load a compiler.
    """

    total = 0
    widest = 0
    """The most values that one convolution or product gave."""

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if macs := _macs(func.overloadpacket.__name__, args, result):
            self.total += macs
            self.widest = max(self.widest, tensors_in(result)[0].numel())
        return result


class _Unfused(TorchFunctionMode):
    """Under any such mode, torch's transformer layers run their parts one by one."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return func(*args, **(kwargs or {}))


@contextmanager
def counting() -> Iterator[MacCounter]:
    with torch.inference_mode(False), torch.no_grad(), _Unfused(), MacCounter() as counter:
        yield counter


def _macs(operator: str, args: Any, result: Any) -> int:
    if operator in _PRODUCTS:
        return result.numel() * args[_PRODUCTS[operator]].shape[-1]
    if operator in ("convolution", "_convolution"):
        data, weight, transposed = args[0], args[1], args[6]
        return (data if transposed else result).numel() * weight[0].numel()
    if operator.startswith("_scaled_dot_product"):
        query, key, value = args[:3]
        return query.shape[:-1].numel() * key.shape[-2] * (key.shape[-1] + value.shape[-1])
    if operator in ("mkldnn_rnn_layer", "_cudnn_rnn"):
        weights = args[1] if operator == "_cudnn_rnn" else args[1:3]
        return args[0].shape[:-1].numel() * sum(w.numel() for w in weights if w.ndim == 2)
    if operator == "_trilinear":
        return len(args[0]) * args[1].numel()
    return 0
