"""Turns a job's events into rows and stored checkpoints, all under its lease."""

from pathlib import Path
from typing import Any

import sqlalchemy as sa

from prunery.service.running.lease import Lease
from prunery.service.store.files import Storage, StoredFile
from prunery.service.store.rows import drop_rows, put_row
from prunery.service.store.tables import jobs, steps
from prunery.spec.base import Record
from prunery.spec.events import (
    BaselineScored,
    Checkpointed,
    Event,
    PhaseStarted,
    Resolved,
    Started,
)
from prunery.spec.progress import Epoch, FrontierPoint, Round, Step
from prunery.spec.report import Report


class StoredCheckpoint(Record):
    """A checkpoint counts from the moment that the job's row holds this."""

    keys: tuple[str, ...] = ()
    rows: int = -1
    """How many rows it covers, to tell progress from a run that only saves itself again."""


class Recorder:
    """Records one attempt. `crashes` counts the child's deaths since the job last made progress."""

    def __init__(self, lease: Lease, storage: Storage):
        self._lease, self._storage = lease, storage
        self._checkpoint = StoredCheckpoint(**lease.row._mapping.get("checkpoint") or {})
        self._rows = self._saves = 0
        self.crashes: int = lease.row.crashes

    def record(self, event: Event) -> None:
        lease = self._lease
        match event:
            case Started():
                self._rows = event.steps + event.epochs + event.rounds
                lease.write(lambda connection: self._rewind(connection, event), **vars(event))
            case Resolved(job=job):
                lease.write(resolved=job)
            case PhaseStarted(phase=phase):
                lease.write(
                    lambda connection: lease.log(connection, f"Phase: {phase}."), phase=phase
                )
            case BaselineScored():
                lease.write(**vars(event))
            case Step():
                self._rows += 1
                lease.write(lambda connection: self._step(connection, event), steps=event.index + 1)
            case Epoch() | Round():
                self._rows += 1
                count = {"epochs" if isinstance(event, Epoch) else "rounds": event.index + 1}
                lease.write(lambda connection: put_row(connection, lease.id, event), **count)
            case FrontierPoint():
                lease.write(lambda connection: put_row(connection, lease.id, event))
            case Checkpointed():
                self._save(event)

    def finish(self, result: dict[str, Any], out: Path) -> None:
        """Store the delivered files, then let the row point to them."""
        lease = self._lease
        lease.write()
        files: list[StoredFile] = [
            self._storage.put(path, f"{lease.folder}/out/{path.name}")
            for path in sorted(out.iterdir())
            if path.is_file()
        ]

        def succeed(connection: sa.Connection) -> None:
            changes = self._conclude(connection, Report(**result)) if lease.is_job else {}
            artifacts = [file.model_dump() for file in files]
            lease.end(connection, "succeeded", result=result, artifacts=artifacts, **changes)

        lease.write(succeed)

    def _conclude(self, connection: sa.Connection, report: Report) -> dict[str, Any]:
        drop_rows(connection, self._lease.id, FrontierPoint, 0)
        for point in report.frontier:
            put_row(connection, self._lease.id, point)
        self._lease.log(connection, f"Finished: {report.outcome} ({report.stop_reason}).")
        return {
            "outcome": report.outcome,
            "compression_rate": report.compression_rate,
            "resolved": report.job,
        }

    def _rewind(self, connection: sa.Connection, covered: Started) -> None:
        for record, count in (
            (Step, covered.steps),
            (FrontierPoint, covered.steps),
            (Epoch, covered.epochs),
            (Round, covered.rounds),
        ):
            drop_rows(connection, self._lease.id, record, count)
        self._update_best_rate(connection)

    def _step(self, connection: sa.Connection, step: Step) -> None:
        put_row(connection, self._lease.id, step)
        self._update_best_rate(connection)
        score = "no finite score" if step.metric is None else f"{step.metric:.4f}"
        verdict = step.verdict
        self._lease.log(connection, f"Step {step.index}: rate {step.rate:.4g} {verdict} ({score}).")

    def _update_best_rate(self, connection: sa.Connection) -> None:
        job_id = self._lease.id
        best = sa.select(sa.func.max(steps.c.rate)).where(steps.c.job_id == job_id, steps.c.passed)
        connection.execute(
            sa.update(jobs).where(jobs.c.id == job_id).values(best_rate=best.scalar_subquery())
        )

    def _save(self, event: Checkpointed) -> None:
        """Copy what is new, switch the row over, and only then remove what is old."""
        old, folder = self._checkpoint, f"{self._lease.folder}/checkpoint"
        stored = {key.rpartition("/")[2]: key for key in old.keys}
        keys = [
            stored.get(path.name) or self._storage.put(path, f"{folder}/{path.name}").key
            for path in dict.fromkeys(event.files)
        ]
        # The manifest keeps its name, so it takes turns between two places.
        self._saves += 1
        manifest = f"{folder}/{self._saves % 2}/{event.manifest.name}"
        keys.append(self._storage.put(event.manifest, manifest).key)
        new = StoredCheckpoint(keys=tuple(keys), rows=self._rows)
        forgiven = {"crashes": 0, "takeovers": 0} if new.rows > old.rows else {}
        self._lease.write(checkpoint=new.model_dump(), **forgiven)
        self._checkpoint, self.crashes = new, forgiven.get("crashes", self.crashes)
        for key in set(old.keys) - set(keys):
            self._storage.remove(key)
