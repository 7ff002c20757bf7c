"""Order a group's units by the harm of removing each, given those removed before it."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from prunery.compressors.channels.saliency import Saliency

BLOCK = 256


class Ranking:
    """One group's units, least harmful first, worked out only as far as they are asked for.

    Each removal makes its likes less redundant and hands them its stakes, so of two duplicates
    only one is cheap. The updates are kept as the columns of a Cholesky factor, and applied a
    block at a time, so that a step reads only what fits in the cache.
    """

    def __init__(self, saliencies: Sequence[Saliency]) -> None:
        self._precisions = [each.precision.cpu().numpy() for each in saliencies]
        self._stakes = np.stack([each.stakes.cpu().numpy() for each in saliencies])
        self._diagonal = np.stack([precision.diagonal() for precision in self._precisions])
        self._factor = np.empty((len(saliencies), BLOCK, self._stakes.shape[1]), np.float32)
        self._order: list[int] = []
        self._harms = [0.0]

    def harm(self, count: int) -> float:
        while len(self._order) < count:
            self._remove_next()
        return self._harms[count]

    def first(self, count: int) -> list[int]:
        self.harm(count)
        return self._order[:count]

    def _remove_next(self) -> None:
        harms = (self._stakes / np.maximum(self._diagonal, 1e-6)).sum(0)
        harms[self._order] = np.inf
        unit, pending = int(harms.argmin()), len(self._order) % BLOCK
        if self._order and not pending:
            pairs = zip(self._precisions, self._factor, strict=True)
            self._precisions = [precision - factor.T @ factor for precision, factor in pairs]
        done = self._factor[:, :pending]
        column = np.stack([precision[unit] for precision in self._precisions])
        column -= (done[:, None, :, unit] @ done)[:, 0]
        pivot = np.maximum(column[:, unit, None], 1e-6)
        self._stakes += (column / pivot) ** 2 * self._stakes[:, unit, None]
        self._diagonal -= column**2 / pivot
        self._factor[:, pending] = column / np.sqrt(pivot)
        self._order.append(unit)
        self._harms.append(self._harms[-1] + float(harms[unit]))


def rank_groups(saliencies: Sequence[Saliency]) -> dict[int, Ranking]:
    """By the group's position. The harm to all the layers that read a group adds up."""
    readers = defaultdict(list)
    for saliency in saliencies:
        readers[saliency.reading.group].append(saliency)
    return {group: Ranking(each) for group, each in readers.items()}
