"""Keeps what the user's own held-out splits contain out of training."""

import numpy as np

from prunery.data.samples import Parts, Request, listing

MOST_REMOVED = 0.5
"""Past this share the splits are plainly meant to overlap, as when one file is given for both."""


def unseen_rows(
    parts: Parts, prints: np.ndarray | None, request: Request, quick: bool
) -> np.ndarray:
    """The training samples of which no held-out split has a copy, or a member of the group."""
    train = parts["train"]
    kept = np.ones(len(train.raw), bool)
    for name, held in parts.items() if request.source.screen else ():
        if held is train:
            continue
        shared = np.zeros(len(kept), bool)
        if prints is not None and (others := held.raw.fingerprints(quick=quick)) is not None:
            shared |= np.isin(prints, others)
        if train.groups is not None and held.groups is not None:
            groups = set(map(str, held.groups))
            shared |= np.fromiter((str(group) in groups for group in train.groups), bool)
        elif request.source.group is not None:
            request.warn(
                "groups_not_checked",
                f"The {name} split has no dataset.group, so its groups may be in training too.",
            )
        names = (train.names[at] if train.names else at for at in np.flatnonzero(shared).tolist())
        found = (
            f"{shared.sum():,} of the {len(kept):,} training samples have a copy, or a member of "
            f"their group, in the {name} split ({listing(names, 3)})"
        )
        if shared.mean() > MOST_REMOVED:
            request.warn("repeated_rows", f"{found}, so its score says nothing about new data.")
        elif shared.any() and (kept & ~shared).any():
            request.warn("repeated_rows", f"{found}. They are left out of training.")
            kept &= ~shared
    return np.flatnonzero(kept)
