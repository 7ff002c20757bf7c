"""Putting a job's files in the user's folder. Only files that a job wrote are ever touched."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import ValidationError

from prunery.spec.delivered import (
    BASELINE_PREPROCESSING,
    CONTINUED_FILE,
    CUTS,
    HUB_SETTINGS,
    PREPROCESSING,
    REPORT,
    REPORT_PAGE,
    WEIGHTS,
    of_the_baseline,
)
from prunery.spec.errors import InputError
from prunery.spec.report import Report
from prunery.spec.seams import MODEL_FILES

WITH_EVERY_MODEL = (
    *("model.xml", "model.bin", "baseline.xml", "baseline.bin", WEIGHTS),
    *(PREPROCESSING, CUTS),
)
WITH_SOME_MODELS = (
    "model.onnx",
    CONTINUED_FILE,
    BASELINE_PREPROCESSING,
    HUB_SETTINGS,
)


OF_RUNTIMES = [name for own in chain(*MODEL_FILES.values()) for name in (own, of_the_baseline(own))]
ARTIFACTS = frozenset({REPORT, REPORT_PAGE, *WITH_EVERY_MODEL, *WITH_SOME_MODELS, *OF_RUNTIMES})
STAGING = ".incoming-"
BEING_REPLACED = ".replacing"
"""Names our files while no report does, so that a delivery that was killed can be repeated."""


def protect_inputs(inputs: Mapping[str, Path], out: Path) -> None:
    """Refuse a folder in which the result would overwrite an input, or become part of one."""
    folder = out.resolve()
    for key, path in inputs.items():
        real = path.resolve()
        if folder.is_relative_to(real) or (real.parent == folder and real.name in ARTIFACTS):
            raise InputError(
                f"Writing the result to {out} would change the job's {key}, {path}. "
                "Choose another folder.",
                code="out_holds_input",
            )


def make_folder(out: Path) -> None:
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot use {out} as a folder for the result: {error.strerror}. Choose another.",
            code="bad_folder",
        ) from None


def make_ready(out: Path) -> None:
    """Refuses now what a delivery would refuse, as the work before that may take hours."""
    make_folder(out)
    _replaceable(out, ())


@contextmanager
def delivering(out: Path, scratch: Path | None = None) -> Iterator[Path]:
    """Yield an empty folder. If the block succeeds, its files replace the result in `out`.

    An earlier result's model goes too, or it would pass for that of a job that delivered none.
    The report comes last, so that a folder with a report is complete.
    """
    make_ready(out)
    with TemporaryDirectory(prefix=STAGING, dir=scratch or out) as staging:
        yield Path(staging)
        new = sorted((file.name for file in Path(staging).iterdir()), key=REPORT.__eq__)
        old = _replaceable(out, new)
        (out / BEING_REPLACED).write_text("\n".join({*old, *new}), encoding="utf-8")
        for name in sorted(old, key=REPORT.__ne__):
            (out / name).unlink()
        for name in new:
            Path(staging, name).replace(out / name)
        (out / BEING_REPLACED).unlink()


def checksums(folder: Path, names: Iterable[str]) -> dict[str, str]:
    def digest(name: str) -> str:
        with (folder / name).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    return {name: digest(name) for name in sorted(names)}


def _replaceable(out: Path, incoming: Iterable[str]) -> set[str]:
    """The earlier result's files. Refuses a file of the user's that a result would displace."""
    present = {file.name for file in out.iterdir()}
    ours = _written_by_a_job(out) & present
    # Some systems take Model.pt2 and model.pt2 for one file.
    in_the_way = [name for name in sorted({*ARTIFACTS, *incoming} - ours) if (out / name).exists()]
    if in_the_way:
        raise InputError(
            f"{out} holds {', '.join(in_the_way)}, which the result would replace, and which no "
            "job left there in that form. Choose another folder, or move that away.",
            code="out_holds_other_files",
        )
    return ours


def _written_by_a_job(out: Path) -> set[str]:
    if (out / BEING_REPLACED).exists():
        return set((out / BEING_REPLACED).read_text(encoding="utf-8").splitlines())
    try:
        report = Report.stored((out / REPORT).read_bytes())
    except (OSError, ValidationError):
        return set()
    if report.checksums is None:
        model = (*WITH_EVERY_MODEL, *report.files) if report.compressed else ()
        return {REPORT, REPORT_PAGE, BASELINE_PREPROCESSING, *model}
    listed = (file.name for file in out.iterdir() if file.name in report.checksums)
    return {REPORT, *dict(checksums(out, listed).items() & report.checksums.items())}
