"""From a job's `dataset` section to three splits and their preprocessing."""

from dataclasses import replace
from pathlib import Path
from typing import get_args

import numpy as np

from prunery.data import copies, labels
from prunery.data.arrays import read_digits
from prunery.data.base import Reader, reader_for
from prunery.data.dataset import Dataset, Split
from prunery.data.file_kinds import may_hold_lines, suffix_of
from prunery.data.labels import without_colour
from prunery.data.leaks import unseen_rows
from prunery.data.samples import Parts, Request, Samples, fault, listing
from prunery.data.split_names import SplitName
from prunery.data.split_sources import one_split
from prunery.data.splitting import cut, cut_latest, strata_of
from prunery.spec.dataset import Augmentation, DatasetSource
from prunery.spec.errors import InputError
from prunery.spec.idle_keys import no_effect
from prunery.spec.model import kinds_by_name
from prunery.spec.preprocessing import (
    Expectations,
    OutputKind,
    OutputSpec,
    Preprocessing,
    first_with_classes,
)
from prunery.spec.seams import Purpose
from prunery.spec.sources import Locate

HELD_OUT_SHARE = 0.1
QUICK_SAMPLES = 300
ALWAYS_APPLY = frozenset(
    {*DatasetSource.ORIGINS, "validation", "test", "unlabelled", "unseen", "screen", "classes"}
)


def load_dataset(
    source: DatasetSource,
    locate: Locate,
    *,
    expects: Expectations,
    kinds: OutputKind | list[OutputKind] | dict[str, OutputKind],
    seed: int,
    scratch: Path,
    quick: bool = False,
    purpose: Purpose = Purpose(),  # noqa: B008
) -> Dataset:
    """Read the data, cut the splits that it lacks, and fit the preprocessing on training alone.

    `scratch` is a folder that outlives the dataset. With `quick`, only some image files are
    decoded now, and the others when they are first used.
    """
    named, reader = _kinds_by_name(kinds, expects), reader_for(purpose.task)
    request = Request(source, expects, named, scratch, purpose.needs_labels, purpose=purpose)
    parts = _read(reader, request, locate)
    _check_options(request, parts["train"])
    earlier = expects.fitted and expects.fitted.outputs
    outputs = earlier or reader.outputs(parts["train"], request)
    training_labels = encode_labels(parts["train"], outputs)
    prints = parts["train"].raw.fingerprints(quick=quick) if source.screen else None
    unseen = unseen_rows(parts, prints, request, quick)
    parts["train"] = replace(parts["train"], groups=copies.joined(parts["train"].groups, prints))
    _warn_of_time(parts, request)
    rows = _cut_missing(parts, unseen, training_labels, seed)
    if (preprocessing := expects.fitted) is None:
        kept = {name: values[rows["train"]] for name, values in training_labels.items()}
        outputs = [labels.with_scale(output, kept.get(output.name)) for output in outputs]
        preprocessing = parts["train"].raw.fit(rows["train"], request)
    preprocessing = preprocessing.model_copy(update={"outputs": outputs, "task": purpose.task})

    splits = {
        name: as_split(samples, preprocessing, source.augmentation if name == "train" else None)
        for name, samples in parts.items()
    }
    whole = splits["train"]
    for name, indices in rows.items():
        part = whole.subset(indices)
        splits[name] = part if name == "train" else replace(part, origin="cut_from_training")
    for split in splits.values():
        split.features.check(split.rows[:: len(split) // QUICK_SAMPLES + 1 if quick else 1])
    _warn_of_absent_classes(splits["validation"], whole, outputs, request)
    more = None
    if source.unlabelled is not None:
        path = locate(source.unlabelled)
        more = _further_samples(path, reader, request, preprocessing, parts, quick)
    train, validation, test = splits["train"], splits["validation"], splits.get("test")
    return Dataset(train, validation, test, preprocessing, request.warnings, more)


def _further_samples(
    path: Path,
    reader: Reader,
    request: Request,
    preprocessing: Preprocessing,
    parts: Parts,
    quick: bool,
) -> Split:
    """Without the copies of labelled samples, some of which are held out."""
    source = request.source
    # A pair's fitted steps name no columns.
    names_texts = len(source.texts) > 1 and preprocessing.layout is None
    shared = {*DatasetSource.NOTATION, *["text"] * names_texts}
    plain = DatasetSource(path=str(path), **source.model_dump(include=shared))
    is_table = (
        path.is_file() and not may_hold_lines(path.name) and suffix_of(path.name) not in ("", "zip")
    )
    plain = plain if is_table else plain.model_copy(update={"text": None})
    fitted = Expectations(fitted=preprocessing)
    request = replace(request, source=plain, expects=fitted, labelled=False, has_splits=False)
    found = reader.read(path, request)
    name = "train" if "train" in found else next(iter(found))
    if len(found) > 1:
        request.warn("files_left_out", f"Of {path.name}, only the {name} split is learnt from.")
    samples = found[name]
    split = as_split(samples, preprocessing, source.augmentation)
    prints = [each.raw.fingerprints(quick=quick) for each in (samples, *parts.values())]
    if source.screen and len(known := [each for each in prints if each is not None]) == len(prints):
        split = split.subset(np.flatnonzero(~np.isin(known[0], np.concatenate(known[1:]))))
    if not len(split):
        raise fault(f"{path.name} has no sample that the other splits lack.", "unlabelled")
    split.features.check(split.rows[:: len(split) // QUICK_SAMPLES + 1 if quick else 1])
    return split


def as_split(
    samples: Samples, preprocessing: Preprocessing, augmentation: Augmentation | None = None
) -> Split:
    return Split(
        samples.raw.features(preprocessing, augmentation),
        np.arange(len(samples.raw)),
        encode_labels(samples, preprocessing.outputs),
        groups=samples.groups,
        clients=samples.clients,
        times=samples.times,
    )


def encode_labels(samples: Samples, outputs: list[OutputSpec]) -> dict[str, np.ndarray]:
    return {
        output.name: labels.encode(samples.targets[output.name], output)
        for output in outputs
        if output.name in samples.targets
    }


def _kinds_by_name(
    kinds: OutputKind | list[OutputKind] | dict[str, OutputKind], expects: Expectations
) -> dict[str, OutputKind]:
    fitted = [output.name for output in expects.fitted.outputs] if expects.fitted else None
    names = expects.output_names or fitted or ["output"]
    if expects.fitted and len(names) > 1 and isinstance(kinds, str):
        return {output.name: output.kind for output in expects.fitted.outputs}
    by_name = kinds_by_name(expects.kinds or kinds, names, "model.outputs")
    if len(by_name) < len(names):
        raise InputError(
            f"The model's outputs are {listing(names)}. Say in model.outputs what each one holds: "
            f"{', '.join(get_args(OutputKind))}.",
            code="invalid_job",
            field="model.outputs",
        )
    return by_name


def _read(reader: Reader, request: Request, locate: Locate) -> Parts:
    source = request.source
    if source.builtin:
        parts = read_digits(request)
        parts["train"] = parts["train"] if request.labelled else replace(parts["train"], targets={})
    else:
        parts = reader.read(locate(source.train or source), request)
    if len(parts) == 1:
        parts = {"train": next(iter(parts.values()))}
    if "train" not in parts:
        raise fault(f"The data has the splits {listing(parts)}, but none for training. Add one.")
    name: SplitName
    for name in ("validation", "test"):
        if (own := getattr(source, name)) is not None:
            found = reader.read(locate(own), request, like=parts["train"])
            parts[name] = one_split(found, name)
    train = parts["train"]
    for name, samples in parts.items():
        if samples.raw.kind != train.raw.kind:
            raise fault(
                f"The {name} split holds {samples.raw.kind}, but training {train.raw.kind}."
            )
        samples.raw.check_like(train.raw, request)
        if samples.targets.keys() != train.targets.keys():
            raise fault(f"The {name} split must label the same outputs: {listing(train.targets)}.")
    return parts


def _check_options(request: Request, train: Samples) -> None:
    given = request.source.model_dump(exclude_defaults=True)
    for key in given:
        if key not in ALWAYS_APPLY | train.raw.options:
            raise fault(f"dataset.{key} does not apply to {train.raw.kind}. Remove it.", key)
    if "classes" in given and first_with_classes(request.kinds.values()) is None:
        what = "regression" if set(request.kinds.values()) == {"values"} else request.purpose.task
        raise fault(f"dataset.classes does not apply to {what}. Remove it.", "classes")
    if request.expects.tokenizer and not request.expects.fitted and train.raw.kind != "texts":
        raise fault(f"The model reads texts, but the data holds {train.raw.kind}.")
    if fitted := request.expects.fitted:
        for key in ("preprocessing", "standardize", "terms", "max_tokens", "sample_rate"):
            if key in given:
                raise fault(f"The earlier job's steps are kept. Remove dataset.{key}.", key)
        if "categorical" in given:
            why = "the earlier job's columns are kept"
            request.warnings.append(no_effect("dataset.categorical", why))
        listed = list(map(without_colour, given.get("classes", ())))
        is_other = all(out.classes not in (given.get("classes"), listed) for out in fitted.outputs)
        if "classes" in given and is_other and not train.raw.has_numbered_labels:
            raise fault("The earlier job's classes are kept. Remove dataset.classes.", "classes")


def _cut_missing(
    parts: Parts, usable: np.ndarray, training_labels: dict[str, np.ndarray], seed: int
) -> dict[SplitName, np.ndarray]:
    """The rows of the given training data that train, and those of each split cut from it."""
    groups, times = parts["train"].groups, parts["train"].times
    rows: dict[SplitName, np.ndarray] = {"train": usable}
    if "validation" in parts:
        return rows
    strata = strata_of(training_labels.values(), len(parts["train"].raw))
    rng, size = np.random.default_rng(seed), round(len(usable) * HELD_OUT_SHARE)
    names: tuple[SplitName, ...] = (
        ("validation", "test") if times is None else ("test", "validation")
    )
    for name in names:
        if name not in parts:
            left = rows["train"]
            together = None if groups is None else groups[left]
            if times is None:
                kept, held = cut(strata[left], together, size, rng)
            else:
                kept, held = cut_latest(times[left], together, size)
            rows["train"], rows[name] = left[kept], left[held]
    return rows


def _warn_of_time(parts: Parts, request: Request) -> None:
    roles = parts["train"].roles
    if roles is None or roles.time is None or request.source.time is not None:
        return
    found = f"The training rows follow the column '{roles.time}', so"
    remedy = "If their order means nothing, list the columns to use in dataset.features."
    if "validation" not in parts:
        request.warn("cut_by_time", f"{found} the latest are held out. {remedy}")
    elif roles.time not in roles.inputs:
        request.warn("columns_left_out", f"{found} it is not a feature. {remedy}")


def _warn_of_absent_classes(
    validation: Split, train: Split, outputs: list[OutputSpec], request: Request
) -> None:
    for output in outputs:
        if output.classes and output.kind != "multilabel" and output.name in train.labels:
            absent = np.setdiff1d(train.labels[output.name], validation.labels[output.name])
            if len(absent):
                request.warn(
                    "class_not_in_validation",
                    "The validation split has no sample of the classes "
                    f"{listing(repr(output.classes[at]) for at in absent)}, so the budget cannot "
                    "protect them. Correct any that is a misspelling, and bring more of the rest.",
                )
