"""`filter_pruning`: remove channels, heads and larger structures, so that the model is smaller."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice
from typing import Any

import numpy as np
import torch

from prunery.compressors.allocation import CostModel, choose_levels
from prunery.compressors.base import Compressor, CutContext, CutSummary
from prunery.compressors.channels.channel_map import ChannelMap
from prunery.compressors.channels.masking import unsafe_groups
from prunery.compressors.channels.ranking import Ranking, rank_groups
from prunery.compressors.channels.refit import fold, refit
from prunery.compressors.channels.saliency import measure_saliency
from prunery.compressors.channels.sample import Sampler
from prunery.compressors.channels.summary import layer_outputs, layer_widths, whole_layers
from prunery.compressors.channels.surgery import Surgery, operate, plan_surgery, survivors
from prunery.compressors.channels.survey import Survey
from prunery.compressors.channels.tracing import trace_channels, with_fewer_layers
from prunery.compressors.constants import CHANNEL_HARM, LARGE_WHOLE_SHARE
from prunery.compressors.scopes import ignored_modules
from prunery.compressors.structures.base import Harm, Structure
from prunery.compressors.structures.blocks import Blocks
from prunery.compressors.structures.residuals import find_branches, last_feature
from prunery.compressors.structures.vocabulary import Vocabulary
from prunery.core.candidate import Candidate
from prunery.core.isolation import without_side_effects
from prunery.costs.base import Cost
from prunery.costs.macs import Macs
from prunery.models.network import Network
from prunery.spec.cuts import Cut
from prunery.spec.report import Notice, WholeLayer
from prunery.spec.settings import StructureName
from prunery.tasks.features import Feature

ALGORITHM = "filter_pruning"
STRUCTURES: tuple[type[Structure], ...] = (Blocks, Vocabulary)


class FilterPruning(Compressor):
    """Maps the baseline once. Each cut then measures only its parent."""

    def __init__(self, context: CutContext) -> None:
        super().__init__(context)
        baseline, options = context.baseline, context.settings.compression
        ignored = ignored_modules(baseline.network.body, options.ignored_scopes)
        self._allowed = options.structures or _structures_that_pay(context.cost)
        with without_side_effects(context.device):
            network = baseline.copy().network.to(context.device).eval()
            self._sampler = Sampler(
                context.calibration, baseline.preprocessing, network, context.device
            )
            probe = self._sampler.probe
            self._channels = trace_channels(network, probe, ignored, "hidden" in self._allowed)
            self._branches = find_branches(network, probe)
            self._structures: list[Structure] = []
            if "blocks" in self._allowed:
                free = [
                    each
                    for each in self._branches
                    if ignored.isdisjoint(name.rpartition(".")[0] for name in each.weights)
                ]
                self._structures.append(Blocks(network, self._channels, free, probe))
            if "vocabulary" in self._allowed:
                self._structures.append(Vocabulary(context, self._channels, ignored))
        self._pieces = [piece for structure in self._structures for piece in structure.pieces]
        self._macs = CostModel(self._channels, Macs(), self._pieces)
        self._barred = {
            at: f"Its {group.kind} are not in compression.structures."
            for at, group in enumerate(self._channels.groups)
            if group.kind not in self._allowed
        }
        self.can_cut = len(self._macs.full) > len(self._barred)

    @cached_property
    def _cost(self) -> CostModel:
        return CostModel(self._channels, self.context.cost, self._pieces)

    def cut(self, parent: Candidate, rate: float) -> Candidate:
        with without_side_effects(self.context.device):
            child, details = parent.copy(), Surgery().model_dump(mode="json")
            child.network.to(self.context.device).eval()
            if self._cost(self._levels(parent)) > self._cost.at_rate(rate):
                child, details = self._narrow(child, rate)
        return replace(
            child, cuts=(*parent.cuts, Cut(algorithm=ALGORITHM, rate=rate, details=details))
        )

    @classmethod
    def replay(cls, candidate: Candidate, cut: Cut) -> Candidate:
        operate(candidate.network.body, Surgery.model_validate(cut.details))
        return replace(without_structures(candidate, cut.details), cuts=(*candidate.cuts, cut))

    def describe(self, candidate: Candidate) -> CutSummary:
        keep, levels, cost = self._survivors(candidate), self._levels(candidate), self._cost
        channels = self._channels.leaving_whole(self._barred)
        widths = {width.layer: width for width in layer_widths(channels, keep)}
        left_whole = list(whole_layers(self.context.baseline.network.body, channels))
        for surgery in map(Surgery.model_validate, self._details(candidate)):
            for name, reason in surgery.spared.items():
                if name in widths and widths[name].after == widths[name].before:
                    left_whole.append(WholeLayer(layer=widths.pop(name).layer, reason=reason))
        others = [width for each, own in self._by_structure(levels) for width in each.widths(own)]
        gone = tuple(
            f"{path}." for cut in self._details(candidate) for path in cut.get("blocks", ())
        )
        least = [
            width if at in self._barred else 1 for at, width in enumerate(self._channels.widths)
        ]
        least += [piece.ladder[-1] for piece in self._pieces]
        whole = float(cost(cost.full))
        share = float(cost(np.array(least))) / whole if whole and self.can_cut else 1.0
        return CutSummary(
            removed=1 - float(cost(levels)) / whole if whole else 0.0,
            whole_share=share,
            widths=[
                *(each for each in widths.values() if not f"{each.layer}.".startswith(gone)),
                *others,
            ],
            left_whole=left_whole,
            warnings=_left_whole_warnings(share),
        )

    def feature(self, candidate: Candidate) -> Feature | None:
        gone = {path for cut in self._details(candidate) for path in cut.get("blocks", ())}
        return last_feature(self._branches, gone, self._channels, self._survivors(candidate))

    def _narrow(self, child: Candidate, rate: float) -> tuple[Candidate, dict[str, Any]]:
        network, levels = child.network, self._levels(child)
        channels = self._channels.narrowed(self._survivors(child))
        if any("blocks" in cut for cut in self._details(child)):
            channels = with_fewer_layers(channels, network, self._sampler.probe)
        macs = max(float(self._macs(levels)), 1)
        inputs = self._sampler.draw(child.preprocessing, macs, channels.operations)
        survey = Survey(network, channels, inputs, every_layer="blocks" in self._allowed)
        batches = self._sampler.for_gradients(inputs, channels.operations)
        saliencies = measure_saliency(network, survey, batches)
        rankings = {
            at: each for at, each in rank_groups(saliencies).items() if at not in self._barred
        }

        harms: dict[int, Harm] = {}
        first, some = len(channels.groups), self._sampler.for_each_piece(inputs)
        for structure, own in self._by_structure(levels):
            with torch.autocast(self.context.device.type, torch.bfloat16, self.context.bf16):
                measured = structure.harms(child, own, some)
            harms |= {first + at: harm for at, harm in measured.items()}
            first += len(own)
        chosen, keep, spared = self._choose(network, channels, levels, rankings, harms, rate)

        surgery = plan_surgery(network.body, channels, keep).model_copy(update={"spared": spared})
        details = surgery.model_dump(mode="json")
        for (structure, old), (_, new) in zip(
            *map(self._by_structure, (levels, chosen)), strict=True
        ):
            if changes := structure.details(old, new):
                details[structure.key] = changes
        fold(survey, saliencies, keep)
        operate(network.body, surgery)
        child = without_structures(child, {"blocks": details.get("blocks")})
        refit(network, survey, keep, inputs, every_layer="blocks" in details)
        return without_structures(child, details | {"blocks": None}), details

    def _choose(
        self,
        network: Network,
        channels: ChannelMap,
        levels: np.ndarray,
        rankings: dict[int, Ranking],
        other_harms: dict[int, Harm],
        rate: float,
    ) -> tuple[np.ndarray, np.ndarray, dict[str, str]]:
        """The levels, and the units to keep. A group whose cut fails its check is spared."""
        spared: dict[str, str] = {}
        while True:
            harms = {at: partial(_whole_harm, each) for at, each in rankings.items()} | other_harms
            chosen = choose_levels(self._cost, levels, harms, rate, self.context.channel_multiple)
            removed = {
                at: group.units[rankings[at].first(count)]
                for at, (group, count) in enumerate(
                    zip(channels.groups, levels - chosen, strict=False)
                )
                if count
            }
            if not (unsafe := unsafe_groups(network, channels, removed, self._sampler.probe)):
                return chosen, channels.without(removed.values()), spared
            rankings = {at: ranking for at, ranking in rankings.items() if at not in unsafe}
            numbers = channels.group_numbers()
            for name, outputs in layer_outputs(channels).items():
                if reason := unsafe.get(numbers[outputs].max()):
                    spared[name] = reason

    def _details(self, candidate: Candidate) -> list[dict[str, Any]]:
        cuts = candidate.cuts[len(self.context.baseline.cuts) :]
        return [cut.details for cut in cuts if cut.algorithm == ALGORITHM]

    def _survivors(self, candidate: Candidate) -> np.ndarray:
        return survivors(
            self._channels, list(map(Surgery.model_validate, self._details(candidate)))
        )

    def _levels(self, candidate: Candidate) -> np.ndarray:
        levels, cuts = (
            self._channels.narrowed(self._survivors(candidate)).widths.tolist(),
            self._details(candidate),
        )
        for each in self._structures:
            levels += each.levels([cut[each.key] for cut in cuts if each.key in cut])
        return np.array(levels, int)

    def _by_structure(self, levels: np.ndarray) -> Iterator[tuple[Structure, list[int]]]:
        rest = iter(levels[len(self._channels.groups) :].tolist())
        return ((each, list(islice(rest, len(each.pieces)))) for each in self._structures)


def _whole_harm(ranking: Ranking, count: int) -> float:
    return CHANNEL_HARM * ranking.harm(count)


def without_structures(candidate: Candidate, details: Mapping[str, Any]) -> Candidate:
    for structure in STRUCTURES:
        if own := details.get(structure.key):
            candidate = structure.replay(candidate, own)
    return candidate


def _structures_that_pay(cost: Cost) -> list[StructureName]:
    """The hidden size is left out: every layer loses by it, and recovers slowly."""
    always: list[StructureName] = ["channels", "heads", "vocabulary"]
    return [*always, "blocks"] if cost.is_time else always


def _left_whole_warnings(share: float) -> list[Notice]:
    if share < LARGE_WHOLE_SHARE:
        return []
    code, what = "much_left_whole", f"{share:.0%} of this model's cost cannot be cut"
    if share == 1:
        code, what = "nothing_to_prune", "No layer of this model can be narrowed"
    return [Notice(code=code, message=f"{what}. Each layer left whole gives its reason.")]
