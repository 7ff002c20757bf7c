"""Tells whether two jobs are the same, by their settings and their inputs."""

import hashlib
from typing import Any

from prunery.spec.delivered import WEIGHTS
from prunery.spec.job import Job
from prunery.spec.preprocessing import STATED_STEPS
from prunery.spec.sources import Locate
from prunery.spec.walking import Walk, as_read, digest_of

HARMLESS: dict[str, Any] = {
    **dict.fromkeys(("name", "require", "compare", "tracking"), True),
    "training": {"threads", "processes"},
}
"""The keys that may change when a job resumes."""


def input_digests(job: Job, locate: Locate, walk: Walk = as_read) -> dict[str, str]:
    """The SHA-256 of each file or folder that the job names, by its key."""
    return {
        key: digest_of(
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
    # Naming even the default metric may settle another task.
    stated += ["metric"] * (job.budget.names_metric and job.task is None)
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
