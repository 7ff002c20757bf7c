"""Lays out on the local disk all that a child will read."""

from pathlib import Path

import sqlalchemy as sa

from prunery.service.backend import Backend
from prunery.service.messages import Assignment, location_key
from prunery.service.running.lease import Lease
from prunery.service.running.recorder import StoredCheckpoint
from prunery.service.store.sources import local_inputs, stored_inputs
from prunery.service.store.tables import jobs
from prunery.spec.job import parse_job


def stage(backend: Backend, lease: Lease, scratch: Path) -> Assignment:
    row, job = lease.row, parse_job(lease.row.submitted)
    # Checked again here, as the worker has settings of its own and links may have changed.
    paths = local_inputs(job, backend.settings)
    with backend.database.read() as connection:
        stored = stored_inputs(connection, job)
        owner = jobs.c.id == (row.id if lease.is_job else row.job_id)
        checkpoint = connection.scalar(sa.select(jobs.c.checkpoint).where(owner))
    for key, source in stored.items():
        files = [backend.storage.borrow(file, scratch / source.id) for file in source.keys]
        paths[key] = files[0].parent if source.is_folder else files[0]

    checkpoint_dir, out = scratch / "checkpoint", scratch / "out"
    checkpoint_dir.mkdir()
    out.mkdir()
    for key in StoredCheckpoint(**checkpoint or {}).keys:
        backend.storage.copy(key, checkpoint_dir)

    is_comparison = not lease.is_job and row.kind == "compare"
    threads = row.threads if is_comparison else job.training.share_of(row.threads)
    threads = job.training.threads or threads
    training = row.submitted.get("training", {}) | {"threads": threads}
    return Assignment(
        kind="job" if lease.is_job else row.kind,
        job=row.submitted | {"training": training},
        arguments={} if lease.is_job else row.arguments,
        locations={
            location_key(source): paths[key] for key, source in job.sources() if key in paths
        },
        checkpoint_dir=checkpoint_dir,
        out=out,
    )
