"""Finding the samples that are copies of each other."""

import hashlib
from collections.abc import Iterable

import numpy as np

LIKELIEST_COINCIDENCE = 0.1
"""If a new sample would equal some known one more often than this, equal ones are no copies."""
SAMPLED_ROWS = 2000
WIDE = 256
"""So many values never agree by chance."""


def digests(contents: Iterable[bytes]) -> np.ndarray:
    joined = b"".join(hashlib.blake2b(content, digest_size=8).digest() for content in contents)
    return np.frombuffer(joined, np.uint64)


def unless_coincidences(prints: np.ndarray, columns: np.ndarray) -> np.ndarray | None:
    """With few possible rows, such as three yes-or-no answers, new data repeats old rows too."""
    distinct = np.unique(prints, return_index=True)[1]
    if len(distinct) == len(prints) or columns.shape[1] > WIDE:
        return prints
    rows, chance = columns[distinct[:SAMPLED_ROWS]], float(len(distinct))
    for column in rows.T:
        chance *= np.square(np.unique(column, return_counts=True)[1] / len(rows)).sum()
    # One-hot columns are far from independent, so their product says too little.
    are_ticks = len(distinct) <= columns.shape[1] and np.isin(rows, (0, 1)).all()
    return None if chance > LIKELIEST_COINCIDENCE or are_ticks else prints


def joined(groups: np.ndarray | None, prints: np.ndarray | None) -> np.ndarray | None:
    """Groups in which copies stay together too."""
    if prints is None or len(np.unique(prints)) == len(prints):
        return groups
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    keys = [prints] if groups is None else [prints, groups]
    firsts = [first[inverse] for _, first, inverse in (np.unique(k, True, True) for k in keys)]
    samples = np.tile(np.arange(len(prints)), len(keys))
    links = coo_array(
        (np.ones(len(samples)), (samples, np.concatenate(firsts))), (len(prints),) * 2
    )
    return connected_components(links, directed=False)[1]
