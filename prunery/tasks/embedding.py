"""Vectors for search. They are kept close to the baseline's, so that the two can be mixed."""

import math
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from torch import Tensor
from torch.nn import functional as F

from prunery.core.feed import Tensors
from prunery.spec.budget import Allowance
from prunery.spec.preprocessing import OutputSpec
from prunery.tasks.base import Metric, Task
from prunery.tasks.constants import FEATURE_WEIGHT, NEIGHBOUR_POOL
from prunery.tasks.head import drift_loss
from prunery.tasks.regression import spearman

RANKED = 10
"""Neighbours that are compared, and passages that nDCG looks at."""
TIE = 1e-5


class Embedding(Task):
    def distillation_loss(
        self, outputs: Tensors, taught: Tensors, labelled: Collection[str], temperature: float
    ) -> Tensor:
        return FEATURE_WEIGHT * drift_loss(outputs[0], taught[0])

    def answers(self, name: str, outputs: Mapping[str, Tensor], labels: Any) -> Tensor:
        return F.normalize(outputs[name].flatten(1))

    def metrics(self, allowance: Allowance, output: OutputSpec, field: str) -> dict[str, Metric]:
        def joined(*parts: np.ndarray) -> np.ndarray:
            return np.hstack(parts)

        name = output.name
        return {
            "cosine": Metric(name, lambda own, other: (own * other).sum(1)),
            "neighbour_recall": Metric(name, joined, gather=_neighbours_kept),
            "spearman": Metric(name, joined, spearman, gather=_similarities),
            "ndcg": Metric(name, joined, gather=_gains),
        }


def _neighbours_kept(rows: np.ndarray) -> np.ndarray:
    """Within seeded pools, so that the time grows only as the samples do."""
    kept, order = np.ones(len(rows)), np.random.default_rng(0).permutation(len(rows))
    for pool in np.array_split(order, math.ceil(len(rows) / NEIGHBOUR_POOL)):
        if not (count := min(RANKED, len(pool) - 1)):
            continue
        own, true = (half @ half.T for half in np.hsplit(rows[pool], 2))
        for table in (own, true):
            np.fill_diagonal(table, -np.inf)
        nearest = np.argpartition(own, -count, 1)[:, -count:]
        furthest = np.partition(true, -count, 1)[:, -count, None]
        kept[pool] = (np.take_along_axis(true, nearest, 1) >= furthest - TIE).mean(1)
    return kept


def _sides(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A row ends with its pair's value and number, its side, and its text's number."""
    rows = rows[np.lexsort((rows[:, -2], rows[:, -3]))]
    whole = np.flatnonzero(rows[:-1, -3] == rows[1:, -3])
    return rows[whole], rows[whole + 1]


def _similarities(rows: np.ndarray) -> np.ndarray:
    first, second = _sides(rows)
    return np.column_stack([first[:, -4], (first[:, :-4] * second[:, :-4]).sum(1)])[..., None]


def _gains(rows: np.ndarray) -> np.ndarray:
    """Each query's nDCG among all the passages of its split."""
    queries, passages = _sides(rows)
    _, firsts, places = np.unique(passages[:, -1], return_index=True, return_inverse=True)
    vectors, discounts = passages[firsts, :-4], 1 / np.log2(np.arange(min(RANKED, len(firsts))) + 2)
    order, gains = np.argsort(queries[:, -1], kind="stable"), []
    for own in np.split(order, np.flatnonzero(np.diff(queries[order, -1])) + 1):
        values = np.zeros(len(vectors))
        values[places[own]] = queries[own, -4]
        ranked = np.argsort(vectors @ -queries[own[0], :-4])[:RANKED]
        if (ideal := np.sort(values)[::-1][:RANKED] @ discounts) > 0:
            gains.append(values[ranked] @ discounts / ideal)
    return np.array(gains) if gains else np.array([math.nan])
