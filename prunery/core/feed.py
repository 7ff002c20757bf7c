"""Batches of tensors, from a split or from the user's loader."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Protocol, Self

import numpy as np
import torch
from torch import Tensor
from torch.utils import _pytree as pytree

from prunery.core.constants import SORTED_POOL
from prunery.data.dataset import Split
from prunery.spec.preprocessing import Preprocessing

Tensors = tuple[Tensor, ...]


@dataclass(frozen=True)
class Batch:
    inputs: tuple[Tensor, ...]
    targets: Any
    """Labels by output name, or whatever the user's loader gives their loss."""
    rows: Tensor | None = None
    """The samples' places in the training data, if they look the same in every epoch."""
    is_labelled: bool = True

    def __len__(self) -> int:
        return len(self.inputs[0])

    def part(self, rows: slice) -> Self:
        targets = {name: values[rows] for name, values in self.targets.items()}
        own = None if self.rows is None else self.rows[rows]
        return replace(self, inputs=tuple(x[rows] for x in self.inputs), targets=targets, rows=own)

    def to(self, device: torch.device) -> Self:
        inputs, targets = pytree.tree_map_only(
            Tensor, lambda tensor: tensor.to(device), (self.inputs, self.targets)
        )
        return replace(self, inputs=inputs, targets=targets)


class OrderedFeed(Protocol):
    def in_order(self, preprocessing: Preprocessing, size: int) -> Iterator[Batch]:
        """Every sample once, unchanged, always in the same order."""


class Feed(OrderedFeed, Protocol):
    """A source of batches. A user's loader keeps its own batch size and order."""

    def __len__(self) -> int:
        """The number of samples."""

    def shuffled(
        self, preprocessing: Preprocessing, size: Callable[[], int], seed: int
    ) -> Iterator[Batch]:
        """One epoch of training batches. `size` is asked before each."""

    def sample(self, preprocessing: Preprocessing, samples: int, size: int) -> Iterator[Batch]:
        """The same random selection of about `samples` samples each time, unchanged."""


class SplitFeed:
    """Slices whole batches out of a split, with no work per sample."""

    def __init__(
        self, split: Split, *, numbered: bool = False, stratified: bool = False, mixed: bool = False
    ) -> None:
        """`mixed` makes the first batches `in_order` a fair sample, unless they go by length."""
        self.split, self.is_mixed = split, mixed and split.features.lengths is None
        self._numbered, self._stratified = numbered, stratified

    def __len__(self) -> int:
        return len(self.split)

    def shuffled(
        self, preprocessing: Preprocessing, size: Callable[[], int], seed: int
    ) -> Iterator[Batch]:
        split, rng = self.split.under(preprocessing), np.random.default_rng(seed)
        if self._stratified:
            order = _classes_in_turn(next(iter(split.labels.values())), rng)
        else:
            order = self._like_lengths_together(rng.permutation(len(split)), size(), rng)
        start = 0
        while start < len(order):
            end = start + size()
            # Batch norm cannot train on one sample, so a last one joins the batch before it.
            end += end == len(order) - 1
            yield self._batch(split, order[start:end], rng if split.features.augments else None)
            start = end

    def in_order(self, preprocessing: Preprocessing, size: int) -> Iterator[Batch]:
        if self.is_mixed:
            return self.sample(preprocessing, len(self), size)
        return self._batches(preprocessing, np.arange(len(self)), size)

    def sample(self, preprocessing: Preprocessing, samples: int, size: int) -> Iterator[Batch]:
        chosen = np.random.default_rng(0).permutation(len(self))[:samples]
        return self._batches(preprocessing, chosen, size)

    def _batches(
        self, preprocessing: Preprocessing, indices: np.ndarray, size: int
    ) -> Iterator[Batch]:
        split = self.split.under(preprocessing)
        for part in np.array_split(self._by_length(indices), -(-len(indices) // size)):
            yield self._batch(split, part, None)

    def _batch(self, split: Split, indices: np.ndarray, rng: np.random.Generator | None) -> Batch:
        targets = split.targets(indices, rng)
        return Batch(
            inputs=tuple(map(torch.from_numpy, split.inputs(indices, rng))),
            targets={
                name: torch.from_numpy(y) if isinstance(y, np.ndarray) else y
                for name, y in targets.items()
            },
            is_labelled=bool(split.labelled),
            rows=torch.from_numpy(indices) if self._numbered and not rng else None,
        )

    def _by_length(self, indices: np.ndarray) -> np.ndarray:
        lengths = self.split.features.lengths
        if lengths is None:
            return indices
        return indices[np.argsort(lengths[self.split.rows[indices]], kind="stable")]

    def _like_lengths_together(
        self, order: np.ndarray, size: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Spares padding: sorts within pools of the order, then shuffles the whole batches."""
        if self.split.features.lengths is None:
            return order
        pool = size * max(1, SORTED_POOL // size)
        pools = [self._by_length(order[at : at + pool]) for at in range(0, len(order), pool)]
        order, whole = np.concatenate(pools), len(order) // size * size
        batches = rng.permutation(order[:whole].reshape(-1, size))
        return np.concatenate([batches.ravel(), order[whole:]])


class WithUnlabelled(SplitFeed):
    """Each batch comes from one of the two splits, and an epoch holds both."""

    def __init__(self, split: Split, unlabelled: Split, *, stratified: bool = False) -> None:
        super().__init__(split, numbered=True)
        self._own = SplitFeed(split, numbered=True, stratified=stratified)
        self._more = SplitFeed(unlabelled)

    def __len__(self) -> int:
        return len(self.split) + len(self._more)

    def shuffled(
        self, preprocessing: Preprocessing, size: Callable[[], int], seed: int
    ) -> Iterator[Batch]:
        feeds = [at.shuffled(preprocessing, size, seed) for at in (self._own, self._more)]
        totals, seen = np.array([len(self.split), len(self._more)]), np.zeros(2)
        while (seen < totals).any():
            batch = next(feeds[behind := int(np.argmin(seen / totals))])
            seen[behind] += len(batch)
            yield batch

    def in_order(self, preprocessing: Preprocessing, size: int) -> Iterator[Batch]:
        return chain(*(at.in_order(preprocessing, size) for at in (self._own, self._more)))

    def sample(self, preprocessing: Preprocessing, samples: int, size: int) -> Iterator[Batch]:
        return self._own.sample(preprocessing, samples, size)


def _classes_in_turn(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """An epoch's worth of samples that takes one from each class in turn, repeating rare ones."""
    members = [rng.permutation(np.flatnonzero(labels == label)) for label in np.unique(labels)]
    turns = -(-len(labels) // len(members))
    return np.column_stack([np.resize(rows, turns) for rows in members]).ravel()[: len(labels)]


def example_batch(feed: Feed, preprocessing: Preprocessing, size: int) -> tuple[Tensor, ...]:
    """The same real samples each time, repeated if there are fewer than `size`."""
    batch = next(feed.sample(preprocessing, size, size))
    return pick_rows(batch.inputs, range(size))


def pick_rows(inputs: Tensors, rows: Sequence[int]) -> Tensors:
    """These samples of a batch, on the CPU. Rows past its end wrap round."""
    return tuple(tensor.cpu()[torch.tensor(rows) % len(tensor)].contiguous() for tensor in inputs)
