"""`filter_pruning`: remove whole channels and attention heads, so that the model is smaller."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from prunery.models.network import Network
from prunery.spec.cuts import Cut
from prunery.spec.report import Notice
from prunery.trainer.candidate import Candidate
from prunery.trainer.compressors.base import Compressor, Structure, Workbench
from prunery.trainer.pruning import sample
from prunery.trainer.pruning.calls import undisturbed
from prunery.trainer.pruning.channels import ChannelMap
from prunery.trainer.pruning.masking import unsafe_groups
from prunery.trainer.pruning.refit import fold, refit
from prunery.trainer.pruning.saliency import Ranking, Redundancy, measure_redundancy
from prunery.trainer.pruning.scopes import ignored_modules
from prunery.trainer.pruning.summary import layer_widths, whole_layers
from prunery.trainer.pruning.surgery import Surgery, operate, plan_surgery, survivors
from prunery.trainer.pruning.survey import K, Survey
from prunery.trainer.pruning.tracing import trace_channels
from prunery.trainer.pruning.widths import MacModel, choose_widths

ALGORITHM = "filter_pruning"
NOTHING_TO_PRUNE = Notice(
    code="nothing_to_prune",
    message="No layer of this model can be narrowed, so it is delivered at its full width. "
    "The layers left whole each give their reason.",
)


class FilterPruning(Compressor):
    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench)
        network = bench.baseline.copy().network.to(bench.device).eval()
        ignored = ignored_modules(network.body, bench.settings.compression.ignored_scopes)
        with undisturbed(bench.device):
            self._probe = sample.first_batch(bench.calibration, bench.baseline, bench.device)
            self._any_batch = sample.takes_any_batch(network, self._probe)
            if self._any_batch:
                self._probe = tuple(tensor[: sample.PROBE_SAMPLES] for tensor in self._probe)
            channels = trace_channels(network, self._probe, ignored)
        rng = np.random.default_rng(0)
        # Uneven shares, so that no group passes only because another shrank just as much.
        trial = [
            rng.permutation(group.units)[: max(1, int(len(group.units) * rng.uniform(0.2, 0.6)))]
            for group in channels.groups
        ]
        self._channels = channels.leaving_whole(
            unsafe_groups(network, channels, trial, self._probe)
        )
        self._macs = MacModel(self._channels)
        self.can_cut = bool(self._channels.groups)

    def cut(self, parent: Candidate, rate: float) -> Candidate:
        child = parent.copy()
        network = child.network.to(self.bench.device).eval()
        channels = self._channels.narrowed(self._survivors(parent))
        surgery = Surgery(removals=[], attributes={})
        widths = np.array([len(group.units) for group in channels.groups])
        if self.can_cut and self._macs(widths) > self._macs.at_rate(rate):
            with undisturbed(self.bench.device):
                samples = int(np.clip(K["BUDGET"] / self._macs(widths), 32, K["MAXN"]))
                inputs = self._probe
                if self._any_batch:
                    inputs = sample.draw(self.bench.calibration, parent, samples, self.bench.device)
                survey = Survey(network, channels, inputs)
                few = len(inputs[0]) // K["SENS"] or 1
                size = max(1, min(few, int(2e9 / self._macs(widths))))
                batches = [tuple(t[at : at + size] for t in inputs) for at in range(0, few, size)]
                found = measure_redundancy(
                    network, survey, batches if self._any_batch else [inputs]
                )
                keep = self._choose(network, channels, found, rate)
                fold(network, survey, found, keep)
                surgery = plan_surgery(network.body, channels, keep)
                operate(network.body, surgery)
                refit(network, survey, keep, inputs)
        cut = Cut(algorithm=ALGORITHM, rate=rate, details=surgery.model_dump(mode="json"))
        return replace(child, cuts=(*parent.cuts, cut))

    @classmethod
    def replay(cls, candidate: Candidate, cut: Cut) -> Candidate:
        operate(candidate.network.body, Surgery.model_validate(cut.details))
        return replace(candidate, cuts=(*candidate.cuts, cut))

    def describe(self, candidate: Candidate) -> Structure:
        keep = self._survivors(candidate)
        widths = np.array([keep[group.units].sum() for group in self._channels.groups])
        whole = float(self._macs(self._macs.full))
        return Structure(
            removed=1 - float(self._macs(widths)) / whole if whole else 0.0,
            widths=layer_widths(self._channels, keep),
            left_whole=list(whole_layers(self.bench.baseline.network.body, self._channels)),
            warnings=[] if self.can_cut else [NOTHING_TO_PRUNE],
        )

    def _survivors(self, candidate: Candidate) -> np.ndarray:
        cuts = candidate.cuts[len(self.bench.baseline.cuts) :]
        surgeries = [Surgery.model_validate(c.details) for c in cuts if c.algorithm == ALGORITHM]
        return survivors(self._channels, surgeries)

    def _choose(
        self, network: Network, channels: ChannelMap, found: list[Redundancy], rate: float
    ) -> np.ndarray:
        """The units to keep. A group whose cut fails its check is spared, and others pay."""
        readers = defaultdict(list)
        for redundancy in found:
            readers[redundancy.reading.group].append(redundancy)
        rankings = {at: Ranking(redundancies) for at, redundancies in readers.items()}
        before = np.array([len(group.units) for group in channels.groups])
        multiple = self.bench.settings.target.channel_multiple or 1
        while True:
            harms = [rankings[at].harm if at in rankings else None for at in range(len(before))]
            losses = before - choose_widths(self._macs, before, harms, rate, multiple)
            removed = [
                group.units[rankings[at].first(losses[at]) if losses[at] else []]
                for at, group in enumerate(channels.groups)
            ]
            if not (unsafe := unsafe_groups(network, channels, removed, self._probe)):
                return channels.without(removed)
            rankings = {at: ranking for at, ranking in rankings.items() if at not in unsafe}
