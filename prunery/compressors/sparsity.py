"""Unstructured sparsity through NNCF: single weights become zero, and no layer gets narrower."""

from dataclasses import replace
from typing import ClassVar

import nncf
import torch
from nncf.torch.function_hook.pruning.magnitude.algo import get_pruned_modules
from nncf.torch.function_hook.pruning.magnitude.modules import UnstructuredPruningMask
from nncf.torch.function_hook.pruning.rb.modules import binary_mask
from torch import Tensor, nn

from prunery.compressors.base import Compressor, CutContext, CutSummary
from prunery.compressors.constants import BATCH_NORM_MACS, RATE_TOLERANCE, STEEPNESS, SURE
from prunery.compressors.scopes import ignored_modules
from prunery.compressors.weight_masks import Gates, attach, masked_weights, write_zeros
from prunery.core.batch_norm import reestimate_batch_norms
from prunery.core.candidate import Candidate, cpu_copy
from prunery.core.feed import pick_rows
from prunery.core.isolation import silenced
from prunery.core.mac_counter import count_macs
from prunery.models.network import Network
from prunery.spec.cuts import Cut
from prunery.spec.errors import InputError
from prunery.spec.report import LayerWidth, Notice, WholeLayer

ZIPPED_SIZE_ONLY = Notice(
    code="sparsity_saves_no_time",
    message="Sparsity sets weights to zero and removes none. It shrinks the zipped file, and not "
    "the file itself, the MACs or CPU latency. For a faster model, use filter_pruning.",
)


class MagnitudeSparsity(Compressor):
    """Zeroes the smallest weights of the whole network, each relative to its layer's norm."""

    algorithm: ClassVar[str] = "magnitude_sparsity"

    def __init__(self, context: CutContext) -> None:
        super().__init__(context)
        baseline = context.baseline
        preprocessing, body = baseline.preprocessing, baseline.network.body
        batch = next(context.calibration.sample(preprocessing, 2, 2))
        self._example = pick_rows(batch.inputs, [0, -1])
        ignored = ignored_modules(body, context.settings.compression.ignored_scopes)
        spared = {w for name in ignored for w in body.get_submodule(name).parameters(recurse=False)}
        found = self._kept_by_magnitude(baseline.network, 0.0, [])
        self._ignored = [name for name in found if body.get_parameter(name) in spared]
        self._weights = [name for name in found if body.get_parameter(name) not in spared]
        if not self._weights:
            raise _nothing_to_zero("compression.ignored_scopes")
        affordable = BATCH_NORM_MACS // max(
            1, count_macs(cpu_copy(baseline.network), self._example)
        )
        self._batch_norm_samples = max(128, min(affordable, 2048))

    def cut(self, parent: Candidate, rate: float) -> Candidate:
        cut = Cut(algorithm=self.algorithm, rate=rate, details={"weights": self._weights})
        child = parent.copy()
        write_zeros(child.network.to(self.context.device).body)
        kept = self._kept_by_magnitude(child.network, rate, self._ignored)
        weights = {name: child.network.body.get_parameter(name) for name in kept}
        masks = self._blank_masks(child.network.body, cut)
        with torch.no_grad():
            for name, mask in masks.items():
                self._fill(mask, weights[name], kept[name].to(weights[name].device))
        attach(child.network.body, masks)
        batches = self.context.calibration.sample(child.preprocessing, self._batch_norm_samples, 64)
        reestimate_batch_norms(child.network, (b.to(self.context.device).inputs for b in batches))
        return replace(child, cuts=(*parent.cuts, cut))

    @classmethod
    def replay(cls, candidate: Candidate, cut: Cut) -> Candidate:
        body = candidate.network.body
        write_zeros(body)
        attach(body, cls._blank_masks(body, cut))
        return replace(candidate, cuts=(*candidate.cuts, cut))

    @classmethod
    def finished(cls, candidate: Candidate) -> Candidate:
        if not any(masked_weights(candidate.network.body)):
            return candidate
        plain = candidate.copy()
        write_zeros(plain.network.body)
        return plain

    def describe(self, candidate: Candidate) -> CutSummary:
        body = self.finished(candidate).network.body
        widths = [
            LayerWidth(
                layer=name.removesuffix(".weight"),
                before=body.get_parameter(name).numel(),
                after=int(body.get_parameter(name).count_nonzero()),
                unit="non-zero weights",
            )
            for name in self._weights
        ]
        return CutSummary(
            removed=1 - sum(w.after for w in widths) / sum(w.before for w in widths),
            widths=widths,
            left_whole=[
                WholeLayer(layer=name.removesuffix(".weight"), reason="It is in ignored_scopes.")
                for name in self._ignored
            ],
            warnings=[ZIPPED_SIZE_ONLY],
        )

    def identity(self, candidate: Candidate) -> str:
        return str([width.after for width in self.describe(candidate).widths])

    @classmethod
    def _blank_masks(cls, body: nn.Module, cut: Cut) -> dict[str, nn.Module]:
        shapes = {name: body.get_parameter(name).shape for name in cut.details["weights"]}
        return {name: UnstructuredPruningMask(tuple(shape)) for name, shape in shapes.items()}

    def _fill(self, mask: nn.Module, weight: Tensor, kept: Tensor) -> None:
        mask.get_buffer("binary_mask").copy_(kept)

    def _kept_by_magnitude(
        self, network: Network, rate: float, ignored: list[str]
    ) -> dict[str, Tensor]:
        """NNCF's mask for each weight that it can prune, in the body's order."""
        scope = nncf.IgnoredScope(names=[f"body.{name}" for name in ignored])
        mode, copy = nncf.PruneMode.UNSTRUCTURED_MAGNITUDE_GLOBAL, cpu_copy(network)
        try:
            with silenced():
                nncf.prune(
                    copy, mode, ratio=rate, ignored_scope=scope, examples_inputs=self._example
                )
        except nncf.InternalError as error:
            raise _nothing_to_zero("compression.algorithm") from error
        masks = get_pruned_modules(copy)
        return {
            name: masks[f"body.{name}"].binary_mask
            for name, _ in network.body.named_parameters()
            if f"body.{name}" in masks
        }


class RbSparsity(MagnitudeSparsity):
    """Regularization-based sparsity: starts from magnitudes, then learns which weights to keep."""

    algorithm = "rb_sparsity"

    def penalty(self, network: Network) -> Tensor | None:
        gates = [module for module in network.modules() if isinstance(module, Gates)]
        if not gates:
            return None
        opened = torch.stack([binary_mask(each.logits).sum() for each in gates]).sum()
        rate = 1 - opened / sum(each.score.numel() for each in gates)
        return ((rate - gates[0].rate) / RATE_TOLERANCE).square()

    @classmethod
    def _blank_masks(cls, body: nn.Module, cut: Cut) -> dict[str, nn.Module]:
        peers: list[Gates] = []
        names = cut.details["weights"]
        return {name: Gates(body.get_parameter(name).shape, cut.rate, peers) for name in names}

    def _fill(self, mask: nn.Module, weight: Tensor, kept: Tensor) -> None:
        size = weight.abs()
        smallest_kept, largest_zeroed = size.where(kept, size.max()).min(), (size * ~kept).max()
        threshold = ((smallest_kept + largest_zeroed) / 2).clamp_min(torch.finfo().eps)
        # tanh keeps the order of the sure gates, which decides when the rate is made exact.
        logits = SURE * torch.tanh(STEEPNESS / SURE * (size / threshold - 1))
        unit = size[size > 0].mean().nan_to_num(1) / STEEPNESS
        mask.get_buffer("unit").copy_(unit)
        mask.get_parameter("score").copy_(unit * logits)


def _nothing_to_zero(field: str) -> InputError:
    return InputError(
        "Sparsity needs the weights of a convolution, linear layer or embedding, and the model "
        "has none outside ignored_scopes. Ignore fewer layers, or choose another algorithm.",
        code="nothing_to_prune",
        field=field,
    )
