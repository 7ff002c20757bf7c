"""Several files or sheets, of which each holds one split."""

from collections.abc import Callable, Mapping

from prunery.data.samples import NoLabels, Parts, Request, Samples, fault
from prunery.data.split_names import SplitName
from prunery.spec.errors import InputError


def read_splits(
    names: Mapping[SplitName, str], read: Callable[[str, Samples | None], Parts], request: Request
) -> Parts:
    """`read` gets a name, and the training split once that has been read."""
    parts: Parts = {}
    for split in sorted(names, key=lambda split: split != "train"):
        try:
            found = read(names[split], parts.get("train"))
            samples = found.get(split) or next(iter(found.values()))
            if split == "test" and "train" in parts:
                _check_not_withheld(samples, parts["train"])
            # A training table may mark its own validation rows.
            parts |= (found if split == "train" else {}) | {split: samples}
        except InputError as error:
            # Competitions and benchmarks keep their test labels to themselves.
            lacks_labels = isinstance(error, NoLabels) or error.field == "dataset.label"
            if not (lacks_labels and split == "test" and "train" in parts):
                raise
            request.warn("files_left_out", f"{names[split]} has no labels to test on. {error}")
    return parts


def _check_not_withheld(test: Samples, train: Samples) -> None:
    for name, target in test.targets.items():
        known = train.targets.get(name, target).values
        if target.values.dtype.kind == "T" and set(target.values) == {"-1"} and "-1" not in known:
            raise fault(f"{target.name} is -1 in every row.", "label")
