"""Quantization-aware fine-tuning: NNCF places and calibrates quantizers in the PyTorch module."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from nncf.torch.function_hook.hook_storage import decode_hook_name
from nncf.torch.function_hook.wrapper import get_hook_storage
from nncf.torch.quantization.layers import BaseQuantizer
from torch import Tensor, nn
from torch.utils import _pytree as pytree

from prunery.models.network import Network
from prunery.spec.settings import Target
from prunery.trainer.candidate import Candidate
from prunery.trainer.export.fake_quantizer import FakeQuantizer
from prunery.trainer.export.quantization import no_int8, run_nncf
from prunery.trainer.export.specimen import Tensors, plain_copy


class QuantizedBody(nn.Module):
    """Takes and returns what the original body does, with quantizers hooked into its operators."""

    def __init__(self, hooked: nn.Module, inputs: int) -> None:
        super().__init__()
        self.hooked = hooked
        self._inputs = inputs

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        leaves, layout = pytree.tree_flatten((args, kwargs))

        def call(body: nn.Module, *inputs: Tensor) -> Any:
            args, kwargs = pytree.tree_unflatten([*inputs, *leaves[self._inputs :]], layout)
            return body(*args, **kwargs)

        return self.hooked(*leaves[: self._inputs], call=call)

    def __getattr__(self, name: str) -> Any:
        """A user's training loop may use their module's own attributes."""
        if name == "hooked" or name.startswith("_"):
            return super().__getattr__(name)
        return getattr(self.get_submodule("hooked.network.body"), name)


def with_quantizers(
    candidate: Candidate, batches: list[Tensors], target: Target, attention: bool
) -> Candidate:
    """A copy of `candidate`, on the same device, that computes as its INT8 model will."""
    inputs = len(candidate.preprocessing.inputs)
    named = _with_named_inputs(plain_copy(candidate.network), inputs)
    # Correcting biases would call NNCF's quantizers, and fine-tuning corrects them anyway.
    hooked = run_nncf(named, batches, target, attention, disable_bias_correction=True)

    hooks, weights = get_hook_storage(hooked), dict(hooked.named_parameters())
    quantizers = [
        (name, hook)
        for name, hook in hooks.named_hooks(remove_duplicate=False)
        if isinstance(hook, BaseQuantizer)
    ]
    if not quantizers:
        raise no_int8("it has no convolution or matrix product that NNCF can quantize")
    for name, quantizer in quantizers:
        _, hooked_tensor, _ = decode_hook_name(name)
        hooks.set_submodule(name, _stand_in(quantizer, weights.get(hooked_tensor)))

    network = Network(QuantizedBody(hooked, inputs), candidate.network.layout)
    return replace(candidate, network=network.to(next(candidate.network.parameters()).device).eval())


def _with_named_inputs(network: Network, inputs: int) -> nn.Module:
    """NNCF follows only the tensors that are named parameters of the root's `forward`."""

    class Root(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.network = network

        def forward(self, *tensors: Tensor, call: Callable[..., Any] | None = None) -> Any:
            return self.network(*tensors) if call is None else call(self.network.body, *tensors)

    names = ["self", *(f"input_{number}" for number in range(inputs))]
    parameters = [inspect.Parameter(name, inspect.Parameter.POSITIONAL_ONLY) for name in names]
    parameters.append(inspect.Parameter("call", inspect.Parameter.KEYWORD_ONLY, default=None))
    Root.forward.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return Root()


@torch.no_grad()
def _stand_in(quantizer: BaseQuantizer, weight: Tensor | None) -> FakeQuantizer:
    low, high = quantizer.get_input_low_input_high()
    step = ((high - low) / (quantizer.levels - 1)).clamp_min(torch.finfo().tiny)
    if weight is None:
        lowest = (low / step).round()
        signed = bool((lowest == -128).all())
        return FakeQuantizer(step, lowest, lowest + 255, signed=signed, kept=None)
    # The overflow fix leaves weights in half of their range, and training must keep them there.
    highest = (weight / step).abs().max().round().clamp(max=127).expand_as(step).clone()
    kept = None if weight.all() else weight != 0
    return FakeQuantizer(step, -highest, highest, signed=True, kept=kept)
