"""Writes a job's candidates for its runtime, each into a folder of its own, and times them."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from prunery.core.candidate import Candidate
from prunery.core.feed import example_batch
from prunery.core.heap import return_free_memory
from prunery.core.workload import Workload
from prunery.runtimes.base import ExportedModel, Profile, Runtime
from prunery.runtimes.timing import measure_latency
from prunery.spec.errors import InputError
from prunery.spec.seams import RUNTIMES, Precision


class Exporter:
    def __init__(
        self, work: Workload, scratch: Path, announce: Callable[[str], None] = lambda work: None
    ) -> None:
        target, wanted = work.settings.target, work.settings.compression.precisions
        self.runtime: Runtime = RUNTIMES.load(target.runtime)(target, work.choices.threads)
        self.precisions = tuple(each for each in wanted if each in self.runtime.precisions)
        """Those that the job may deliver, f32 first."""
        if not self.precisions:
            raise InputError(
                f"{target.runtime} takes only {', '.join(self.runtime.precisions)}.",
                field="compression.precision",
            )
        self._work, self._scratch, self._announce = work, scratch, announce
        self._latest: dict[tuple[float, Precision], ExportedModel] = {}

    def __call__(self, candidate: Candidate, precision: Precision) -> ExportedModel:
        return_free_memory()
        self._announce(f"Exporting rate {candidate.rate:.3g} in {precision}")
        folder = Path(tempfile.mkdtemp(dir=self._scratch))
        model = self.runtime.export(candidate, precision, self._work.calibration, folder)
        self._latest[candidate.rate, precision] = model
        return model

    def if_possible(self, candidate: Candidate, precision: Precision) -> ExportedModel | InputError:
        """The error, if the precision is at fault and the job can do without it."""
        try:
            return self(candidate, precision)
        except InputError as error:
            if error.code != "int8_failed" or self._work.settings.compression.precision != "auto":
                raise
            return error

    def earlier(self, rate: float, precision: Precision) -> ExportedModel | None:
        """It has that rate's size and speed, but perhaps other weights."""
        return self._latest.get((rate, precision))

    def partly_float(self, candidate: Candidate) -> ExportedModel | None:
        folder = Path(tempfile.mkdtemp(dir=self._scratch))
        with self._unless_unquantizable():
            return self.runtime.partly_float(candidate, self._work.calibration, folder)
        return None

    def trainable(self, candidate: Candidate, precision: Precision) -> Candidate | None:
        with self._unless_unquantizable():
            if copy := self.runtime.trainable(candidate, precision, self._work.calibration):
                self._work.accelerator.place(copy.network)
                return copy
        return None

    @staticmethod
    @contextmanager
    def _unless_unquantizable() -> Iterator[None]:
        """For a repair, which the job can do without."""
        try:
            yield
        except InputError as error:
            if error.code != "int8_failed":
                raise

    def profile(self, model: ExportedModel) -> Profile:
        work = self._work
        batch = example_batch(
            work.calibration, model.preprocessing, work.settings.target.batch_size
        )
        return self.runtime.profile(model, batch, work.choices.target_threads)

    def latencies(self, models: Sequence[ExportedModel], seconds: float) -> list[float]:
        work, size = self._work, self._work.settings.target.batch_size
        timed = [
            (each, example_batch(work.calibration, each.preprocessing, size)) for each in models
        ]
        return measure_latency(timed, work.choices.target_threads, seconds)
