"""Seeded cuts that keep each class's share and never part a group."""

from collections.abc import Iterable

import numpy as np

from prunery.data.dataset import Split
from prunery.data.samples import fault

VALUE_BINS = 10


def halve(split: Split, seed: int) -> tuple[Split, Split]:
    """Two stratified halves of a split."""
    strata = strata_of(split.labels.values(), len(split))
    first, second = cut(strata, split.groups, len(split) // 2, np.random.default_rng(seed))
    return split.subset(first), split.subset(second)


def strata_of(labels: Iterable[np.ndarray], samples: int) -> np.ndarray:
    """Each sample's class, its decile of a regression target, or its rarest tag."""
    main = next(iter(labels), np.zeros(samples, np.int64))
    if main.dtype.kind != "f":
        return main
    main = main.reshape(samples, -1)
    if main.shape[1] > 1 and np.isin(main, (0, 1)).all():
        return (main / np.maximum(main.sum(axis=0), 1)).argmax(axis=1)
    ranks = main[:, 0].argsort(kind="stable").argsort()
    return ranks * min(VALUE_BINS, max(1, samples // VALUE_BINS)) // samples


def cut(
    strata: np.ndarray, groups: np.ndarray | None, size: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The indices that stay, and about `size` held out. A sample of every stratum stays."""
    _, strata, counts = np.unique(strata, return_inverse=True, return_counts=True)
    if groups is None:
        held = _hold_samples(strata, counts, max(size, 1), rng)
    else:
        held = _hold_groups(strata, counts, groups, max(size, 1), rng)
    if not held.any():
        unit, key = ("sample", None) if groups is None else ("group", "group")
        raise fault(
            f"Cannot cut a split from {len(strata)} samples: every {unit} is the last of some "
            f"class. Bring more {unit}s, or splits of your own.",
            key,
            "too_few_samples",
        )
    return np.flatnonzero(~held), np.flatnonzero(held)


def _hold_samples(
    strata: np.ndarray, counts: np.ndarray, size: int, rng: np.random.Generator
) -> np.ndarray:
    shares = counts * size / len(strata)
    quotas = shares.astype(np.int64)
    # What rounding leaves over goes first to classes that would have no sample held out.
    claims = shares - quotas + ((quotas == 0) & (counts > 2)) + rng.random(len(counts)) * 1e-9
    able = np.flatnonzero(quotas < counts - 1)
    quotas[able[np.argsort(-claims[able])[: size - quotas.sum()]]] += 1
    order = np.lexsort((rng.random(len(strata)), strata))
    places = np.arange(len(strata)) - np.repeat(np.cumsum(counts) - counts, counts)
    held = np.empty(len(strata), bool)
    held[order] = places < np.repeat(quotas, counts)
    return held


def _hold_groups(
    strata: np.ndarray, counts: np.ndarray, groups: np.ndarray, size: int, rng: np.random.Generator
) -> np.ndarray:
    """Takes groups in random order, each if it brings the classes nearer to their shares."""
    _, groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    members = np.split(strata[np.argsort(groups, kind="stable")], np.cumsum(sizes)[:-1])
    shares, taken = counts * size / len(strata), np.zeros(len(counts))
    chosen, order = np.zeros(len(sizes), bool), rng.permutation(len(sizes))

    def offer(group: int, *, needed: bool) -> None:
        classes, added = np.unique(members[group], return_counts=True)
        lack = shares[classes] - taken[classes]
        nearer = (((lack - added) ** 2 - lack**2) / counts[classes]).sum() < 0
        if (nearer or needed) and (taken[classes] + added < counts[classes]).all():
            taken[classes] += added
            chosen[group] = True

    for group in order:
        offer(group, needed=False)
    # A group far larger than its class's share never helps, so the smallest make up the size.
    for group in order[np.argsort(sizes[order], kind="stable")]:
        if chosen.any() and taken.sum() + sizes[group] / 2 >= size:
            break
        if not chosen[group]:
            offer(group, needed=True)
    return chosen[groups]
