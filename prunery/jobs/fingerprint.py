"""Tells whether two jobs are the same, by their settings and their inputs."""

import hashlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from prunery.spec.delivered import WEIGHTS
from prunery.spec.job import Job
from prunery.spec.preprocessing import STATED_STEPS
from prunery.spec.sources import Locate
from prunery.spec.walking import list_files

HARMLESS: dict[str, Any] = {
    **dict.fromkeys(("name", "require", "compare", "tracking"), True),
    "training": {"threads", "processes"},
}
"""The keys that may change when a job resumes."""


Walk = Callable[[Path], Iterable[Path]]


def _as_read(folder: Path) -> Iterable[Path]:
    return [folder / file for file in list_files(folder, folder.name)] if folder.is_dir() else []


def input_digests(job: Job, locate: Locate, walk: Walk = _as_read) -> dict[str, str]:
    """The SHA-256 of each file or folder that the job names, by its key."""
    return {
        key: _digest(
            locate(source) / WEIGHTS if "job" in source.origins else locate(source),
            walk,
        )
        for key, source in job.sources()
        if source.is_located
    }


def fingerprint(job: Job, digests: dict[str, str]) -> str:
    """Equal for two jobs that would train alike, so that one may resume the other."""
    steps = job.dataset.preprocessing
    stated = [key for key in STATED_STEPS if steps and key in steps.model_fields_set]
    return _hashed(job, digests, "".join(stated))


def _hashed(job: Job, digests: dict[str, str], more: str = "") -> str:
    described = job.model_dump_json(exclude=HARMLESS, exclude_defaults=True) + more
    # Every optimizer's name is its own options' default, so the dump leaves it out.
    optimizer = job.training.optimizer.name
    return hashlib.sha256(f"{described}{optimizer}{sorted(digests.items())}".encode()).hexdigest()


def fingerprints_in_0_1(job: Job, locate: Locate) -> list[str]:
    """It hashed hidden files but no linked folder, and guessed a label that must now be named."""
    digests = input_digests(job, locate, lambda folder: folder.rglob("*"))
    unnamed = job.model_copy(update={"dataset": job.dataset.model_copy(update={"label": None})})
    return [_hashed(each, digests) for each in (job, unnamed)]


def _digest(path: Path, walk: Walk) -> str:
    """A missing input has none. The reader that needs it gives the message."""
    if path.is_file():
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    digest = hashlib.sha256()
    for member in sorted(filter(Path.is_file, walk(path))):
        digest.update(f"{member.relative_to(path).as_posix()!r}{_digest(member, walk)}".encode())
    return digest.hexdigest()
