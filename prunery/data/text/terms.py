"""The bag of words: a vocabulary with idf, and sparse rows of length 1."""

import numpy as np
from scipy import sparse

from prunery.data.dataset import Features
from prunery.data.samples import fault
from prunery.inference.terms import PATTERN, EncodedTerms, TermCounts, UnknownLanguage, count_terms
from prunery.spec.preprocessing import Preprocessing
from prunery.spec.text import Terms, TermSteps

IDF_DIGITS = 3
REMEMBERED_VOCABULARIES = 3


class Corpus:
    """Remembers its last counts, since fitting, term selection and folds all ask for the same."""

    def __init__(self, texts: list[str], origin: str) -> None:
        self._texts, self.origin = texts, origin
        self._last: tuple[object, TermCounts] | None = None

    def counts(self, options: Terms, pattern: str) -> TermCounts:
        key = (pattern, options.normalize, options.language, options.weighting, options.parameters)
        if self._last is None or self._last[0] != key:
            try:
                self._last = key, count_terms(self._texts, options, pattern)
            except UnknownLanguage as error:
                raise fault(str(error), "terms.language") from None
        return self._last[1]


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


class TermFeatures(EncodedTerms, Features):
    def __init__(self, corpus: Corpus, steps: TermSteps) -> None:
        self._corpus, self._steps = corpus, steps
        self._others: list[TermFeatures] = []
        super().__init__(corpus.counts(steps.options, steps.pattern), steps)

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
