"""Reads `.npz` and `.npy` files, and the built-in digits."""

import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError

import numpy as np

from prunery.data.array_inputs import Array, Arrays
from prunery.data.folders import split_of
from prunery.data.samples import NoLabels, Parts, RawLabels, Request, Samples, fault, listing
from prunery.data.split_names import SplitName, split_named, words_of
from prunery.spec import limits
from prunery.spec.archives import DAMAGED
from prunery.spec.preprocessing import ImageSteps

ROLES = {
    **dict.fromkeys(("x", "images", "features", "inputs"), "x"),
    **dict.fromkeys(("y", "labels", "targets", "masks"), "y"),
}
UNREADABLE = (*DAMAGED, OSError, ValueError, MemoryError, RuntimeError, TokenError)

Keys = dict[str, dict[str, str]]
"""One split's array names: by role (x, y, group, client), then by the `.NAME` that ends them."""


def read_digits(request: Request) -> Parts:
    from sklearn.datasets import load_digits

    digits = load_digits()
    spec = request.only_input("the digits")
    images = Array("digits", (digits.images[:, None] / 16).astype(np.float32))
    raw = Arrays({spec.name if spec else "input": images}, frozenset(), ImageSteps(resize=(8, 8)))
    return {"train": Samples(raw, {request.main_output: RawLabels("digits", digits.target)})}


def read_npz(path: Path, request: Request) -> Parts:
    """An `.npz`, or an `.npy` of inputs alone."""
    if path.suffix.casefold() == ".npy":
        return read_arrays(path.name, {"x": _read_npy(path)}, request)
    with _naming_faults(path.name), zipfile.ZipFile(path) as zipped:
        size = sum(member.file_size for member in zipped.infolist())
    limits.check_limit(path.name, size, limits.MAX_IN_MEMORY_BYTES, "bytes unpacked")
    with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
        return read_arrays(path.name, arrays, request)


def read_array_files(folder: Path, name: str, files: list[str], request: Request) -> Parts:
    """`.npy` files, named as the arrays of an `.npz` are. A folder may name their split."""
    size = sum((folder / file).stat().st_size for file in files)
    limits.check_limit(name, size, limits.MAX_IN_MEMORY_BYTES, "bytes")
    by_key: dict[str, str] = {}
    for file in files:
        role, dot, rest = Path(file).stem.partition(".")
        split = None if split_named(role) else split_of(file)
        key = f"{role}{f'_{split}' if split else ''}{dot}{rest}"
        if by_key.setdefault(key, file) != file:
            raise fault(f"{name} has both {by_key[key]} and {file}. Keep one of them.")
    return read_arrays(name, {key: _read_npy(folder / at) for key, at in by_key.items()}, request)


def _read_npy(path: Path) -> np.ndarray:
    limits.check_limit(path.name, path.stat().st_size, limits.MAX_IN_MEMORY_BYTES, "bytes")
    with _naming_faults(path.name), path.open("rb") as file:
        return np.lib.format.read_array(file, allow_pickle=False)


@contextmanager
def _naming_faults(name: str) -> Iterator[None]:
    try:
        yield
    except UNREADABLE as error:
        if "allow_pickle" in str(error):
            raise fault(
                f"{name} holds pickled Python objects, which are never loaded. "
                "Save it with a numeric or str dtype."
            ) from None
        raise fault(f"{name} is damaged: {error}. Save it again with NumPy.") from None


def read_arrays(file: str, arrays: Mapping[str, np.ndarray], request: Request) -> Parts:
    """Samples from arrays with names such as `x`, `y_val` and `x_train.mask`."""
    extras = {role: getattr(request.source, role) for role in ("group", "client")}
    splits: dict[SplitName, Keys] = {}
    unused = []
    for key in arrays:
        stem, _, name = key.partition(".")
        words = [word for word in words_of(stem) if not split_named(word)]
        roles = [role for role, at in extras.items() if at and words_of(str(at)) == words]
        roles += [ROLES[words[0]]] if len(words) == 1 and words[0] in ROLES else []
        for role in roles:
            named = splits.setdefault(split_named(stem) or "train", {}).setdefault(role, {})
            if named.setdefault(name, key) != key:
                raise fault(f"{file} has both {named[name]} and {key}. Keep one of them.")
        if not roles:
            unused.append(key)
    if not any("x" in keys for keys in splits.values()):
        raise fault(
            f"{file} has no array x or x_train. Its arrays are: {listing(arrays) or 'none'}. "
            "Name them x and y, or x_train, y_train, x_val, y_val, x_test and y_test."
        )
    if unused:
        request.warn("unused_arrays", f"The arrays {listing(unused)} of {file} are not used.")
    for role, at in extras.items():
        if at is not None and role not in splits.get("train", next(iter(splits.values()))):
            raise fault(f"{file} has no array {at} or {at}_train, only {listing(arrays)}.", role)
    return {split: _samples(file, arrays, keys, request) for split, keys in splits.items()}


def _samples(file: str, arrays: Mapping[str, np.ndarray], keys: Keys, request: Request) -> Samples:
    present = [key for named in keys.values() for key in named.values()]
    for role in ("x", "y") if request.labelled else ("x",):
        if role not in keys:
            ending = {"validation": "_val", "test": "_test", "train": "_train", None: ""}
            lacking = role + ending[split_named(present[0].partition(".")[0])]
            error = (
                fault
                if any(ROLES.get(at) == "y" for key in arrays for at in words_of(key))
                else NoLabels
            )
            raise error(f"{file} has {listing(present)}, but no array {lacking}. Add it.")
    wanted = [spec.name for spec in request.model_inputs or ()]
    inputs = _match(file, keys["x"], wanted or [name or "input" for name in keys["x"]], "input")
    if lacking_inputs := [name for name in wanted if name not in inputs]:
        raise fault(
            f"{file} has no array for the model's inputs {listing(lacking_inputs)}. "
            f"Add .NAME to each input's array, as in x.{lacking_inputs[0]}."
        )
    outputs = _match(file, keys["y"], list(request.kinds), "output") if request.labelled else {}
    marks = {role: next(iter(keys[role].values())) for role in ("group", "client") if role in keys}
    read = {
        key: _checked(file, arrays, key, numeric=key in inputs.values())
        for key in (*inputs.values(), *outputs.values(), *marks.values())
    }
    first, *others = read
    for key in others:
        if len(read[key]) != len(read[first]):
            raise fault(
                f"In {file}, {key} has {len(read[key]):,} samples but {first} has "
                f"{len(read[first]):,}. They must have the same length."
            )
    for role, key in marks.items():
        if read[key].size != len(read[key]):
            raise fault(f"The array {key} in {file} must have one value for each sample.", role)
    raw = {name: Array(f"The array {key} in {file}", read[key]) for name, key in inputs.items()}
    return Samples(
        Arrays(raw, frozenset({"group", "client"})),
        {name: RawLabels(f"The array {key} in {file}", read[key]) for name, key in outputs.items()},
        groups=read[marks["group"]].ravel() if "group" in marks else None,
        clients=read[marks["client"]].ravel() if "client" in marks else None,
    )


def _match(file: str, keys: dict[str, str], names: list[str], side: str) -> dict[str, str]:
    """Array names by the model's own names, in its order. A bare array is for the first."""
    if list(keys) == [""] or len(keys) == len(names) == 1:
        return {names[0]: next(iter(keys.values()))}
    for name, key in keys.items():
        if name not in names:
            raise fault(
                f"The array {key} in {file} names no {side} of the model. "
                f"Its {side}s are: {listing(names)}."
            )
    return {name: keys[name] for name in names if name in keys}


def _checked(file: str, arrays: Mapping[str, np.ndarray], key: str, *, numeric: bool) -> np.ndarray:
    name = f"The array {key} in {file}"
    with _naming_faults(name):
        values = np.asarray(arrays[key])
    if values.ndim == 0 or values.size == 0:
        raise fault(f"{name} has shape {values.shape}, so it holds no samples.")
    if values.dtype.kind not in ("biuf" if numeric else "biufUS"):
        raise fault(f"{name} has dtype {values.dtype}. Save it as real numbers.")
    if values.dtype.kind == "f" and not (finite := np.isfinite(values)).all():
        sample = np.unravel_index(finite.argmin(), finite.shape)[0]
        raise fault(
            f"{name} has non-finite values (NaN or infinity), first in sample {sample}. "
            "Replace them, or remove those samples."
        )
    return (
        np.strings.decode(values, "utf-8", "backslashreplace")
        if values.dtype.kind == "S"
        else values
    )
