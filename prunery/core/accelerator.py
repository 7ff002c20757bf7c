"""How tensors are laid out and computed on this machine. No choice here depends on a timing."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from copy import deepcopy
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn
from torch.autograd.graph import saved_tensors_hooks
from torch.nn.attention import SDPBackend, sdpa_kernel

from prunery.core.constants import (
    FEWEST_MACS_FOR_BF16,
    SAMPLES_FOR_EACH_WEIGHT,
    SCORING_BATCH_MACS,
    SCORING_BATCH_VALUES,
)
from prunery.core.evaluation import Predictor
from prunery.core.mac_counter import count_work
from prunery.models.copying import moved
from prunery.models.network import Network
from prunery.models.refusals import MODEL_FAULTS


@dataclass(frozen=True)
class Accelerator:
    device: torch.device
    channels_last: bool
    bf16: bool
    scoring_batch_size: int
    copies_saved: bool = False
    """For a model that overwrites a layer's input, which the backward pass still needs."""

    @classmethod
    def for_model(cls, network: Network, example: tuple[Tensor, ...], device: str) -> "Accelerator":
        """Use each faster way that this model can run in. `example` is a small batch."""
        where = torch.device(device)
        home = next(network.parameters()).device
        work = count_work(network, tuple(tensor.to(home) for tensor in example))
        macs, widest = work.total // len(example[0]), work.widest // len(example[0])
        values = max(widest, sum(tensor[0].numel() for tensor in example))
        by_work = max(SCORING_BATCH_MACS // max(macs, 1), SAMPLES_FOR_EACH_WEIGHT)
        batch_size = max(8, min(by_work, SCORING_BATCH_VALUES // max(values, 1), 256))
        has_images = any(weights.ndim == 4 for weights in network.parameters())
        plain = cls(where, False, False, batch_size)
        if has_images and cls(where, True, False, batch_size)._runs(network, example):
            plain = cls(where, True, False, batch_size)
        mixed = cls(where, plain.channels_last, True, batch_size)
        pays = macs > FEWEST_MACS_FOR_BF16 and _is_faster_in_bf16(where)
        chosen = mixed if pays and mixed._runs(network, example) else plain
        return replace(chosen, copies_saved=_overwrites_saved(network, example))

    def place(self, network: Network) -> Network:
        """Move the network, in place, to the device and its fastest safe layout."""
        last = self.channels_last and not self._corrupts_the_heap(network)
        layout = torch.channels_last if last else torch.contiguous_format
        for weights in moved(network, self.device).parameters():
            if weights.ndim == 4:
                weights.data = torch.empty_like(weights, memory_format=layout).copy_(weights.data)
        return network

    @contextmanager
    def mixed_precision(self, *, scoring: bool = False) -> Iterator[None]:
        saving = (
            saved_tensors_hooks(lambda x: x.detach().clone(), lambda x: x)
            if self.copies_saved
            else nullcontext()
        )
        # On a CPU, the fused kernel's backward pass in bf16 takes two to four times as long.
        is_slow = self.bf16 and self.device.type == "cpu" and torch.is_grad_enabled()
        # A cached cast would outlive the weights that an optimizer tries and takes back.
        with (
            torch.autocast(self.device.type, torch.bfloat16, self.bf16, cache_enabled=scoring),
            sdpa_kernel(SDPBackend.MATH) if is_slow and not scoring else nullcontext(),
            saving,
        ):
            yield

    def predictor(self, network: Network) -> Predictor:
        """The network in eval mode and f32, taking tensors from any device."""
        if self.device.type == "cpu":
            return network.eval()
        return Relocating(network.eval(), self.device)

    def _runs(self, network: Network, example: tuple[Tensor, ...]) -> bool:
        """A model's own code may rely on the layout (`view`) or on f32 (`numpy`)."""
        trial = self.place(deepcopy(network)).eval()
        try:
            with self.mixed_precision(), torch.no_grad():
                outputs = trial(*(tensor.to(self.device) for tensor in example))
        except MODEL_FAULTS:
            return False
        return not any(output.isnan().any() for output in outputs)

    def _corrupts_the_heap(self, network: Network) -> bool:
        """Without AVX-512, oneDNN's channels-last backward pass overruns a buffer in these."""
        has_avx512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
        if self.device.type != "cpu" or (has_avx512 and "ONEDNN_MAX_CPU_ISA" not in os.environ):
            return False
        return any(
            isinstance(layer, nn.Conv2d)
            and layer.kernel_size == (1, 1)
            and layer.stride != (1, 1)
            and layer.in_channels // layer.groups < 8
            for layer in network.modules()
        )


ON_THE_CPU = Accelerator(torch.device("cpu"), False, False, 256)
"""With none of the faster ways."""


@dataclass(frozen=True)
class Relocating:
    """A network on a GPU, for callers whose tensors are elsewhere."""

    network: Network
    device: torch.device

    def __call__(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return self.network(*(tensor.to(self.device) for tensor in inputs))


def _is_faster_in_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    cpu = torch.cpu.get_capabilities()
    # Intel's AVX-512 multiplies bf16 more slowly than f32, so there it takes AMX.
    unit = "amx_bf16" if "Intel" in cpu.get("cpu_name", "") else "avx512_bf16"
    return bool(cpu.get(unit)) and "ONEDNN_MAX_CPU_ISA" not in os.environ


def _overwrites_saved(network: Network, example: tuple[Tensor, ...]) -> bool:
    saved: list[tuple[Tensor, int]] = []
    home = next(network.parameters()).device
    with (
        torch.enable_grad(),
        saved_tensors_hooks(lambda x: saved.append((x, x._version)), lambda x: x),
    ):
        deepcopy(network).eval()(*(tensor.to(home, copy=True) for tensor in example))
    return any(tensor._version != version for tensor, version in saved)
