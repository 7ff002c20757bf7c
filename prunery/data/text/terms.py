"""The bag of words: a vocabulary with idf, and sparse rows of length 1."""

import numpy as np
from scipy import sparse

from prunery.data.dataset import Features
from prunery.data.samples import fault
from prunery.data.text.corpus import PATTERN, Corpus
from prunery.data.text.ragged import padded
from prunery.spec.preprocessing import Preprocessing
from prunery.spec.text import Terms, TermSteps

IDF_DIGITS = 3
REMEMBERED_VOCABULARIES = 3


def fit_terms(corpus: Corpus, rows: np.ndarray, options: Terms, column: str | None) -> TermSteps:
    """The sorted vocabulary of these texts, and its idf."""
    counts = corpus.counts(options, PATTERN)
    texts = np.bincount(counts.matrix[rows].indices, minlength=len(counts.terms)).tolist()
    fewest = options.min_texts or 1
    kept = sorted(term for term, at in counts.terms.items() if texts[at] >= fewest)
    if options.max_terms:
        kept = sorted(
            sorted(kept, key=lambda term: -texts[counts.terms[term]])[: options.max_terms]
        )
    if not kept:
        raise fault(
            f"{corpus.origin} has no word that is in {fewest} or more training texts. "
            "Check dataset.text and dataset.terms.min_texts.",
            "text",
        )
    idf = 1 + np.log((1 + len(rows)) / (1 + np.array([texts[counts.terms[at]] for at in kept])))
    return TermSteps(
        column=column,
        pattern=PATTERN,
        options=options.model_copy(update=options.parameters),
        vocabulary=kept,
        idf=idf.round(IDF_DIGITS).tolist(),
    )


class TermFeatures(Features):
    def __init__(self, corpus: Corpus, steps: TermSteps) -> None:
        self._corpus, self._steps = corpus, steps
        self._others: list[TermFeatures] = []
        counts = corpus.counts(steps.options, steps.pattern)
        rows = counts.matrix[:, [counts.terms.get(term, -1) for term in steps.vocabulary]]
        rows.sort_indices()
        self.lengths = np.diff(rows.indptr)
        rows.data *= np.array(steps.idf, np.float32)[rows.indices]
        # In float64, as a weight far down a sigmoid vanishes when it is squared in float32.
        starts = rows.indptr[:-1][self.lengths > 0]
        norms = np.sqrt(np.add.reduceat(np.square(rows.data, dtype=float), starts))
        rows.data /= np.repeat(norms, self.lengths[self.lengths > 0])
        self._rows: sparse.csr_array = rows

    def take(
        self, rows: np.ndarray, rng: np.random.Generator | None = None
    ) -> tuple[np.ndarray, ...]:
        filled, places = padded(self._rows.indptr, rows)
        ids, weights = np.zeros(filled.shape, np.int64), np.zeros(filled.shape, np.float32)
        ids[filled], weights[filled] = self._rows.indices[places], self._rows.data[places]
        return ids, weights

    def matrix(self, rows: np.ndarray) -> sparse.csr_array:
        return self._rows[rows]

    def under(self, preprocessing: Preprocessing) -> Features:
        steps = preprocessing.text
        assert isinstance(steps, TermSteps)
        for known in (self, *self._others):
            if steps is known._steps or steps == known._steps:
                return known
        self._others = [TermFeatures(self._corpus, steps), *self._others][:REMEMBERED_VOCABULARIES]
        return self._others[0]

    def refit(self, rows: np.ndarray, preprocessing: Preprocessing) -> Preprocessing:
        steps = preprocessing.text
        assert isinstance(steps, TermSteps)
        fitted = fit_terms(self._corpus, rows, steps.options, steps.column)
        return preprocessing.model_copy(update={"text": fitted})
