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
        unit = "sample" if groups is None else "group, or set of copies,"
        raise fault(
            f"Cannot cut a split from {len(strata)} samples: every {unit} is the last of some "
            "class. Bring more different samples, or splits of your own.",
            None if groups is None else "group",
            "too_few_samples",
        )
    return np.flatnonzero(~held), np.flatnonzero(held)


def cut_latest(
    times: np.ndarray, groups: np.ndarray | None, size: int
) -> tuple[np.ndarray, np.ndarray]:
    """Holds out the latest, and parts no moment."""
    if groups is not None:
        numbers, ages = _groups_with_ages(times, groups)
        times = ages[numbers]
    moments, counts = np.unique(times, return_counts=True)
    if len(moments) < 2:
        cause = "the samples have too few different times, or every group starts at once"
        raise fault(f"Cannot cut a split by time: {cause}. Bring splits of your own.", "time")
    from_then_on = np.cumsum(counts[::-1])[::-1]
    held = times >= moments[1 + np.argmin(abs(from_then_on[1:] - size))]
    return np.flatnonzero(~held), np.flatnonzero(held)


def stretches(times: np.ndarray, groups: np.ndarray | None, count: int) -> list[np.ndarray]:
    """The indices in each of so many periods, which part no group."""
    numbers, ages = _groups_with_ages(times, np.arange(len(times)) if groups is None else groups)
    periods = np.array_split(np.argsort(ages, kind="stable"), count)
    return [np.flatnonzero(np.isin(numbers, period)) for period in periods]


def _groups_with_ages(times: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each sample's group as a number, and the time of each group's first sample."""
    numbers = np.unique(groups, return_inverse=True)[1]
    firsts = np.full(numbers.max() + 1, np.inf)
    np.minimum.at(firsts, numbers, times)
    return numbers, firsts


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
    from scipy.sparse import coo_array

    _, groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    table = coo_array((np.ones(len(strata)), (groups, strata))).tocsr()
    # Plain lists, as there may be a group for nearly every sample.
    starts, members = (
        table.indptr.tolist(),
        list(zip(table.indices.tolist(), table.data.tolist(), strict=True)),
    )
    shares, totals, taken = (
        (counts * size / len(strata)).tolist(),
        counts.tolist(),
        [0.0] * len(counts),
    )
    chosen, order = np.zeros(len(sizes), bool), rng.permutation(len(sizes))

    def offer(group: int, *, needed: bool) -> None:
        own, change = members[starts[group] : starts[group + 1]], 0.0
        for stratum, added in own:
            if taken[stratum] + added >= totals[stratum]:
                return
            lack = shares[stratum] - taken[stratum]
            change += ((lack - added) ** 2 - lack**2) / totals[stratum]
        if change < 0 or needed:
            for stratum, added in own:
                taken[stratum] += added
            chosen[group] = True

    for group in order.tolist():
        offer(group, needed=False)
    # A group far larger than its class's share never helps, so the smallest make up the size.
    for group in order[np.argsort(sizes[order], kind="stable")]:
        if any(taken) and sum(taken) + sizes[group] / 2 >= size:
            break
        if not chosen[group]:
            offer(group, needed=True)
    return chosen[groups]
