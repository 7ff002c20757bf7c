"""The process that trains. It has no database, no storage and no secrets: only two pipes."""

import logging
import os
import signal
import sys
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NoReturn

from prunery.service.messages import STOP, Assignment, Finished, Message, encode, location_key
from prunery.service.problems import explain, problem
from prunery.spec.base import Record
from prunery.spec.events import Checkpointed
from prunery.spec.job import Job, parse_job
from prunery.spec.sources import Source

log = logging.getLogger("prunery.service.child")


class PipeHost:
    """The trainer's host, on the pipes that this process was started with."""

    def __init__(self) -> None:
        # Libraries print, and forked processes close standard input, so use private copies.
        self._from_worker = os.fdopen(os.dup(0), "rb")
        self._to_worker = os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self.assignment = Assignment.model_validate_json(self._from_worker.readline())
        self._stop = threading.Event()
        self._saved = threading.Semaphore(0)
        threading.Thread(target=self._listen, daemon=True).start()

    @property
    def checkpoint_dir(self) -> Path:
        return self.assignment.checkpoint_dir

    def locate(self, source: Source) -> Path:
        return self.assignment.locations[location_key(source)]

    def emit(self, event: Message) -> None:
        self._to_worker.write(encode(event))
        self._to_worker.flush()
        if isinstance(event, Checkpointed):
            # The next checkpoint may remove files that the worker is still copying.
            self._saved.acquire()

    def stop_requested(self) -> bool:
        return self._stop.is_set()

    def _listen(self) -> None:
        for line in self._from_worker:
            if line == STOP:
                self._stop.set()
            else:
                self._saved.release()
        # The pipe closes when the worker dies. It gave this process a group of its own.
        os.killpg(0, signal.SIGKILL)


Handler = Callable[[Job, PipeHost], Record]


def _run(job: Job, host: PipeHost) -> Record:
    from prunery.jobs.running import run_job

    return run_job(job, host, host.assignment.out)


def _check(job: Job, host: PipeHost) -> Record:
    from prunery.jobs.checking import check_job

    return check_job(job, host.locate)


def _compare(job: Job, host: PipeHost) -> Record:
    from prunery.jobs.comparison.cross_validation import compare_models

    return compare_models(job, host.locate)


def _export(job: Job, host: PipeHost) -> Record:
    from prunery.jobs.running import export_point

    return export_point(job, host, host.assignment.arguments["step"], host.assignment.out)


HANDLERS: dict[str, Handler] = {
    "job": _run,
    "check": _check,
    "compare": _compare,
    "export": _export,
}


def main(handlers: Mapping[str, Handler]) -> NoReturn:
    logging.basicConfig(format="%(levelname)s: %(message)s")
    logging.getLogger("prunery").setLevel(logging.INFO)
    host = PipeHost()
    last: Message
    try:
        result = handlers[host.assignment.kind](parse_job(host.assignment.job), host)
        last = Finished(result.model_dump(mode="json", exclude={"history", "rounds"}))
    except Exception as error:
        known = explain(error)
        if known is None or known.status >= 500:
            log.exception("The job raised an error.")
        cause = f"{type(error).__name__}: {error}\nThe job's log has the traceback."
        last = known or problem(500, "internal_error", cause)
    sys.stdout.flush()
    host.emit(last)
    # The worker removes the scratch files, so the libraries' slow teardown is not needed.
    os._exit(0)


if __name__ == "__main__":
    main(HANDLERS)
