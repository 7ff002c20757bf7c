"""Tells whether two jobs are the same, by their settings and their inputs."""

import hashlib
from pathlib import Path
from typing import Any

from prunery.spec.job import Job
from prunery.spec.sources import Locate

HARMLESS: dict[str, Any] = {
    **dict.fromkeys(("name", "require", "compare", "tracking"), True),
    "training": {"threads", "processes"},
}
"""The keys that may change when a job resumes."""


def input_digests(job: Job, locate: Locate) -> dict[str, str]:
    """The SHA-256 of each file or folder that the job names, by its key."""
    return {
        key: _digest(
            locate(source) / "weights.safetensors" if "job" in source.origins else locate(source)
        )
        for key, source in job.sources()
        if source.is_located
    }


def fingerprint(job: Job, digests: dict[str, str]) -> str:
    """Equal for two jobs that would train alike, so that one may resume the other."""
    described = job.model_dump_json(exclude=HARMLESS, exclude_defaults=True)
    # Every optimizer's name is its own options' default, so the dump leaves it out.
    optimizer = job.training.optimizer.name
    return hashlib.sha256(f"{described}{optimizer}{sorted(digests.items())}".encode()).hexdigest()


def fingerprint_without_label(job: Job, digests: dict[str, str]) -> str:
    """Version 0.1 guessed a table's label, which the same job must now name."""
    dataset = job.dataset.model_copy(update={"label": None})
    return fingerprint(job.model_copy(update={"dataset": dataset}), digests)


def _digest(path: Path) -> str:
    """A missing input has none. The reader that needs it gives the message."""
    if path.is_file():
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    digest = hashlib.sha256()
    for member in sorted(filter(Path.is_file, path.rglob("*"))):
        digest.update(f"{member.relative_to(path).as_posix()!r}{_digest(member)}".encode())
    return digest.hexdigest()
