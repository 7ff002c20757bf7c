"""Make up for removed channels, so that a cut model is close to its parent before any training."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from prunery.models.network import Network
from prunery.trainer.pruning.calls import Call, LayerCall, Watcher, named_tensors
from prunery.trainer.pruning.channels import Slot, positions
from prunery.trainer.pruning.saliency import Saliency
from prunery.trainer.pruning.survey import K, Survey, Target, moments


def fold(uncut: Network, survey: Survey, found: Sequence[Saliency], keep: np.ndarray) -> None:
    """Add the weights that read each removed unit to those of the kept units that predict it."""
    tensors, channels = named_tensors(uncut.body), survey.channels
    for saliency in found:
        slot, units = saliency.reading.weight, channels.groups[saliency.reading.group].units
        if keep[units].all() or not _has_one_role(survey, slot.tensor) or not K["FOLD"]:
            continue
        weight = tensors[slot.tensor].movedim(slot.dim, 0)
        columns = torch.from_numpy(positions(channels.slots[slot], units)).to(weight.device)
        removed = torch.from_numpy(np.flatnonzero(~keep[units])).to(weight.device)
        predictors = saliency.predictors(removed).to(weight.dtype)
        weight[columns] += torch.tensordot(predictors.T, weight[columns[removed]], 1)


def _has_one_role(survey: Survey, weight: str) -> bool:
    """False for a weight that is also an embedding table, or is also used transposed."""
    uses = [layer.mixes for layer in survey.channels.layers if layer.weight == weight]
    return all(uses) and not {Slot(weight, 0), Slot(weight, 1)} <= survey.readings.keys()


def refit(child: Network, survey: Survey, keep: np.ndarray, inputs: tuple[Tensor, ...]) -> None:
    """Fit each layer that lost inputs to what it produced in `survey`, and mend batch norms.

    The layers are fitted as the forward pass reaches them, so each corrects those before it.
    """
    with _Refitter(child, survey, keep):
        child(*(tensor.clone() for tensor in inputs))


class _Refitter(Watcher):
    def __init__(self, child: Network, survey: Survey, keep: np.ndarray) -> None:
        super().__init__(child.body)
        self._survey, self._keep = survey, keep

    def on_layer(self, layer: LayerCall) -> Any:
        survey, target = self._survey, self._survey.targets.get(layer.name)
        if target is None or survey.calls[layer.name] > 1 or not _has_one_role(survey, layer.name):
            return layer.call.run()
        if self._kept(Slot(layer.name, layer.input_dim)).all() and not K["ALL"]:
            return layer.call.run()
        outputs = self._kept(Slot(layer.name, 1 - layer.input_dim))
        outputs = outputs.repeat(target.values.shape[-1] // len(outputs))
        wanted = target.values[:, outputs.to(target.values.device)]
        if layer.kind != "transposed" and (patches := _patches(layer, target)) is not None:
            weight = layer.weight.movedim(1 - layer.input_dim, 0)
            current = weight.reshape(layer.groups, -1, patches.shape[-1]).float()
            errors = wanted.unflatten(1, (layer.groups, -1)).transpose(0, 1) - patches @ current.mT
            if K["FIT"]:
                weight += _ridge(patches, errors).mT.reshape(weight.shape)
        result = layer.call.run()
        produced = result.movedim(layer.axis, -1)
        if id(layer.bias) in self.names and produced.shape[:-1] == target.shape:
            shift = (wanted - produced[target.rows]).mean(0).nan_to_num(0, 0, 0)
            layer.bias.add_(shift)  # type: ignore[union-attr]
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
        old_variance, old_mean = self._survey.norms[name]
        if Slot(name, 0) in self._survey.channels.slots:
            kept = self._kept(Slot(name, 0)).to(old_mean.device)
            old_variance, old_mean = old_variance[kept], old_mean[kept]
        variance, mean = moments(call.arg(0, "input"))
        eps, gain = call.arg(7, "eps", 1e-5), call.arg(3, "weight")
        running_variance = call.arg(2, "running_var")
        floor = eps + 0.01 * running_variance
        ratio = ((variance + floor) / (old_variance + floor)).nan_to_num(1, 1, 1)
        running_mean = call.arg(1, "running_mean")
        if K["BN"] == "keep" and id(gain) in self.names:
            running_mean += (mean - old_mean).nan_to_num(0, 0, 0)
            gain *= ((running_variance * ratio + eps) / (running_variance + eps)).sqrt()
        else:
            running_mean.copy_(mean + (running_mean - old_mean) * ratio.sqrt())
        running_variance *= ratio

    def _kept(self, slot: Slot) -> Tensor:
        return torch.from_numpy(self._keep[self._survey.channels.slots[slot]])


def _patches(layer: LayerCall, target: Target) -> Tensor | None:
    """The inputs behind each of the target's rows: (groups, rows, weights of one output)."""
    data, kernel = layer.data, layer.weight.shape[2:]
    if kernel:
        strides, padding, dilations = (
            layer.call.arg(*where)
            for where in ((3, "stride", 1), (4, "padding", 0), (5, "dilation", 1))
        )
        strides, dilations = (np.broadcast_to(each, len(kernel)) for each in (strides, dilations))
        reach = dilations * (np.array(kernel) - 1)
        if isinstance(padding, str):
            total = reach * (padding == "same")
        else:
            total = 2 * np.broadcast_to(padding, len(kernel))
        if total.any():
            data = F.pad(
                data, [int(n) for side in total[::-1] for n in (side // 2, side - side // 2)]
            )
        first = data.ndim - len(kernel)
        for at, (span, stride, dilation) in enumerate(
            zip(reach + 1, strides, dilations, strict=True)
        ):
            data = data.unfold(first + at, int(span), int(stride))[..., :: int(dilation)]
        data = data.movedim(first - 1, -len(kernel) - 1)
    if data.shape[: -len(kernel) - 1] != target.shape:
        return None
    rows = data[target.rows].float()
    return rows.reshape(len(rows), layer.groups, -1).transpose(0, 1)


def _ridge(patches: Tensor, errors: Tensor) -> Tensor:
    """The change of weights that best explains the errors, held back as far as rows are few."""
    _, rows, unknowns = patches.shape
    patches = patches - patches.mean(1, keepdim=True)
    errors = errors - errors.mean(1, keepdim=True)
    gram = patches.mT @ patches if rows >= unknowns else patches @ patches.mT
    diagonal = gram.diagonal(dim1=1, dim2=2)
    diagonal += (
        diagonal.sum(1, keepdim=True) / unknowns * (K["RIDGE0"] + K["RIDGE"] * unknowns / rows)
    )
    factor, failed = torch.linalg.cholesky_ex(gram)
    if rows >= unknowns:
        change = torch.cholesky_solve(patches.mT @ errors, factor)
    else:
        change = patches.mT @ torch.cholesky_solve(errors, factor)
    return torch.where(failed[:, None, None] == 0, change, 0).nan_to_num(0, 0, 0)
