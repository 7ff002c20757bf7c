"""A worker: takes jobs and short tasks from the queue, and runs each in a child process."""

import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from dbos import DBOS

from prunery.service.backend import Backend
from prunery.service.logs import configure_logging
from prunery.service.running import upkeep
from prunery.service.running.presence import Presence
from prunery.service.running.runner import Runner
from prunery.service.settings import HAND_BACK_SECONDS, ServiceSettings
from prunery.service.store.database import OUTAGES
from prunery.service.store.queue import APPLICATION, SERIALIZER, VERSION, WORKFLOW, queue_name
from prunery.service.store.tables import WORK
from prunery.spec.api import Device

_POLL_SECONDS = 0.25
_MEND_SECONDS = 2
_TIDY_SECONDS = 60

log = logging.getLogger("prunery.service.worker")


def work(settings: ServiceSettings) -> None:
    """Migrate the database, then work until SIGTERM or SIGINT, which hands the job back."""
    from prunery.service.store.schema import migrate

    configure_logging(settings)
    migrate(settings)
    if settings.database_url and not settings.storage_url:
        log.warning(
            "PRUNERY_STORAGE_URL is not set, so %s must be the server's own data folder.",
            settings.data_dir,
        )
    _work(settings, threading.Event())


def _work(settings: ServiceSettings, stopping: threading.Event) -> None:
    for number in (signal.SIGTERM, signal.SIGINT):
        # From a thread, since the interrupted code may hold the event's lock.
        signal.signal(number, lambda *_: threading.Thread(target=stopping.set).start())
    backend, presence = Backend(settings), Presence(settings)
    with backend.database.write() as connection:
        presence.arrive(connection)
    _listen(backend, presence, Runner(backend, presence, stopping))
    log.info("The worker %s is ready, on the device %s.", presence.id, presence.device)
    for chore, seconds in ((upkeep.mend_queue, _MEND_SECONDS), (upkeep.tidy, _TIDY_SECONDS)):
        arguments = (chore, seconds, backend, stopping)
        threading.Thread(target=_repeat, args=arguments, daemon=True).start()
    try:
        _keep_watch(backend, presence, stopping)
    finally:
        stopping.set()
        DBOS.destroy(workflow_completion_timeout_sec=HAND_BACK_SECONDS)
        with suppress(*OUTAGES), backend.database.write() as connection:
            presence.leave(connection)


def _listen(backend: Backend, presence: Presence, runner: Runner) -> None:
    DBOS(
        config={
            "name": APPLICATION,
            "system_database_url": backend.database.url.render_as_string(hide_password=False),
            "db_engine_kwargs": {"connect_args": dict(backend.database.connect_args)},
            "sys_db_pool_size": 5,
            "sys_db_idle_transaction_timeout_sec": backend.settings.worker_timeout_seconds,
            "application_version": VERSION,
            "executor_id": presence.id,
            "serializer": SERIALIZER,
            "run_migrations": False,
            "log_level": "WARNING",
        }
    )

    @DBOS.step(name="redeem")
    def redeem(table: str, work_id: str, ticket: str) -> None:
        runner.redeem(table, work_id, ticket)

    @DBOS.workflow(name=WORKFLOW)
    def run(table: str, work_id: str, ticket: str) -> None:
        redeem(table, work_id, ticket)

    devices: set[Device] = {"cpu", presence.device}
    queues = [queue_name(table, device) for table in WORK.values() for device in devices]
    DBOS.listen_queues(queues)
    DBOS.launch()
    for queue in queues:
        DBOS.register_queue(queue, worker_concurrency=1, polling_interval_sec=_POLL_SECONDS)


def _keep_watch(backend: Backend, presence: Presence, stopping: threading.Event) -> None:
    """Send heartbeats, and take over from the workers that have stopped sending theirs."""
    timeout = backend.settings.worker_timeout_seconds
    last_beat = trust_from = time.monotonic()
    while not stopping.is_set():
        try:
            with backend.database.write() as connection:
                presence.beat(connection)
            # After an outage every heartbeat is old, so give the others time to send one.
            if time.monotonic() - last_beat > timeout / 2:
                trust_from = time.monotonic() + timeout
            last_beat = time.monotonic()
            if last_beat >= trust_from:
                upkeep.take_over_from_the_dead(backend)
        except Exception as error:
            log.error("The heartbeat failed, and will be tried again: %s", error)
        stopping.wait(min(timeout / 6, 2))


def _repeat(
    chore: Callable[[Backend], None], seconds: float, backend: Backend, stopping: threading.Event
) -> None:
    while not stopping.is_set():
        try:
            chore(backend)
        except Exception as error:
            if not stopping.is_set():
                log.error("Upkeep (%s) failed, and will be tried again: %s", chore.__name__, error)
        stopping.wait(seconds)


def _work_for_the_server() -> None:
    """`prunery serve` writes the settings to this process's input, and holds it open."""
    settings = ServiceSettings.model_validate_json(sys.stdin.buffer.readline())
    stopping = threading.Event()

    def stop_with_the_server() -> None:
        os.read(sys.stdin.fileno(), 1)
        stopping.set()
        # Nobody is left to kill a worker that waits for a lost database.
        time.sleep(2 * HAND_BACK_SECONDS)
        os._exit(1)

    configure_logging(settings)
    threading.Thread(target=stop_with_the_server, daemon=True).start()
    _work(settings, stopping)


if __name__ == "__main__":
    _work_for_the_server()
