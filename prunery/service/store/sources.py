"""What a job may read on a server."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from prunery.service.settings import ServiceSettings
from prunery.service.store.files import StoredFile
from prunery.service.store.tables import WORK, jobs, uploads
from prunery.service.store.text import storable
from prunery.spec.api import LIVE
from prunery.spec.delivered import CONTINUED_FILE
from prunery.spec.errors import InputError
from prunery.spec.job import Job
from prunery.spec.model import HUB_NAME

_FILES = (jobs.c.status, jobs.c.files_expired, jobs.c.artifacts)


@dataclass(frozen=True)
class StoredInput:
    """An upload, which is one file, or an earlier job's result, which is a folder of them."""

    id: str
    keys: list[str]
    is_folder: bool


def work_folder(table: sa.Table, row_id: str) -> str:
    """Of a job or a task. Each attempt has a folder within it."""
    return f"{table.name}/{row_id}"


def upload_key(upload_id: str, name: str) -> str:
    return f"uploads/{upload_id}/{name}"


def stored_inputs(connection: sa.Connection, job: Job) -> dict[str, StoredInput]:
    """The uploads and the earlier job that a job names, by its dotted keys. Each must exist."""
    found = {key: _upload(connection, key, source.id) for key, source in job.sources() if source.id}
    if job.model.job is not None:
        found["model"] = _earlier_job(connection, job.model.job)
    return found


def local_inputs(job: Job, settings: ServiceSettings) -> dict[str, Path]:
    """The `path` sources, by their dotted keys. Refuses whatever the operator has not allowed."""
    if job.model.hub is not None:
        _check_hub_name(job.model.hub, settings)
    return {
        key: _below_root(source.path, settings.path_root, f"{key}.path")
        for key, source in job.sources()
        if source.path is not None
    }


def live_reader(connection: sa.Connection, input_id: str) -> str | None:
    """Names a queued or running job or task that needs this upload or job, if there is one."""
    for table in WORK.values():
        live = sa.select(table.c.id, table.c.inputs).where(table.c.status.in_(LIVE))
        for row in connection.execute(live).all():
            if input_id in row.inputs:
                return f"{table.name.removesuffix('s')} {row.id}"
    return None


def _upload(connection: sa.Connection, key: str, upload_id: str) -> StoredInput:
    kind = key.partition(".")[0]
    same = (uploads.c.id == storable(upload_id), uploads.c.kind == kind)
    if (name := connection.scalar(sa.select(uploads.c.name).where(*same))) is None:
        raise InputError(
            f"{key}.id: There is no {kind} '{upload_id}'. Upload the file to POST /v1/{kind}s, "
            "and give the id that it answers with.",
            code="upload_not_found",
            field=f"{key}.id",
        )
    return StoredInput(upload_id, [upload_key(upload_id, name)], is_folder=False)


def continuable(connection: sa.Connection, limit: int) -> dict[str, str | None]:
    """The names of the latest jobs that `model.job` may give, by id."""
    latest = sa.select(jobs.c.id, jobs.c.name, *_FILES).where(jobs.c.outcome.is_not(None))
    rows = connection.execute(latest.order_by(jobs.c.number.desc()).limit(limit))
    return {row.id: row.name for row in rows if _why_not_continuable(row) is None}


def _why_not_continuable(row: sa.Row[*tuple[Any, ...]]) -> str | None:
    if row.files_expired:
        return "has lost its files to the retention period"
    if row.status in LIVE or not row.artifacts:
        return f"is {row.status}"
    names = [StoredFile(**file).name for file in row.artifacts]
    return None if CONTINUED_FILE in names else f"delivered no {CONTINUED_FILE}"


def _earlier_job(connection: sa.Connection, job_id: str) -> StoredInput:
    row = connection.execute(sa.select(*_FILES).where(jobs.c.id == storable(job_id))).first()
    cause = "does not exist" if row is None else _why_not_continuable(row)
    if row is not None and cause is None:
        return StoredInput(job_id, [StoredFile(**file).key for file in row.artifacts], True)
    raise InputError(
        f"model.job: The job '{job_id}' {cause}. Give the id of one that delivered a model.",
        code="job_not_usable",
        field="model.job",
    )


def _check_hub_name(name: str, settings: ServiceSettings) -> None:
    if not settings.allow_hub:
        cause = "This server does not download models (PRUNERY_ALLOW_HUB). Upload the model."
    elif not HUB_NAME.fullmatch(name) or ".." in name:
        cause = (
            "A server takes only a name on the hub, such as microsoft/resnet-50. "
            "Upload a local folder as a zip, or give it as `path`."
        )
    else:
        return
    raise InputError(f"model.hub: {cause}", code="hub_not_allowed", field="model.hub")


def _below_root(given: str, root: Path | None, field: str) -> Path:
    def refusal(cause: str, code: str = "path_not_allowed") -> InputError:
        return InputError(f"{field}: {cause}", code=code, field=field)

    if root is None:
        raise refusal(
            "This server reads no paths. Upload the file and give its `id`, "
            "or start the server with --path-root."
        )
    # The same words whether or not the target exists, so that they reveal nothing outside.
    outside = "leads outside the server's path root. Move it there, or upload it."
    path = root / storable(given)
    if not Path(os.path.realpath(path)).is_relative_to(root):
        raise refusal(f"'{given}' {outside}")
    try:
        path.stat()
        link = _escaping_link(path.resolve(), root) if path.is_dir() else None
    except OSError as error:
        cause = f"Cannot read '{given}' below the server's path root: {error.strerror}."
        raise refusal(cause, "path_not_found") from None
    if link is not None:
        raise refusal(f"The link '{link.relative_to(root)}' {outside}")
    return path


def _escaping_link(folder: Path, root: Path) -> Path | None:
    waiting, seen = [folder], {folder}
    while waiting:
        with os.scandir(waiting.pop()) as entries:
            for entry in entries:
                if not (entry.is_symlink() or entry.is_dir()):
                    continue
                target = Path(os.path.realpath(entry))
                if not target.is_relative_to(root):
                    return Path(entry)
                if target.is_dir() and target not in seen:
                    seen.add(target)
                    waiting.append(target)
    return None
