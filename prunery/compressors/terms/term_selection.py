"""`term_selection`: drop terms, so that the vocabulary shrinks with the weights."""

import numpy as np

from prunery.compressors.base import Compressor, CutContext, CutSummary
from prunery.compressors.terms.bag_of_words import Texts, kept_count, parts_of, require_classes
from prunery.core.candidate import Candidate
from prunery.models.term_networks import TermLayer
from prunery.spec.cuts import Cut
from prunery.spec.report import LayerWidth


class TermSelection(Compressor):
    def __init__(self, context: CutContext) -> None:
        super().__init__(context)
        self._full = len(parts_of(context.baseline)[1].vocabulary)
        self._by_labels = context.settings.compression.term_ranking == "chi_squared"
        if self._by_labels:
            require_classes(context.baseline)

    def cut(self, parent: Candidate, rate: float) -> Candidate:
        order = np.argsort(-self._importance(parent), kind="stable")
        kept = np.sort(order[: kept_count(self._full, rate)]).tolist()
        cut = Cut(algorithm="term_selection", rate=rate, details={"kept": kept})
        return self.replay(parent.copy(), cut)

    @classmethod
    def replay(cls, candidate: Candidate, cut: Cut) -> Candidate:
        (body, steps), kept = parts_of(candidate), cut.details["kept"]
        body.terms = TermLayer(body.terms.table.weight.data[kept], body.terms.bias.data)
        preprocessing = candidate.preprocessing.model_copy(update={"text": steps.keep(kept)})
        return Candidate(candidate.network.eval(), preprocessing, (*candidate.cuts, cut))

    def describe(self, candidate: Candidate) -> CutSummary:
        left = len(parts_of(candidate)[1].vocabulary)
        width = LayerWidth(layer="terms", before=self._full, after=left, unit="terms")
        return CutSummary(removed=1 - left / self._full, widths=[width])

    def _importance(self, candidate: Candidate) -> np.ndarray:
        texts = Texts.of(self.context.calibration, candidate)
        if self._by_labels:
            from sklearn.feature_selection import chi2

            return np.nan_to_num(chi2(texts.features, texts.labels)[0])
        # The squared change in the first layer's outputs, over all texts, if a term were gone.
        rows = parts_of(candidate)[0].terms.table.weight.numpy(force=True)
        return texts.features.power(2).sum(axis=0) * np.square(rows).sum(axis=1)
