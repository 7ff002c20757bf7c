"""One batch's loss, evaluated again at other weights without leaving a trace."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor, nn

Closure = Callable[[], Tensor]


class Probe:
    """Runs `closure` for the loss and its gradients, and remembers the randomness that it saw.

    `loss_only` computes the same loss with no backward pass, which makes trials cheaper.
    """

    def __init__(
        self, parameters: Sequence[Tensor], closure: Closure, loss_only: Closure | None
    ) -> None:
        self._parameters = parameters
        self._closure, self._loss_only = closure, loss_only
        self._gpus = list({weights.device for weights in parameters if weights.is_cuda})
        self._cpu_randomness = torch.get_rng_state()
        self._gpu_randomness = [torch.cuda.get_rng_state(gpu) for gpu in self._gpus]
        with torch.enable_grad():
            self.loss = closure()

    def again(self) -> float:
        """The loss at the present weights, with the same dropout. Buffers and gradients stay."""
        gradients = [weights.grad for weights in self._parameters]
        for weights in self._parameters:
            weights.grad = None
        try:
            with torch.random.fork_rng(self._gpus), _buffers_restored():
                torch.set_rng_state(self._cpu_randomness)
                for gpu, randomness in zip(self._gpus, self._gpu_randomness, strict=True):
                    torch.cuda.set_rng_state(randomness, gpu)
                # An autocast block around the whole step would reuse its casts of the old weights.
                torch.clear_autocast_cache()
                with torch.set_grad_enabled(self._loss_only is None):
                    return (self._loss_only or self._closure)().item()
        finally:
            torch.clear_autocast_cache()
            for weights, gradient in zip(self._parameters, gradients, strict=True):
                weights.grad = gradient


def required(closure: Closure | None, optimizer: torch.optim.Optimizer) -> Closure:
    if closure is None:
        raise TypeError(
            f"{type(optimizer).__name__} evaluates the loss more than once. Call step(closure), "
            "where closure() zeroes the gradients, calls backward() and returns the loss."
        )
    return closure


@contextmanager
def _buffers_restored() -> Iterator[None]:
    """Undoes what training-mode modules do to their buffers, such as batch-norm statistics.

    An optimizer is given no modules, so it learns of them as this thread calls them.
    """
    saved: dict[Tensor, Tensor] = {}
    thread = threading.get_ident()

    def save(module: nn.Module, _: object) -> None:
        if module.training and threading.get_ident() == thread:
            for buffer in module.buffers(recurse=False):
                if buffer not in saved:
                    saved[buffer] = buffer.clone()

    try:
        with nn.modules.module.register_module_forward_pre_hook(save):
            yield
    finally:
        for buffer, before in saved.items():
            buffer.copy_(before)
