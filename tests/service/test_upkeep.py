"""Leases, takeovers and retention, with a worker's parts driven by hand."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
import sqlalchemy as sa

from prunery.service.problems import problem
from prunery.service.running import upkeep
from prunery.service.running.lease import Lease, LeaseLost
from prunery.service.running.presence import Presence
from prunery.service.running.recorder import Recorder
from prunery.service.running.runner import Runner
from prunery.service.store import garbage, tables
from prunery.service.store.files import StorageError
from prunery.spec.events import Checkpointed, PhaseStarted, Started
from prunery.spec.progress import Step
from tests.service.running import DIGITS, eventually

LONG_AGO = datetime.now(UTC) - timedelta(days=3)


def submit(api, **sections):
    return api.post("/v1/jobs", json=DIGITS | sections).json()["id"]


def change(backend, job_id, **values):
    with backend.database.write() as connection:
        update = sa.update(tables.jobs).where(tables.jobs.c.id == job_id).values(values)
        return connection.execute(update.returning(tables.jobs)).one()


def start(backend, job_id, attempt):
    row = change(backend, job_id, status="running", attempts=attempt)
    lease = Lease(backend, tables.jobs, row, threading.Event())
    return lease, Recorder(lease, backend.storage)


def checkpoint(folder, *names):
    for name in (*names, "checkpoint.json"):
        (folder / name).write_text(" ".join(names))
    return Checkpointed(folder / "checkpoint.json", tuple(folder / name for name in names))


def stored(backend, job_id):
    keys = backend.storage.keys(f"jobs/{job_id}")
    return {key.rpartition("/")[2]: b"".join(backend.storage.chunks(key)) for key in keys}


def step(index, passed=True):
    rate = (index + 1) / 10
    return Step(index=index, phase="search", rate=rate, step=0.1, epochs=1, metric=1, passed=passed)


def test_a_stale_attempt_changes_no_row_and_no_checkpoint(api, tmp_path):
    backend, job_id = api.app.state.backend, submit(api)
    stale, old = start(backend, job_id, 1)
    old.record(checkpoint(tmp_path, "baseline", "a"))
    current, new = start(backend, job_id, 2)
    new.record(checkpoint(tmp_path, "baseline", "b"))
    before = backend.jobs.get(job_id)
    for write in (
        lambda: old.record(step(0)),
        lambda: old.record(PhaseStarted("export")),
        lambda: old.record(checkpoint(tmp_path, "c")),
        lambda: old.finish({}, tmp_path),
        lambda: stale.note("Still here."),
        lambda: stale.fail(problem(500, "late", "Late.")),
        lambda: stale.hand_back("Late."),
        stale.stop_requested,
    ):
        with pytest.raises(LeaseLost):
            write()
    stale.sweep()
    assert backend.jobs.get(job_id) == before
    assert stored(backend, job_id) == {
        "baseline": b"baseline a",
        "b": b"baseline b",
        "checkpoint.json": b"baseline b",
    }
    assert current.stop_requested() is False


def test_the_old_checkpoint_stays_until_the_new_one_is_complete(api, tmp_path):
    backend, job_id = api.app.state.backend, submit(api)
    lease, recorder = start(backend, job_id, 1)
    recorder.record(checkpoint(tmp_path, "a"))
    incomplete = checkpoint(tmp_path, "b", "c")
    (tmp_path / "c").unlink()
    with pytest.raises(FileNotFoundError):
        recorder.record(incomplete)
    lease.sweep()
    assert stored(backend, job_id) == {"a": b"a", "checkpoint.json": b"a"}


def test_a_restart_drops_the_rows_that_its_checkpoint_does_not_cover(api):
    backend, job_id = api.app.state.backend, submit(api)
    _, first = start(backend, job_id, 1)
    for event in (step(0), step(1, passed=False), step(2), step(2)):
        first.record(event)
    assert backend.jobs.get(job_id).progress.best_rate == 0.3
    start(backend, job_id, 2)[1].record(Started(steps=2, epochs=0, rounds=0))
    assert backend.rows.page(job_id, "steps").items == [step(0), step(1, passed=False)]
    progress = backend.jobs.get(job_id).progress
    assert (progress.steps, progress.best_rate) == (2, 0.1)


def test_only_the_last_ticket_starts_a_job_and_one_that_kills_its_workers_fails(api):
    backend, job_id = api.app.state.backend, submit(api)
    runner = Runner(backend, Presence(backend.settings), threading.Event())
    void = change(backend, job_id, takeovers=20).ticket
    backend.jobs.cancel(job_id)
    runner.redeem("jobs", job_id, void)
    backend.jobs.resume(job_id)
    ticket = change(backend, job_id, takeovers=20).ticket
    runner.redeem("jobs", job_id, void)
    assert backend.jobs.get(job_id).attempts == 0
    runner.redeem("jobs", job_id, ticket)
    assert backend.jobs.get(job_id).error.code == "worker_died"


def test_retention_removes_old_files_that_no_live_job_needs(open_api, new_database, tmp_path):
    api = open_api(database_url=new_database(), retention_days=2)
    backend = api.app.state.backend
    old, needed, recent = jobs = [submit(api) for _ in range(3)]
    for job_id in jobs:
        start(backend, job_id, 1)[1].record(checkpoint(tmp_path, "a"))
        ended = datetime.now(UTC) if job_id == recent else LONG_AGO
        model = {"name": "model.pt2", "key": f"jobs/{job_id}/model.pt2", "bytes": 1, "sha256": ""}
        change(backend, job_id, status="succeeded", artifacts=[model], finished_at=ended)
    submit(api, model={"job": needed})
    assert api.delete(f"/v1/jobs/{needed}").json()["code"] == "job_in_use"

    upkeep.tidy(backend)
    assert [bool(stored(backend, job_id)) for job_id in jobs] == [False, True, True]
    assert api.get(f"/v1/jobs/{old}").json()["files_expired"] is True
    assert api.get(f"/v1/jobs/{old}/artifacts/model.pt2").status_code == 410


def test_what_a_killed_upload_leaves_is_collected_when_it_is_due(api):
    backend = api.app.state.backend
    _, writer = backend.uploads.begin("half.csv")
    writer.finish()
    garbage.collect(backend.database, backend.storage)
    assert len(backend.storage.keys("uploads")) == 1
    with backend.database.write() as connection:
        connection.execute(sa.update(tables.garbage).values(due_at=LONG_AGO))
    garbage.collect(backend.database, backend.storage)
    assert backend.storage.keys("uploads") == []


def test_a_folder_that_cannot_be_removed_holds_up_no_other(api, monkeypatch):
    backend, removed = api.app.state.backend, []

    def remove_folder(folder):
        if folder == "jobs/locked":
            raise StorageError(problem(503, "storage_unavailable", "Access denied."))
        removed.append(folder)

    monkeypatch.setattr(backend.storage, "remove_folder", remove_folder)
    with backend.database.write() as connection:
        for folder in ("jobs/locked", "jobs/other"):
            garbage.condemn(connection, folder)
    for _ in range(2):
        garbage.collect(backend.database, backend.storage)
    assert removed == ["jobs/other"]


@pytest.mark.parametrize("fate", ["no_worker", "time_limit_exceeded"])
def test_a_check_is_answered_when_its_only_worker_dies_or_it_is_dropped(open_api, fate):
    api = open_api(worker_timeout_seconds=1)
    backend = api.app.state.backend

    def write(statement):
        with backend.database.write() as connection:
            return connection.execute(statement).rowcount

    with backend.database.write() as connection:
        Presence(backend.settings).arrive(connection)
    write(sa.update(tables.workers).values(expires_at=datetime.now(UTC) + timedelta(days=1)))
    pool = ThreadPoolExecutor()
    answer = pool.submit(api.post, "/v1/jobs/check", json=DIGITS)
    try:
        eventually(lambda: write(sa.update(tables.tasks).values(status="running")))
        if fate == "no_worker":
            time.sleep(1.2)
            write(sa.update(tables.workers).values(expires_at=LONG_AGO))
            time.sleep(0.4)
            assert not answer.done(), "A worker that restarts gets the whole timeout."
        else:
            write(sa.update(tables.tasks).values(created_at=LONG_AGO))
            upkeep.tidy(backend)
        assert answer.result(timeout=60).json()["code"] == fate
    finally:
        write(sa.delete(tables.tasks))
        pool.shutdown()
