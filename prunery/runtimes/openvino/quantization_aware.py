"""Quantization-aware fine-tuning: NNCF places and calibrates quantizers in the PyTorch module."""

import inspect
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from nncf.torch.function_hook.wrapper import get_hook_storage
from nncf.torch.quantization.layers import BaseQuantizer
from torch import Tensor, nn
from torch.utils import _pytree as pytree

from prunery.core.candidate import Candidate, cpu_copy
from prunery.core.feed import Tensors
from prunery.models.network import Network, tensors_in
from prunery.runtimes.base import no_int8
from prunery.runtimes.openvino.fake_quantizer import FakeQuantizer
from prunery.runtimes.openvino.quantization import NOTHING_TO_QUANTIZE, run_nncf
from prunery.spec.settings import Target


class QuantizedBody(nn.Module):
    """Takes and returns what the original body does, with quantizers hooked into its operators."""

    def __init__(self, hooked: nn.Module, inputs: int) -> None:
        super().__init__()
        self.hooked = hooked
        self._inputs = inputs

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        # In the order of the signature, each tensor meets its own quantizer however it is passed.
        bound = inspect.signature(self.get_submodule("hooked.body").forward).bind(*args, **kwargs)

        def call(body: nn.Module, *inputs: Tensor) -> Any:
            supply = iter(inputs)  # Any further tensor, such as a target, stays as it is.
            bound.arguments = pytree.tree_map_only(Tensor, partial(next, supply), bound.arguments)
            return body(*bound.args, **bound.kwargs)

        return self.hooked(*tensors_in(bound.arguments)[: self._inputs], call=call)

    def __getattr__(self, name: str) -> Any:
        """A user's training loop may use their module's own attributes."""
        if name == "hooked" or name.startswith("_"):
            return super().__getattr__(name)
        return getattr(self.get_submodule("hooked.body"), name)


def with_quantizers(
    candidate: Candidate, batches: list[Tensors], target: Target, attention: bool
) -> Candidate:
    """A copy of `candidate`, on the same device, that computes as its INT8 model will."""
    inputs = len(candidate.preprocessing.inputs)
    named = _with_named_inputs(cpu_copy(candidate.network), inputs)
    hooked = run_nncf(named, batches, target, attention)

    hooks = get_hook_storage(hooked)
    placed = {
        name: _Placed(hook)
        for name, hook in hooks.named_hooks(remove_duplicate=False)
        if isinstance(hook, BaseQuantizer)
    }
    if not placed:
        raise no_int8(NOTHING_TO_QUANTIZE)
    for name, watcher in placed.items():
        hooks.set_submodule(name, watcher)
    with torch.no_grad():
        hooked(*batches[0])
        for name, watcher in placed.items():
            hooks.set_submodule(name, watcher.stand_in())

    network = _with_body(candidate.network, QuantizedBody(hooked, inputs))
    device = next(candidate.network.parameters()).device
    return replace(candidate, network=network.to(device).eval())


def _with_body(network: Network, body: nn.Module) -> Network:
    """A network that calls `body` as this one calls its own."""
    twin = copy(network)
    twin._modules = {"body": body}
    return twin


def _with_named_inputs(network: Network, inputs: int) -> nn.Module:
    """NNCF follows only the tensors that are named parameters of the root's `forward`."""
    caller = _with_body(network, nn.Identity())

    class Root(nn.Module):
        def __init__(self, body: nn.Module) -> None:
            super().__init__()
            self.body = body

        def forward(self, *tensors: Tensor, call: Callable[..., Any] | None = None) -> Any:
            if call is None:
                return _with_body(caller, self.body).forward(*tensors)
            return call(self.body, *tensors)

    names = ["self", *(f"input_{number}" for number in range(inputs))]
    parameters = [inspect.Parameter(name, inspect.Parameter.POSITIONAL_ONLY) for name in names]
    parameters.append(inspect.Parameter("call", inspect.Parameter.KEYWORD_ONLY, default=None))
    Root.forward.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return Root(network.body)


class _Placed(nn.Module):
    """Takes the place of an NNCF quantizer for one pass, to see whether it is given a weight."""

    def __init__(self, quantizer: BaseQuantizer) -> None:
        super().__init__()
        self.quantizer = quantizer
        self.weight: Tensor | None = None

    def forward(self, x: Tensor) -> Tensor:
        if self.quantizer.narrow_range or isinstance(x, nn.Parameter):
            self.weight = x.detach()
        return x

    def stand_in(self) -> FakeQuantizer:
        low, high = self.quantizer.get_input_low_input_high()
        step = ((high - low) / (self.quantizer.levels - 1)).clamp_min(torch.finfo().tiny)
        lowest, highest = (low / step).round(), (high / step).round()
        weight = self.weight
        if weight is not None and self.quantizer.narrow_range:
            # The overflow fix leaves weights in half of their range, where they must stay.
            highest = highest.clamp(max=(weight / step).abs().max().round())
            lowest = -highest
        kept = None if weight is None or weight.all() else weight != 0
        return FakeQuantizer(step, lowest, highest, kept)
