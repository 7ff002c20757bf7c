"""Texts as position-weighted counts of their terms, in any script."""

from __future__ import annotations

import unicodedata
from array import array
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from typing import TYPE_CHECKING, Any

import numpy as np
import regex
from scipy import sparse, special

from .ragged import padded

if TYPE_CHECKING:
    from prunery.spec.text import Terms, TermSteps

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\u30fc\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = rf"[{_UNSPACED}]\p{{M}}*"
PATTERN = (
    # In a script without spaces, each letter is a token, and so is each pair of neighbours.
    rf"({_LETTER})(?=({_LETTER})?)"
    rf"|((?:(?![{_UNSPACED}])[\p{{L}}\p{{N}}]\p{{M}}*)+|\p{{Extended_Pictographic}})"
)
TEXTS_AT_ONCE = 2000

# Snowball names its stemmers, and simplemma takes codes.
_STEMMERS = """
    ar:arabic ca:catalan cs:czech da:danish de:german el:greek en:english es:spanish et:estonian
    eu:basque fa:persian fi:finnish fr:french ga:irish hi:hindi hu:hungarian hy:armenian
    id:indonesian it:italian lt:lithuanian ne:nepali nl:dutch no:norwegian pl:polish pt:portuguese
    ro:romanian ru:russian sr:serbian sv:swedish ta:tamil tr:turkish
"""
STEMMERS = dict(pair.split(":") for pair in _STEMMERS.split())


class UnknownLanguage(LookupError):
    pass


@dataclass(frozen=True)
class TermCounts:
    terms: dict[str, int]
    """Each term's column."""
    matrix: sparse.csr_array
    """Texts by terms: the sum of gamma over a term's positions, where that is above 0."""


class EncodedTerms:
    """Texts as sparse rows of length 1, over a vocabulary."""

    def __init__(self, counts: TermCounts, steps: TermSteps) -> None:
        rows = counts.matrix[:, [counts.terms.get(term, -1) for term in steps.vocabulary]]
        rows.sort_indices()
        self.lengths: Any = np.diff(rows.indptr)
        rows.data *= np.array(steps.idf, np.float32)[rows.indices]
        # In float64, as a weight far down a sigmoid vanishes when it is squared in float32.
        starts = rows.indptr[:-1][self.lengths > 0]
        norms = np.sqrt(np.add.reduceat(np.square(rows.data, dtype=float), starts))
        rows.data /= np.repeat(norms, self.lengths[self.lengths > 0])
        self._rows: sparse.csr_array = rows

    def take(self, rows: np.ndarray, rng: object = None) -> tuple[np.ndarray, ...]:
        filled, places = padded(self._rows.indptr, rows)
        ids, weights = np.zeros(filled.shape, np.int64), np.zeros(filled.shape, np.float32)
        ids[filled], weights[filled] = self._rows.indices[places], self._rows.data[places]
        return ids, weights


def tokens_of(text: str, pattern: regex.Pattern[str]) -> list[str]:
    tokens = []
    for letter, following, word in pattern.findall(unicodedata.normalize("NFKC", text).lower()):
        tokens.append(word or letter)
        if following:
            tokens.append(letter + following)
    return tokens


def position_weights(positions: np.ndarray, options: Terms) -> np.ndarray:
    """gamma(i), for positions from 1."""
    given = options.parameters
    match options.weighting:
        case "constant":
            return np.ones(len(positions))
        case "linear":
            return np.maximum(given["b"] - positions / given["x_max"], 0)
        case "hyperbolic":
            return given["k1"] / positions
        case "sigmoid":
            k1, k2 = given["k1"], given["k2"]
            return special.expit(k1 * (k2 + 1 - positions)) / special.expit(k1 * k2)


def count_terms(texts: list[str], options: Terms, pattern: str) -> TermCounts:
    reduce, finder = _reducer(options), regex.compile(pattern)
    terms: dict[str, int] = defaultdict(count().__next__)
    columns: dict[str, int] = {}
    blocks = []
    for start in range(0, len(texts), TEXTS_AT_ONCE):
        ids, ends = array("i"), array("i", [0])
        for text in texts[start : start + TEXTS_AT_ONCE]:
            tokens = tokens_of(text, finder)
            for token in tokens:
                if token not in columns:
                    columns[token] = terms[reduce(token)]
            ids.extend(map(columns.__getitem__, tokens))
            ends.append(len(ids))
        positions = np.arange(1, len(ids) + 1) - np.repeat(ends[:-1], np.diff(ends))
        weights = position_weights(positions, options).astype(np.float32)
        shape = (len(ends) - 1, max(len(terms), 1))
        block = sparse.csr_array((weights, np.array(ids, np.int32), np.array(ends)), shape)
        block.sum_duplicates()
        block.eliminate_zeros()
        blocks.append(block.copy())
    for block in blocks:
        # The last column stays empty: it stands for every term that these texts lack.
        block.resize((block.shape[0], len(terms) + 1))
    return TermCounts(dict(terms), sparse.vstack(blocks, format="csr"))


def _reducer(options: Terms) -> Callable[[str], str]:
    language = options.language
    if options.normalize == "none":
        return str
    if options.normalize == "stem":
        import snowballstemmer

        if language in STEMMERS:
            return snowballstemmer.stemmer(STEMMERS[language]).stemWord
        known = list(STEMMERS)
    else:
        from simplemma import lemmatize
        from simplemma.strategies.dictionaries.dictionary_factory import SUPPORTED_LANGUAGES

        if language in SUPPORTED_LANGUAGES:
            return lambda token: lemmatize(token, lang=language).lower()
        known = sorted(SUPPORTED_LANGUAGES)
    raise UnknownLanguage(
        f"Cannot {options.normalize} the language '{language}'. Choose from: {', '.join(known)}."
    )
