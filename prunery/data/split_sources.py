"""Several files or sheets, of which each holds one split."""

from collections.abc import Callable, Mapping

from prunery.data.file_kinds import is_submission
from prunery.data.folders import split_of_file
from prunery.data.samples import NoLabels, Parts, Request, Samples, fault, listing
from prunery.data.split_names import SplitName
from prunery.spec.errors import InputError


def file_for_each_split(
    name: str, files: list[str], unnamed: SplitName | None = None
) -> dict[SplitName, str]:
    """`unnamed` is the split of one whose name gives none. A sample submission is left out."""
    if any(map(split_of_file, files)):
        files = [file for file in files if split_of_file(file) or not is_submission(file)]
    if len(files) == 1:
        return {split_of_file(files[0]) or "train": files[0]}
    splits = {split: file for file in files if (split := split_of_file(file) or unnamed)}
    if len(splits) < len(files):
        raise fault(
            f"{name} holds several data files ({listing(files)}) whose names do not give each a "
            "split of its own. Name one file, or set dataset.train, .validation and .test."
        )
    return splits


def one_split(found: Parts, split: SplitName) -> Samples:
    """Of a source that stands for `split`, though it may mark splits of its own."""
    if split not in found and len(found) > 1:
        raise fault(f"The source holds the splits {listing(found)}, not {split}.", split)
    return found.get(split) or next(iter(found.values()))


def read_splits(
    names: Mapping[SplitName, str], read: Callable[[str, Samples | None], Parts], request: Request
) -> Parts:
    """`read` gets a name, and the training split once that has been read."""
    parts: Parts = {}
    for split in sorted(names, key=lambda split: split != "train"):
        try:
            found = read(names[split], parts.get("train"))
            samples = one_split(found, split)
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
