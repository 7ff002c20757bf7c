"""Kills, freezes and outages. A job must end with the rows of an unbroken run."""

import signal

import psutil
import pytest
import sqlalchemy as sa

from prunery.service.settings import ServiceSettings
from prunery.service.store.database import Database
from tests.service.postgres import PASSWORD, Postgres
from tests.service.running import DIGITS, Server, eventually, is_gone
from tests.service.scripted import RATES, expected_losses


def assert_unbroken(server, job_id):
    outcome = server.outcome(job_id)
    assert [epoch["loss"] for epoch in outcome["epochs"]] == expected_losses()
    assert [step["rate"] for step in outcome["steps"]] == list(RATES)
    assert outcome["frontier"] == [0, 1, 2, 5]
    assert sum(line.startswith("Finished") for line in server.log_of(job_id)) == 1


def test_a_job_survives_its_child_its_worker_and_its_server(tmp_path, new_database):
    # The timeout is never reached: a restarted worker knows that the one before it is dead.
    options = {"database_url": new_database(), "worker_timeout_seconds": 3600, "max_tries": 2}
    with Server(tmp_path, **options) as server:
        job_id, waiting = server.submit("slower"), server.submit()
        for victim, epochs in [("child", 2), ("child", 4), ("worker", 6), ("server", 8)]:
            server.wait_for_epochs(job_id, epochs)
            child = server.child_of(job_id)
            assert server.strike(victim, job_id)
            eventually(lambda child=child: is_gone(child), "the child to end with its worker")
        assert_unbroken(server, job_id)
        assert server.job(job_id)["attempts"] == 5
        assert_unbroken(server, waiting)


def test_sigterm_hands_the_job_back_and_leaves_no_process(tmp_path):
    with Server(tmp_path) as server:
        job_id = server.submit("hold")
        server.wait_for_epochs(job_id, 4)
        processes = [server.worker_of(job_id), server.child_of(job_id)]
        assert server.terminate() == 0
        assert all(is_gone(process) for process in processes)
        server.start()
        assert_unbroken(server, job_id)
        assert any("shutting down" in line for line in server.log_of(job_id))

        [worker] = psutil.Process(server.process.pid).children()
        server.process.kill()
        eventually(lambda: is_gone(worker), "the worker to end with its server")


def test_a_frozen_worker_loses_its_job_and_writes_nothing_when_it_wakes(tmp_path, postgres):
    options = {"database_url": postgres.new_database(), "worker_timeout_seconds": 5}
    shared = tmp_path / "data" / "files"
    with Server(tmp_path, workers=0, storage_url=shared, **options) as server:
        frozen = server.add_worker()
        job_id = server.submit("slower")
        server.wait_for_epochs(job_id, 2)
        frozen.send_signal(signal.SIGSTOP)
        server.add_worker(data_dir=tmp_path / "another-machine", device="cuda")
        assert_unbroken(server, job_id)
        assert [worker["alive"] for worker in server.items("/v1/workers")] == [False, True]

        before = server.job(job_id), server.log_of(job_id)
        frozen.send_signal(signal.SIGCONT)
        eventually(lambda: "Giving up" in server.log_file.read_text(), "the worker to notice")
        assert (server.job(job_id), server.log_of(job_id)) == before
        eventually(lambda: len(server.stored_files()) == 10, "its files to be swept")


def test_a_job_whose_workflow_broke_runs_and_no_workflow_is_kept(tmp_path, new_database):
    url = new_database()
    # DBOS reads the database's URL for itself, so the folder's name has what a URL escapes.
    with Server(tmp_path / "a b%20?#", workers=0, database_url=url) as server:
        job_id = server.submit()
        database = Database(ServiceSettings(data_dir=server.data_dir, database_url=url))
        workflows = sa.table("workflow_status", sa.column("status"), schema=url and "dbos")

        def are_none_left():
            with database.read() as connection:
                return connection.execute(sa.select(workflows)).first() is None

        with database.write() as connection:
            connection.execute(sa.update(workflows).values(status="ERROR"))
        server.add_worker()
        assert_unbroken(server, job_id)
        eventually(are_none_left, "the workflows to be dropped")
        database.engine.dispose()


def test_a_job_waits_for_its_device_and_workers_share_the_cores(tmp_path):
    with Server(tmp_path, workers=0, env={"OMP_NUM_THREADS": "1024"}) as server:
        server.add_worker()
        [alone] = server.items("/v1/workers")
        job_id = server.submit(training={"device": "cuda"})
        assert_unbroken(server, server.submit())
        job = server.job(job_id)
        assert (job["status"], "CUDA" in job["waiting_for"]) == ("queued", True)
        server.add_worker(device="cuda")
        with_gpu = server.items("/v1/workers")[1]
        job = server.wait(job_id)
        assert (job["worker"], with_gpu["device"]) == (with_gpu["id"], "cuda")
        assert job["job"]["training"]["threads"] == max(1, alone["threads"] // 2)


@pytest.mark.usefixtures("postgres")
def test_a_lost_database_is_named_and_the_job_goes_on_when_it_is_back(tmp_path):
    with Postgres() as cluster, Server(tmp_path, database_url=cluster.new_database()) as server:
        job_id = server.submit("slower")
        server.wait_for_epochs(job_id, 2)
        cluster.stop()
        for response in (server.http.get("/healthz"), server.http.post("/v1/jobs", json=DIGITS)):
            assert (response.status_code, response.json()["code"]) == (503, "database_unavailable")
        eventually(lambda: "the job waits" in server.log_file.read_text())
        cluster.start()
        assert_unbroken(server, job_id)
        assert PASSWORD not in server.log_file.read_text()
