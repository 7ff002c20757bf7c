"""Warnings for held-out samples that training has, in effect, already seen."""

import numpy as np

from prunery.data.dataset import Split
from prunery.data.samples import Parts, Request, listing
from prunery.data.split_names import SplitName


def warn_of_leaks(splits: dict[SplitName, Split], parts: Parts, request: Request) -> None:
    prints = {name: samples.raw.fingerprints() for name, samples in parts.items()}
    train = splits["train"]
    for name, split in splits.items():
        if name == "train":
            continue
        seen, held = prints["train"], prints.get(name, prints["train"])
        if seen is not None and held is not None:
            repeated = split.rows[np.isin(held[split.rows], seen[train.rows])]
            names = parts.get(name, parts["train"]).names
            if len(repeated) and names:
                request.warn(
                    "repeated_rows",
                    f"{len(repeated):,} of the {len(split):,} {name} samples are also in the "
                    f"training split ({listing((names[at] for at in repeated), 3)}), which "
                    "flatters the score. Remove the repeats, or keep them together with "
                    "dataset.group.",
                )
        if train.groups is not None and split.groups is not None:
            shared = sorted(set(map(str, train.groups)) & set(map(str, split.groups)))
            if shared:
                request.warn(
                    "groups_in_two_splits",
                    f"The groups {listing(shared)} are in both the training and the {name} split "
                    "that you brought, which flatters the score. Move each to one split.",
                )
