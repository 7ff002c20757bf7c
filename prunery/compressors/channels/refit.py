"""Make up for removed channels, so that a cut model is close to its parent before any training."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from prunery.compressors.channels.calls import Call, LayerCall, Watcher, named_tensors
from prunery.compressors.channels.channel_map import Slot, positions
from prunery.compressors.channels.saliency import Saliency
from prunery.compressors.channels.survey import LayerOutput, Survey, moments
from prunery.compressors.constants import LEAST_RIDGE, RIDGE
from prunery.core.feed import Tensors
from prunery.models.network import Network


def fold(child: Network, survey: Survey, saliencies: Sequence[Saliency], keep: np.ndarray) -> None:
    """Add the weights that read each removed unit to those of the kept units that predict it.

    This comes before the cut. It has few unknowns, so it is sound even where the sample is too
    small for the full fit to add much.
    """
    channels, tensors = survey.channels, _stored_tensors(child)
    for saliency in saliencies:
        slot, units = saliency.reading.weight, channels.groups[saliency.reading.group].units
        if not keep[units].all() and slot.tensor in tensors and _has_one_role(survey, slot.tensor):
            weight = tensors[slot.tensor].movedim(slot.dim, 0)
            columns = torch.tensor(positions(channels.slots[slot], units), device=weight.device)
            removed = torch.tensor(np.flatnonzero(~keep[units]), device=weight.device)
            lost = weight[columns[removed]]
            gained = saliency.handed_over(removed, lost.flatten(1)).to(weight.dtype)
            weight[columns] += gained.unflatten(1, lost.shape[1:])


def refit(
    child: Network, survey: Survey, keep: np.ndarray, inputs: Tensors, every_layer: bool
) -> None:
    """Fit every layer, or each that lost inputs, to what it produced, and mend batch norms.

    The layers are fitted as the forward pass reaches them, so each corrects those before it.
    """
    with _Refitter(child, survey, keep, every_layer):
        child(*(tensor.clone() for tensor in inputs))


def _stored_tensors(network: Network) -> dict[str, Tensor]:
    """A change to any other would be lost when the model is read back."""
    stored = network.body.state_dict().keys()
    return {name: tensor for name, tensor in named_tensors(network.body).items() if name in stored}


def _has_one_role(survey: Survey, weight: str) -> bool:
    """False for a weight that is computed, is also an embedding, or is also used transposed."""
    if weight in survey.computed:
        return False
    uses = [layer.mixes for layer in survey.channels.layers if layer.weight == weight]
    return all(uses) and not {Slot(weight, 0), Slot(weight, 1)} <= survey.readings.keys()


class _Refitter(Watcher):
    def __init__(self, child: Network, survey: Survey, keep: np.ndarray, every_layer: bool) -> None:
        super().__init__(child.body)
        self._survey, self._keep, self._every_layer = survey, keep, every_layer
        self._stored = _stored_tensors(child)

    def on_layer(self, layer: LayerCall) -> Any:
        survey, target = self._survey, self._survey.targets.get(layer.name)
        if target is None or survey.calls[layer.name] > 1 or not _has_one_role(survey, layer.name):
            return layer.call.run()
        if (
            not self._every_layer
            and self._kept(Slot(layer.name, layer.input_dim), layer.data).all()
        ):
            return layer.call.run()
        outputs = self._kept(Slot(layer.name, 1 - layer.input_dim), layer.data)
        wanted = target.values[:, outputs.repeat(target.values.shape[1] // len(outputs))]
        bias = layer.bias if self.names.get(id(layer.bias)) in self._stored else None
        may_fit = layer.kind != "transposed" and layer.name in self._stored
        if may_fit and (patches := _patches(layer, target)) is not None:
            weight = layer.weight.movedim(1 - layer.input_dim, 0)
            current = weight.reshape(layer.groups, -1, patches.shape[-1]).float()
            errors = wanted.unflatten(1, (layer.groups, -1)).transpose(0, 1) - patches @ current.mT
            if layer.bias is not None or layer.name in survey.normalised:
                # The bias or the batch norm takes up a constant error.
                patches -= patches.mean(1, keepdim=True)
                errors -= errors.mean(1, keepdim=True)
            weight += _ridge(patches, errors).mT.reshape(weight.shape)
        result = layer.call.run()
        produced = result.movedim(layer.axis, -1)
        if bias is not None and bias.ndim == 1 and produced.shape[:-1] == target.shape:
            shift = (wanted - produced[target.rows]).mean(0).nan_to_num(0, 0, 0)
            bias += shift
            produced += shift
        return result

    def on_call(self, call: Call) -> Any:
        if call.name == "batch_norm":
            name = self.names.get(id(call.arg(1, "running_mean")), "")
            if self._survey.calls[name] == 1:
                self._mend_norm(call, name)
        return call.run()

    def _mend_norm(self, call: Call, name: str) -> None:
        """Move the statistics as the cut moved them on this sample, which cancels its noise."""
        data, (old_mean, old_variance) = call.arg(0, "input"), self._survey.norms[name]
        if Slot(name, 0) in self._survey.channels.slots:
            kept = self._kept(Slot(name, 0), data)
            old_mean, old_variance = old_mean[kept], old_variance[kept]
        mean, variance = moments(data)
        running_mean, running_variance = call.arg(1, "running_mean"), call.arg(2, "running_var")
        prior = running_variance * (0.01 + 4 / data[:, 0].numel()) + 1e-12
        ratio = ((variance + prior) / (old_variance + prior)).nan_to_num(1, 1, 1)
        moved = mean + (running_mean - old_mean) * ratio.sqrt()
        running_mean.copy_(moved.where(moved.isfinite(), running_mean))
        running_variance *= ratio

    def _kept(self, slot: Slot, beside: Tensor) -> Tensor:
        return torch.tensor(self._keep[self._survey.channels.slots[slot]], device=beside.device)


def _patches(layer: LayerCall, target: LayerOutput) -> Tensor | None:
    """The inputs behind each of the target's rows: (groups, rows, weights of one output).

    None if the cut changed which samples reach the layer, as in a mixture of experts.
    """
    windows = layer.data if layer.kind == "linear" else _windows(layer)
    if windows.shape[: layer.axis] != target.shape:
        return None
    rows = windows[target.rows].float()
    return rows.reshape(len(rows), layer.groups, -1).transpose(0, 1)


def _windows(layer: LayerCall) -> Tensor:
    """A convolution's input as a view: (samples, *output positions, channels, *kernel)."""
    kernel, padding = np.array(layer.weight.shape[2:]), layer.call.arg(4, "padding", 0)
    strides = np.broadcast_to(layer.call.arg(3, "stride", 1), len(kernel)).tolist()
    dilations = np.broadcast_to(layer.call.arg(5, "dilation", 1), len(kernel)).tolist()
    reach = (kernel - 1) * dilations
    if isinstance(padding, str):
        margins = reach * (padding == "same")
    else:
        margins = 2 * np.broadcast_to(padding, len(kernel))
    sides = [side for both in margins[::-1].tolist() for side in (both // 2, both - both // 2)]
    data = F.pad(layer.data, sides) if any(sides) else layer.data
    for span, stride, dilation in zip((reach + 1).tolist(), strides, dilations, strict=True):
        data = data.unfold(data.ndim - len(kernel), span, stride)[..., ::dilation]
    return data.movedim(-2 * len(kernel) - 1, layer.axis)


def _ridge(patches: Tensor, errors: Tensor) -> Tensor:
    """The change of weights that best explains the errors, held back as far as rows are few."""
    _, rows, unknowns = patches.shape
    # With fewer rows than unknowns, the dual form has the smaller matrix.
    gram = patches.mT @ patches if rows >= unknowns else patches @ patches.mT
    diagonal = gram.diagonal(dim1=1, dim2=2)
    diagonal += diagonal.sum(1, keepdim=True) * (LEAST_RIDGE / unknowns + RIDGE / rows)
    factor, failed = torch.linalg.cholesky_ex(gram)
    if rows >= unknowns:
        change = torch.cholesky_solve(patches.mT @ errors, factor)
    else:
        change = patches.mT @ torch.cholesky_solve(errors, factor)
    return torch.where(failed[:, None, None] == 0, change, 0).nan_to_num(0, 0, 0)
