"""One run of a child process, and what follows from each way in which it can end."""

import logging
import signal
import threading
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from prunery.service.backend import Backend
from prunery.service.messages import SAVED, STOP, Assignment, Finished
from prunery.service.problems import Refusal, explain, out_of_memory, problem, refuse
from prunery.service.running.lease import Lease, LeaseLost
from prunery.service.running.process import ChildProcess, Exited, Printed, child_environment
from prunery.service.running.recorder import Recorder
from prunery.service.running.staging import stage
from prunery.service.store.database import is_outage
from prunery.spec.api import Problem
from prunery.spec.events import Checkpointed

_LOOK_SECONDS = 0.25
_MAX_DELIVERY_SECONDS = 1800
# These may pass by themselves. Any other problem would only come back.
_WORTH_ANOTHER_TRY = ("child_died", "out_of_memory", "storage_unavailable")

log = logging.getLogger(__name__)


class _WorkerStopping(Exception):
    pass


class Attempt:
    """Leaves its row succeeded, failed, queued again, or in other hands."""

    def __init__(
        self, backend: Backend, lease: Lease, stopping: threading.Event, *, has_cuda: bool
    ):
        self._backend, self._settings, self._lease = backend, backend.settings, lease
        self._stopping, self._has_cuda = stopping, has_cuda
        self._recorder = Recorder(lease, backend.storage)
        self._told_to_stop = False

    def run(self, scratch: Path) -> None:
        try:
            self._run_and_settle(scratch)
        except LeaseLost:
            log.info("Giving up: it was cancelled, deleted or taken over.")

    def _run_and_settle(self, scratch: Path) -> None:
        try:
            with TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True) as folder:
                self._run_child(Path(folder))
        except LeaseLost:
            raise
        except _WorkerStopping:
            self._lease.hand_back("The worker is shutting down.")
        except Exception as error:
            if is_outage(error):
                self._lease.hand_back("The database was unavailable.")
            elif (known := explain(error)) is not None:
                self._fail_or_retry(known)
            else:
                log.exception("The worker raised an error.")
                cause = f"{type(error).__name__}: {error}\nThe worker's log has the traceback."
                self._lease.fail(problem(500, "internal_error", cause))

    def _fail_or_retry(self, cause: Problem) -> None:
        crashes = self._recorder.crashes + 1
        if cause.code not in _WORTH_ANOTHER_TRY:
            self._lease.fail(cause)
        elif crashes >= self._settings.max_tries:
            detail = f"{cause.detail} It was tried {crashes} times without progress."
            self._lease.fail(cause.model_copy(update={"detail": detail}))
        else:
            if cause.code == "storage_unavailable":
                self._stopping.wait(min(2**crashes, 60))
            self._lease.hand_back(cause.detail, crashes=crashes)

    def _run_child(self, scratch: Path) -> None:
        self._lease.note(f"Started on the worker {self._lease.row.worker}.")
        assignment = stage(self._backend, self._lease, scratch)
        # An empty working folder, so that a hub name cannot match a local one.
        (empty := scratch / "work").mkdir()
        environment = child_environment(scratch, has_cuda=self._has_cuda)
        command = self._settings.child_command
        with closing(ChildProcess(command, assignment, empty, environment)) as child:
            finished = self._follow(child, assignment)
        self._recorder.finish(finished.result, assignment.out)

    def _follow(self, child: ChildProcess, assignment: Assignment) -> Finished:
        last: Finished | Problem | None = None
        next_look = 0.0
        while True:
            if last is None and time.monotonic() >= next_look:
                self._look(child)
                next_look = time.monotonic() + _LOOK_SECONDS
            match message := child.receive(timeout=_LOOK_SECONDS):
                case None:
                    pass
                case Printed(level=level, text=text):
                    self._lease.note(text, level)
                case Finished() | Problem():
                    last = message
                case Exited() if isinstance(last, Finished):
                    return last
                case Exited(code=code):
                    known = isinstance(last, Problem) and _without_folders(last, assignment)
                    raise Refusal(known or _death(code))
                case _:
                    if self._lease.is_job:
                        self._recorder.record(message)
                    if isinstance(message, Checkpointed):
                        child.say(SAVED)

    def _look(self, child: ChildProcess) -> None:
        """Act on what has changed outside the child: a request, a signal or a limit."""
        if self._stopping.is_set():
            raise _WorkerStopping
        memory = self._settings.max_child_memory
        if memory is not None and child.memory_bytes() > memory:
            limit = f"{memory.human_readable()} (PRUNERY_MAX_CHILD_MEMORY)"
            raise Refusal(out_of_memory(f"The job needed more memory than the limit of {limit}."))
        asked, overdue = self._lease.stop_requested(), self._is_overdue()
        if (asked or overdue) and not self._told_to_stop:
            self._told_to_stop = True
            child.say(STOP)
            if overdue:
                self._lease.note("The server's time limit is reached. Finishing now.", "warning")

    def _is_overdue(self) -> bool:
        """A job past its time gets a while longer to deliver the best model so far."""
        if self._lease.is_job:
            limit, setting = self._settings.max_job_seconds, "PRUNERY_MAX_JOB_SECONDS"
            grace = min(limit, _MAX_DELIVERY_SECONDS)
        else:
            limit, setting, grace = self._settings.max_task_seconds, "PRUNERY_MAX_TASK_SECONDS", 0
        if self._lease.running_seconds > limit + grace:
            detail = f"It ran past this server's limit of {limit:g} seconds. Raise {setting}."
            raise refuse(504, "time_limit_exceeded", detail)
        return self._lease.running_seconds > limit


def _death(code: int) -> Problem:
    if code == -signal.SIGKILL:
        return out_of_memory(
            "The training process was killed by SIGKILL, as the system does when out of memory."
        )
    how = f"died ({signal.strsignal(-code)})" if code < 0 else f"exited with code {code}"
    return problem(500, "child_died", f"The training process {how}. The job's log may say why.")


def _without_folders(cause: Problem, assignment: Assignment) -> Problem:
    """Users know their files by name, not by where this worker put them."""

    def shorten(text: str) -> str:
        for path in assignment.locations.values():
            text = text.replace(str(path), path.name)
        return text

    errors = [e.model_copy(update={"message": shorten(e.message)}) for e in cause.errors]
    return cause.model_copy(update={"detail": shorten(cause.detail), "errors": errors})
