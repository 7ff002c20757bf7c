"""Try a cut on a copy, against the uncut model with the same channels masked."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils import _pytree as pytree

from prunery.compressors.channels.calls import Call, LayerCall, Watcher
from prunery.compressors.channels.channel_map import ChannelMap, Slot, Units
from prunery.compressors.channels.rules import NORM_WEIGHTS, STATISTICS
from prunery.compressors.channels.surgery import operate, plan_surgery
from prunery.compressors.constants import MASKING_TOLERANCE
from prunery.core.isolation import without_cudnn, without_side_effects
from prunery.models.network import Network
from prunery.models.refusals import MODEL_FAULTS
from prunery.spec.errors import is_out_of_memory


def trial_cut(channels: ChannelMap) -> dict[int, Units]:
    """Some units of each group: uneven shares, so none passes because another shrank as much."""
    rng = np.random.default_rng(0)
    return {
        at: rng.permutation(group.units)[: max(1, int(len(group.units) * rng.uniform(0.2, 0.6)))]
        for at, group in enumerate(channels.groups)
    }


def unsafe_groups(
    network: Network, channels: ChannelMap, removed: dict[int, Units], inputs: tuple[Tensor, ...]
) -> dict[int, str]:
    """Why each group cannot lose its `removed` units, by position. The others can, all together.

    One trial is enough when all is well. Otherwise the groups are halved to find the culprits.
    """
    safe: list[int] = []
    unsafe: dict[int, str] = {}

    def admit(groups: list[int]) -> None:
        keep = channels.without(removed[at] for at in safe + groups)
        if (fault := _fault(network, channels, keep, inputs)) is None:
            safe.extend(groups)
        elif len(groups) == 1:
            unsafe[groups[0]] = fault
        else:
            admit(groups[: len(groups) // 2])
            admit(groups[len(groups) // 2 :])

    if removed:
        admit(list(removed))
    return unsafe


def _fault(
    network: Network, channels: ChannelMap, keep: np.ndarray, inputs: tuple[Tensor, ...]
) -> str | None:
    narrow = deepcopy(network)
    try:
        operate(narrow.body, plan_surgery(network.body, channels, keep))
        cut = _Recorder(narrow).record(inputs)
        masked = _Masker(network, channels, keep).record(inputs)
        if channels.trains:
            _Recorder(narrow.train()).record(inputs)
    except (*MODEL_FAULTS, StopIteration) as error:
        # If the uncut model fails in the same way, the fault is not the cut's, and must be seen.
        _Recorder(network).record(inputs)
        if is_out_of_memory(error):
            raise
        cause = str(error).partition("\n")[0][:200].rstrip(".") or type(error).__name__
        return (
            f"A trial cut did not run: {cause}. "
            "If the forward pass holds a fixed size, take it from the tensor or write -1."
        )
    if len(cut) != len(masked) or not all(map(_agree, cut, masked)):
        return "A trial cut gave other results than the same channels masked."
    return None


def _agree(cut: Tensor, masked: Tensor) -> bool:
    if cut.shape != masked.shape:
        return False
    cut, masked = (tensor.float().nan_to_num(0, 0, 0) for tensor in (cut, masked))
    return bool((cut - masked).norm() <= MASKING_TOLERANCE * masked.norm())


class _Recorder(Watcher):
    """Keeps each layer's input as well as the outputs, in which a fault may be too faint to see."""

    def __init__(self, network: Network) -> None:
        super().__init__(network.body)
        self._network = network
        self._seen: list[Tensor] = []

    def record(self, inputs: tuple[Tensor, ...]) -> list[Tensor]:
        inputs = tuple(tensor.clone() for tensor in inputs)
        with without_side_effects(inputs[0].device), _full_precision(inputs[0].device), self:
            outputs = self._network(*inputs)
        return [*self._seen, *outputs]

    def on_layer(self, layer: LayerCall) -> Any:
        self._seen.append(layer.data.clone())
        return layer.call.run()

    def on_call(self, call: Call) -> Any:
        # Dropout that stays on in eval mode would drop other elements of a narrower tensor.
        return call.arg(0, "input") if "dropout" in call.name else call.run()


class _Masker(_Recorder):
    """Zeroes the removed channels at each layer's input, and hides them from statistics."""

    def __init__(self, network: Network, channels: ChannelMap, keep: np.ndarray) -> None:
        super().__init__(network)
        self._keep, self._slots = keep, channels.slots
        self._layers = (layer for layer in channels.layers if len(layer.inputs))
        self._statistics = iter(channels.statistics)

    def on_layer(self, layer: LayerCall) -> Any:
        kept = self._kept(next(self._layers).inputs, layer.data)
        data = layer.data.index_select(layer.axis, kept)
        self._seen.append(data)
        if layer.kind == "recurrent":
            layer = replace(layer, call=self._with_masked_weights(layer.call))
        return layer.run(torch.zeros_like(layer.data).index_copy_(layer.axis, kept, data))

    def on_call(self, call: Call) -> Any:
        if call.name not in STATISTICS or (entry := next(self._statistics)) is None:
            return super().on_call(call)
        (axis, units), data = entry, call.arg(0, "input")
        kept = self._kept(units, data)
        call = call.with_arg(0, "input", data.index_select(axis, kept))
        if call.name not in NORM_WEIGHTS:
            return call.run()
        grouped = call.name == "group_norm"
        for position, keyword in zip(NORM_WEIGHTS[call.name], ("weight", "bias"), strict=False):
            if (vector := call.arg(position, keyword)) is not None:
                vector = vector.index_select(0 if grouped else axis, kept)
                call = call.with_arg(position, keyword, vector)
        if grouped and call.arg(1, "num_groups") == len(units):
            call = call.with_arg(1, "num_groups", len(kept))
        elif call.name in ("layer_norm", "rms_norm"):
            shape = list(call.arg(1, "normalized_shape"))
            shape[axis] = len(kept)
            call = call.with_arg(1, "normalized_shape", shape)
        return torch.zeros_like(data).index_copy_(axis, kept, call.run())

    def _with_masked_weights(self, call: Call) -> Call:
        def masked(weight: Tensor) -> Tensor:
            units = self._slots.get(Slot(self.names.get(id(weight), ""), 1))
            return weight if units is None else weight * weight.new_tensor(self._keep[units])

        return replace(call, args=pytree.tree_map_only(Tensor, masked, call.args))

    def _kept(self, units: Units, data: Tensor) -> Tensor:
        return torch.from_numpy(np.flatnonzero(self._keep[units])).to(data.device)


@contextmanager
def _full_precision(device: torch.device) -> Iterator[None]:
    """By default cuDNN rounds a convolution's operands to about the tolerance."""
    with without_cudnn() if device.type == "cuda" else nullcontext():
        yield
