"""The stretch of a context that answers a question, scored as SQuAD scores it."""

import re
import string
from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from prunery.core.feed import Tensors
from prunery.inference.spans import Passage, best_windows
from prunery.models.network import Model, tensors_in
from prunery.spec.budget import Allowance
from prunery.spec.preprocessing import OutputSpec
from prunery.tasks.base import LabelLoss, Metric, Task
from prunery.tasks.head import soft_target_loss

ARTICLES = re.compile(r"\b(a|an|the)\b")
WITHOUT_PUNCTUATION = str.maketrans("", "", string.punctuation)


class Questions(Task):
    """A question has a sample for each window of its context. Its answer is the best of theirs."""

    beyond_loaders = "the contexts' texts"

    def text_of(self, frame: Passage) -> tuple[str | None, str]:
        return frame.question, frame.context

    def label_loss(self, model: Model, balanced: Mapping[str, np.ndarray] | None) -> LabelLoss:
        def loss(outputs: Any, targets: Any) -> Tensor:
            starts, ends = tensors_in(outputs)
            tokens = starts.new_tensor(
                list(map(_right_tokens, targets[self.outputs[0].name]))
            ).long()
            return (F.cross_entropy(starts, tokens[:, 0]) + F.cross_entropy(ends, tokens[:, 1])) / 2

        return loss

    def distillation_loss(
        self, outputs: Tensors, taught: Tensors, labelled: Collection[str], temperature: float
    ) -> Tensor:
        return soft_target_loss(torch.cat(outputs), torch.cat(taught), temperature)

    def reads_temperature(self, labelled: Collection[str]) -> bool:
        return True

    def answers(self, name: str, outputs: Mapping[str, Tensor], labels: Any) -> list[Any]:
        starts, ends = (each.numpy() for each in outputs.values())
        return [
            (passage.number, passage.spans_of(start, end, self.outputs[0].may_be_empty)[0])
            for passage, start, end in zip(labels, starts, ends, strict=True)
        ]

    def metrics(self, allowance: Allowance, output: OutputSpec, field: str) -> dict[str, Metric]:
        def overlaps(answers: list[Any], passages: list[Passage]) -> np.ndarray:
            return np.array(
                [
                    (number, span.score, max(word_f1(span.text, at) for at in each.answers or [""]))
                    for (number, span), each in zip(answers, passages, strict=True)
                ]
            )

        def places(*models: list[Any]) -> np.ndarray:
            each = ([(at, span.score, span.start, span.end) for at, span in own] for own in models)
            return np.stack(list(map(np.array, each)), 1)

        def agreements(rows: np.ndarray) -> np.ndarray:
            return (_best(rows[:, 0])[:, 2:] == _best(rows[:, 1])[:, 2:]).all(1).astype(float)

        return {
            "answer_f1": Metric(output.name, overlaps, gather=lambda rows: _best(rows)[:, 2]),
            "agreement": Metric(output.name, places, gather=agreements),
        }


def _best(rows: np.ndarray) -> np.ndarray:
    """Each row starts with its question's number and its score."""
    return rows[best_windows(rows[:, 0], rows[:, 1])]


def word_f1(given: str, right: str) -> float:
    own, true = (
        Counter(ARTICLES.sub(" ", text.lower().translate(WITHOUT_PUNCTUATION)).split())
        for text in (given, right)
    )
    return 2 * (own & true).total() / (own.total() + true.total()) if own or true else 1.0


def _right_tokens(passage: Passage) -> tuple[int, int]:
    """The first token stands for an answer that is not in this window."""
    starts, ends = passage.tokens.T
    start, end = passage.place or (-1, -1)
    inside = np.flatnonzero((starts >= 0) & (ends > start) & (starts < end))
    if not len(inside) or starts[inside[0]] > start + 1 or ends[inside[-1]] < end - 1:
        return 0, 0
    return inside[0], inside[-1]
