"""The copy of the user's module that `compress` works on."""

from typing import Any

import torch
from torch import Tensor, nn

from prunery.compressors.channels.calls import named_tensors
from prunery.jobs.from_module.bare_squeeze import BatchKeepingCall, squeezes_every_axis
from prunery.models.attention import with_narrowable_attention
from prunery.models.copying import detached_copy
from prunery.models.example_call import ExampleCall, require_batch
from prunery.models.refusals import cause
from prunery.models.unwrapping import unwrapped_copy
from prunery.spec.errors import InputError

OTHER_FLOATS = (torch.float64, torch.float16, torch.bfloat16)


def working_copy(module: nn.Module, example: Any, *, as_float32: bool) -> ExampleCall:
    """In eval mode, with a copy of the example."""
    try:
        body = with_narrowable_attention(unwrapped_copy(module))
    except (TypeError, RuntimeError) as error:
        raise InputError(
            f"The module cannot be copied ({cause(error)}). Remove the attribute that holds this, "
            "such as an open file or a lock, while it is compressed.",
            field="module",
        ) from error
    network = ExampleCall(body, example).eval()
    require_batch(network.example)
    network.arguments = detached_copy(network.arguments)
    if as_float32:
        for tensor in (*named_tensors(body).values(), *network.example):
            tensor.data = in_float32(tensor.data)
    if squeezes_every_axis(network, _beside_weights(network, network.example)):
        vars(keeping := BatchKeepingCall(body, example)).update(vars(network))
        return keeping
    return network


def has_other_floats(module: nn.Module) -> bool:
    return any(weights.dtype in OTHER_FLOATS for weights in module.parameters())


def in_float32(tensor: Tensor) -> Tensor:
    return tensor.float() if tensor.dtype in OTHER_FLOATS else tensor


@torch.no_grad()
def answer_to(network: ExampleCall, inputs: tuple[Tensor, ...], field: str) -> Any:
    """The outputs in their own structure. If the module fails, the refusal blames `field`."""
    try:
        return network.call_body(*(x.clone() for x in _beside_weights(network, inputs)))
    except Exception as error:
        given = ", ".join(f"{tuple(x.shape)} in {x.dtype}" for x in inputs)
        raise InputError(
            f"The module does not run on {field} ({cause(error)}). It was given {given}. "
            "The inputs must be a batch, just as forward() takes them.",
            code="model_does_not_fit",
            field=field,
        ) from error


def _beside_weights(network: ExampleCall, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    return tuple(tensor.to(next(network.parameters()).device) for tensor in inputs)
