"""`filter_pruning`: remove whole channels and attention heads, so that the model is smaller."""

from dataclasses import replace

import numpy as np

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
from prunery.compressors.channels.tracing import trace_channels
from prunery.compressors.channels.widths import CostModel, choose_widths
from prunery.compressors.constants import LARGE_WHOLE_SHARE
from prunery.compressors.scopes import ignored_modules
from prunery.core.candidate import Candidate
from prunery.core.isolation import without_side_effects
from prunery.costs.macs import Macs
from prunery.models.network import Network
from prunery.spec.cuts import Cut
from prunery.spec.report import Notice, WholeLayer

ALGORITHM = "filter_pruning"


class FilterPruning(Compressor):
    """Maps the baseline's channels once. Each cut then measures only its parent."""

    def __init__(self, context: CutContext) -> None:
        super().__init__(context)
        baseline, scopes = context.baseline, context.settings.compression.ignored_scopes
        ignored = ignored_modules(baseline.network.body, scopes)
        with without_side_effects(context.device):
            network = baseline.copy().network.to(context.device).eval()
            self._sampler = Sampler(
                context.calibration, baseline.preprocessing, network, context.device
            )
            self._channels = trace_channels(network, self._sampler.probe, ignored)
        self._cost = CostModel(self._channels, context.cost)
        self._macs = CostModel(self._channels, Macs())
        self.can_cut = bool(self._channels.groups)

    def cut(self, parent: Candidate, rate: float) -> Candidate:
        channels, surgery = self._channels.narrowed(self._survivors(parent)), Surgery()
        with without_side_effects(self.context.device):
            child = parent.copy()
            child.network.to(self.context.device).eval()
            if self._cost(channels.widths) > self._cost.at_rate(rate):
                surgery = self._narrow(child, channels, rate)
        cut = Cut(algorithm=ALGORITHM, rate=rate, details=surgery.model_dump(mode="json"))
        return replace(child, cuts=(*parent.cuts, cut))

    @classmethod
    def replay(cls, candidate: Candidate, cut: Cut) -> Candidate:
        operate(candidate.network.body, Surgery.model_validate(cut.details))
        return replace(candidate, cuts=(*candidate.cuts, cut))

    def describe(self, candidate: Candidate) -> CutSummary:
        keep, whole = self._survivors(candidate), float(self._cost(self._cost.full))
        left = float(self._cost(self._channels.narrowed(keep).widths))
        widths = {width.layer: width for width in layer_widths(self._channels, keep)}
        left_whole = list(whole_layers(self.context.baseline.network.body, self._channels))
        for surgery in self._surgeries(candidate):
            for name, reason in surgery.spared.items():
                if name in widths and widths[name].after == widths[name].before:
                    left_whole.append(WholeLayer(layer=widths.pop(name).layer, reason=reason))
        least = float(self._cost(np.ones_like(self._cost.full)))
        return CutSummary(
            whole_share=(share := least / whole if whole and self.can_cut else 1.0),
            removed=1 - left / whole if whole else 0.0,
            widths=list(widths.values()),
            left_whole=left_whole,
            warnings=_left_whole_warnings(share),
        )

    def _narrow(self, child: Candidate, channels: ChannelMap, rate: float) -> Surgery:
        network, macs = child.network, float(self._macs(channels.widths))
        inputs = self._sampler.draw(child.preprocessing, macs, channels.operations)
        survey = Survey(network, channels, inputs)
        batches = self._sampler.for_gradients(inputs, channels.operations)
        saliencies = measure_saliency(network, survey, batches)
        keep, spared = self._choose(network, channels, rank_groups(saliencies), rate)
        surgery = plan_surgery(network.body, channels, keep)
        fold(survey, saliencies, keep)
        operate(network.body, surgery)
        refit(network, survey, keep, inputs)
        return surgery.model_copy(update={"spared": spared})

    def _choose(
        self, network: Network, channels: ChannelMap, rankings: dict[int, Ranking], rate: float
    ) -> tuple[np.ndarray, dict[str, str]]:
        """The units to keep. A group whose cut fails its check is spared, and the others pay."""
        multiple = self.context.channel_multiple
        spared: dict[str, str] = {}
        while True:
            harms = {at: ranking.harm for at, ranking in rankings.items()}
            widths = choose_widths(self._cost, channels.widths, harms, rate, multiple)
            removed = {
                at: channels.groups[at].units[rankings[at].first(count)]
                for at, count in enumerate(channels.widths - widths)
                if count
            }
            if not (unsafe := unsafe_groups(network, channels, removed, self._sampler.probe)):
                return channels.without(removed.values()), spared
            rankings = {at: ranking for at, ranking in rankings.items() if at not in unsafe}
            numbers = channels.group_numbers()
            for name, outputs in layer_outputs(channels).items():
                if reason := unsafe.get(numbers[outputs].max()):
                    spared[name] = reason

    def _surgeries(self, candidate: Candidate) -> list[Surgery]:
        cuts = candidate.cuts[len(self.context.baseline.cuts) :]
        return [Surgery.model_validate(cut.details) for cut in cuts if cut.algorithm == ALGORITHM]

    def _survivors(self, candidate: Candidate) -> np.ndarray:
        return survivors(self._channels, self._surgeries(candidate))


def _left_whole_warnings(share: float) -> list[Notice]:
    if share < LARGE_WHOLE_SHARE:
        return []
    code, what = "much_left_whole", f"{share:.0%} of this model's cost cannot be cut"
    if share == 1:
        code, what = "nothing_to_prune", "No layer of this model can be narrowed"
    return [Notice(code=code, message=f"{what}. Each layer left whole gives its reason.")]
