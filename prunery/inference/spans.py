"""From scores for each token to stretches of a text: entities, and answers."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from .answers import Span

PREFIXES = "BIESLU"
PREFIXED = re.compile(f"([{PREFIXES}])-(.+)")
LONGEST_ANSWER = 30
"""In tokens."""

Entity = tuple[str, int, int]
"""Its type, its first word, and the word after its last."""


def entities(tags: Sequence[str]) -> Iterator[Entity]:
    """In BIO, IOB1 or BIOES. A tag with no prefix, such as a part of speech, stands alone."""
    kind, start = None, 0
    for at, tag in enumerate([*tags, "O"]):
        prefix, own = found.groups() if (found := PREFIXED.fullmatch(tag)) else ("S", tag)
        if kind is not None and (own != kind or prefix in "BSU"):
            yield kind, start, at
            kind = None
        if kind is None and tag != "O":
            kind, start = own, at
        if kind is not None and prefix in "ESLU":
            yield kind, start, at + 1
            kind = None


def entity_types(tags: Iterable[str]) -> list[str]:
    return sorted({kind for tag in tags for kind, _, _ in entities([tag])})


@dataclass(frozen=True)
class Sentence:
    text: str
    words: list[tuple[int, int]]
    """Where each starts and ends in the text."""
    positions: list[int]
    """Each word's first token, which answers for it."""
    tags: list[int] | None = None
    """The right classes, if they are known."""

    def spans_of(self, classes: list[str], logits: np.ndarray) -> tuple[Span, ...]:
        chances, spans = softmax(logits[self.positions], 1), []
        for kind, first, after in entities([classes[at] for at in chances.argmax(1)]):
            start, end = self.words[first][0], self.words[after - 1][1]
            score = round(float(chances[first:after].max(1).mean()), 6)
            spans.append(Span(kind, score, start, end, self.text[start:end]))
        return tuple(spans)


@dataclass(frozen=True)
class Passage:
    """A question, with as much of its context as the model can read at once."""

    number: int
    """The question's, which its other passages share."""
    question: str
    context: str
    tokens: np.ndarray
    """(tokens, 2): where each lies in the whole context. -1 for those that are not from it."""
    answers: tuple[str, ...] | None = None
    """The right ones, if they are known. None of them means that there is no answer."""
    place: tuple[int, int] | None = None
    """Where the first of those lies in the context."""

    def spans_of(self, starts: np.ndarray, ends: np.ndarray, may_be_empty: bool) -> tuple[Span]:
        """Its score is the logits' sum or, if there may be no answer, their lead over that."""
        inside = np.flatnonzero(self.tokens[:, 0] >= 0)
        sums = starts[inside, None] + ends[inside]
        lengths = inside - inside[:, None]
        sums[(lengths < 0) | (lengths >= LONGEST_ANSWER)] = -np.inf
        if not sums.size:
            return (Span("answer", -1e9, 0, 0, ""),)
        first, last = inside[list(np.unravel_index(sums.argmax(), sums.shape))]
        start, end = int(self.tokens[first, 0]), int(self.tokens[last, 1])
        score = round(float(sums.max() - may_be_empty * (starts[0] + ends[0])), 5)
        if may_be_empty and score < 0:
            start = end = 0
        return (Span("answer", score, start, end, self.context[start:end]),)


def best_windows(numbers: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """For each question in the order of their numbers, the place of the window that answers it."""
    order = np.lexsort((-scores, numbers))
    return order[np.unique(numbers[order], return_index=True)[1]]
