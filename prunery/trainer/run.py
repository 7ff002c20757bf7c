"""One run of a job: its workload, its memory and its tools."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from threadpoolctl import threadpool_limits

from prunery.spec.events import PhaseStarted
from prunery.spec.progress import Phase
from prunery.spec.report import StopReason
from prunery.trainer.candidate import Candidate
from prunery.trainer.checkpoint.journal import Journal
from prunery.trainer.export.openvino_exporter import OpenVinoExporter
from prunery.trainer.heap import return_free_memory, reuse_large_blocks
from prunery.trainer.tasks.base import Evaluation
from prunery.trainer.workload import Workload


class Run:
    def __init__(self, work: Workload, journal: Journal, scratch: Path) -> None:
        self.work, self.journal, self.scratch = work, journal, scratch
        self.settings, self.state = work.settings, journal.state
        self.exporter = OpenVinoExporter(work.calibration, work.settings.target, work.threads)
        self.warnings = list(work.warnings)
        self.phase: Phase = "loading"
        self.baseline_was_stopped = False
        reuse_large_blocks()

    def enter(self, phase: Phase) -> None:
        if phase != self.phase:
            self.phase = phase
            return_free_memory()
            self.journal.host.emit(PhaseStarted(phase))

    def interruption(self) -> StopReason | None:
        """Why training must end now, if it must. The time limit binds only the search."""
        limit = self.settings.search.time_limit_seconds
        if self.journal.host.stop_requested():
            return "stopped"
        if limit and self.phase in ("initial", "search") and self.journal.search_seconds >= limit:
            return "time_limit"
        return None

    def score(self, candidate: Candidate) -> Evaluation:
        """In torch, on the part of validation that steers the search."""
        model = self.work.accelerator.predictor(candidate.network)
        return self.work.task.steering(model, candidate.preprocessing)

    def restore(self, name: str) -> Candidate:
        candidate = self.journal.restore(name, self.work.original)
        self.work.accelerator.place(candidate.network)
        return candidate

    def in_training(self) -> Candidate | None:
        """The candidate whose training the last checkpoint caught between two epochs."""
        return None if self.state.tuning is None else self.restore(self.state.tuning.model)


@contextmanager
def confined(threads: int) -> Iterator[None]:
    """Cap the threads, and give the caller's random state and thread count back afterwards."""
    before = torch.get_num_threads()
    with threadpool_limits(threads), torch.random.fork_rng(range(torch.cuda.device_count())):
        torch.set_num_threads(threads)
        try:
            yield
        finally:
            torch.set_num_threads(before)
