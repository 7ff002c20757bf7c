"""`filter_pruning`: remove channels, heads and larger structures, so that the model is smaller."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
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
from prunery.compressors.constants import (
    CHANNEL_HARMS,
    CLEARLY_LESS,
    LARGE_WHOLE_SHARE,
    THOROUGH_SECONDS,
)
from prunery.compressors.drift import drift, outputs_of
from prunery.compressors.scopes import ignored_modules
from prunery.compressors.structures.base import Harm, Structure
from prunery.compressors.structures.blocks import Blocks
from prunery.compressors.structures.residuals import find_branches, last_feature
from prunery.compressors.structures.vocabulary import Vocabulary
from prunery.core.candidate import Candidate
from prunery.core.feed import Tensors
from prunery.core.isolation import without_side_effects
from prunery.costs.base import Cost
from prunery.costs.macs import Macs
from prunery.models.network import Network
from prunery.spec.cuts import Cut
from prunery.spec.idle_keys import no_effect
from prunery.spec.report import Notice, WholeLayer
from prunery.spec.settings import StructureName
from prunery.tasks.features import Feature

log = logging.getLogger(__name__)

ALGORITHM = "filter_pruning"
STRUCTURES: tuple[type[Structure], ...] = (Blocks, Vocabulary)


@dataclass(frozen=True)
class Draft:
    """One way to make a cut, refitted."""

    child: Candidate
    details: dict[str, Any]
    levels: np.ndarray
    unseen_harm: float


class FilterPruning(Compressor):
    """Maps the baseline once. Each cut then measures only its parent."""

    def __init__(self, context: CutContext) -> None:
        super().__init__(context)
        baseline, options = context.baseline, context.settings.compression
        ignored = ignored_modules(baseline.network.body, options.ignored_scopes)
        self._allowed = options.structures or _structures_that_pay(context.cost)
        thorough = (context.settings.search.time_limit_seconds or 0) >= THOROUGH_SECONDS
        with without_side_effects(context.device):
            network = baseline.copy().network.to(context.device).eval()
            self._sampler = Sampler(
                context.calibration, baseline.preprocessing, network, context.device, thorough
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
                draft = self._narrow(child, rate)
                details = draft.details
                child = without_structures(draft.child, details, modules=False)
        return replace(
            child, cuts=(*parent.cuts, Cut(algorithm=ALGORITHM, rate=rate, details=details))
        )

    @classmethod
    def replay(cls, candidate: Candidate, cut: Cut) -> Candidate:
        operate(candidate.network.body, Surgery.model_validate(cut.details))
        for modules in (True, False):
            candidate = without_structures(candidate, cut.details, modules)
        return replace(candidate, cuts=(*candidate.cuts, cut))

    @classmethod
    def retrace(cls, candidate: Candidate, cuts: Sequence[Cut], inputs: Tensors) -> Candidate:
        """Cuts made on an upload know nothing of the class's own sizes or its training heads."""
        network, details = candidate.network, [cut.details for cut in cuts]
        channels = trace_channels(network, inputs, set(), cuts_hidden=True)
        keep = survivors(channels, list(map(Surgery.model_validate, details)))
        operate(network.body, plan_surgery(network.body, channels, keep))
        for structure in STRUCTURES:
            if own := [each[structure.key] for each in details if each.get(structure.key)]:
                structure.retrace(candidate, own, inputs)
        return candidate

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
        gone = tuple(f"{path}." for path in _modules_gone(self._details(candidate)))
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
            warnings=[*_left_whole_warnings(share), *self._idle_structures()],
        )

    def _idle_structures(self) -> Iterator[Notice]:
        named, first = (
            self.context.settings.compression.structures or (),
            len(self._channels.groups),
        )
        kinds = {group.kind for group in self._channels.groups}
        for name in sorted(set(named) - kinds - {each.key for each in self._structures}):
            yield no_effect(f"{name}, in compression.structures,", "it cannot be cut")
        for structure in self._structures:
            places = range(first, first := first + len(structure.pieces))
            if structure.key in named and not any(map(self._cost.can_save, places)):
                why = "compression.cost gains nothing by it" if places else "it cannot be cut"
                yield no_effect(f"{structure.key}, in compression.structures,", why)

    def feature(self, candidate: Candidate) -> Feature | None:
        gone = _modules_gone(self._details(candidate))
        return last_feature(self._branches, gone, self._channels, self._survivors(candidate))

    def _narrow(self, parent: Candidate, rate: float) -> Draft:
        """Drafts the cut with each weighting of channels, and keeps the one that harms least."""
        network, levels = parent.network, self._levels(parent)
        channels = self._channels.narrowed(self._survivors(parent))
        if _modules_gone(self._details(parent)):
            channels = with_fewer_layers(channels, network, self._sampler.probe)
        macs = max(float(self._macs(levels)), 1)
        inputs = self._sampler.draw(parent.preprocessing, macs, channels.operations)
        every_layer = any(each.removes_modules for each in self._structures)
        survey = Survey(network, channels, inputs, every_layer, self._sampler.least_rows)
        batches = self._sampler.for_gradients(inputs, channels.operations)
        saliencies = measure_saliency(network, survey, batches)
        rankings = {
            at: each for at, each in rank_groups(saliencies).items() if at not in self._barred
        }
        harms, hidden = self._harms_of_pieces(parent, levels, inputs)

        drafts: list[Draft] = []
        for weight in CHANNEL_HARMS if harms else CHANNEL_HARMS[:1]:
            own = {at: partial(_weighted, weight, each) for at, each in rankings.items()}
            chosen, keep, spared = self._choose(
                network, channels, levels, rankings, own | harms, rate
            )
            if any(np.array_equal(chosen, each.levels) for each in drafts):
                continue
            child = parent.copy()
            surgery = plan_surgery(child.network.body, channels, keep)
            details = surgery.model_copy(update={"spared": spared}).model_dump(mode="json")
            details |= self._changes(levels, chosen)
            fold(child.network, survey, saliencies, keep)
            operate(child.network.body, surgery)
            child = without_structures(child, details, modules=True)
            refit(child.network, survey, keep, inputs, every_layer=bool(_modules_gone([details])))
            unseen = sum(harms[at](levels[at] - chosen[at]) for at in hidden)
            drafts.append(Draft(child, details, chosen, unseen))
        return self._least_harmful(parent, drafts, inputs)

    def _harms_of_pieces(
        self, parent: Candidate, levels: np.ndarray, inputs: Tensors
    ) -> tuple[dict[int, Harm], list[int]]:
        """By position among the levels, and those that the training samples do not show."""
        harms, hidden = dict[int, Harm](), list[int]()
        first, some = len(self._channels.groups), self._sampler.for_each_piece(inputs)
        for structure, own in self._by_structure(levels):
            with self._quickly():
                measured = structure.harms(parent, own, some)
            harms |= {first + at: harm for at, harm in measured.items()}
            hidden += [] if structure.removes_modules else [first + at for at in measured]
            first += len(own)
        return harms, hidden

    def _changes(self, before: np.ndarray, after: np.ndarray) -> dict[str, Any]:
        pairs = zip(self._by_structure(before), self._by_structure(after), strict=True)
        return {
            structure.key: changes
            for (structure, old), (_, new) in pairs
            if (changes := structure.details(old, new))
        }

    def _least_harmful(self, parent: Candidate, drafts: list[Draft], inputs: Tensors) -> Draft:
        """For the cost that it saves."""
        if len(drafts) == 1:
            return drafts[0]
        batches = self._sampler.others(parent.preprocessing, inputs)
        cost = self._cost(self._levels(parent))

        def price(draft: Draft) -> float:
            after = (outputs_of(draft.child.network, batch) for batch in batches)
            harm = sum(map(drift, before, after)) / len(batches)
            harm = harm * (CLEARLY_LESS if draft is drafts[0] else 1) + draft.unseen_harm
            log.debug("Levels %s do a harm of %.4g", draft.levels.tolist(), harm)
            return harm / max(float(cost - self._cost(draft.levels)), 1e-12)

        with self._quickly():
            before = [outputs_of(parent.network, batch) for batch in batches]
            return min(drafts, key=price)

    def _quickly(self) -> torch.autocast:
        return torch.autocast(self.context.device.type, torch.bfloat16, self.context.bf16)

    def _choose(
        self,
        network: Network,
        channels: ChannelMap,
        levels: np.ndarray,
        rankings: dict[int, Ranking],
        harms: dict[int, Harm],
        rate: float,
    ) -> tuple[np.ndarray, np.ndarray, dict[str, str]]:
        """The levels, and the units to keep. A group whose cut fails its check is spared."""
        spared: dict[str, str] = {}
        while True:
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
            harms = {at: harm for at, harm in harms.items() if at not in unsafe}
            numbers = channels.group_numbers()
            for name, outputs in layer_outputs(channels).items():
                if reason := unsafe.get(numbers[outputs].max()):
                    spared[name] = reason

    def _details(self, candidate: Candidate) -> list[dict[str, Any]]:
        return [cut.details for cut in candidate.cuts]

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


def _weighted(weight: float, ranking: Ranking, count: int) -> float:
    return weight * ranking.harm(count)


def _modules_gone(cuts: Iterable[Mapping[str, Any]]) -> set[str]:
    keys = [structure.key for structure in STRUCTURES if structure.removes_modules]
    return {path for cut in cuts for key in keys for path in cut.get(key, ())}


def without_structures(
    candidate: Candidate, details: Mapping[str, Any], modules: bool
) -> Candidate:
    for structure in STRUCTURES:
        if structure.removes_modules == modules and (own := details.get(structure.key)):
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
        code = "nothing_to_prune"
        what = (
            "No layer of this model can be narrowed, so the search's keys have no effect, and "
            "training's only where a baseline is trained by epochs or INT8 is repaired"
        )
    return [Notice(code=code, message=f"{what}. Each layer left whole gives its reason.")]
