"""Writes a job's candidates for its runtime, each into a folder of its own, and times them."""

import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from prunery.core.candidate import Candidate
from prunery.core.feed import example_batch
from prunery.core.heap import return_free_memory
from prunery.core.workload import Workload
from prunery.runtimes.base import ExportedModel, Runtime
from prunery.runtimes.timing import measure_latency
from prunery.spec.errors import InputError
from prunery.spec.seams import RUNTIMES
from prunery.spec.settings import Precision


class Exporter:
    def __init__(
        self, work: Workload, scratch: Path, announce: Callable[[str], None] = lambda work: None
    ) -> None:
        target, wanted = work.settings.target, work.settings.compression.precisions
        self.runtime: Runtime = RUNTIMES.load(target.runtime)(target, work.choices.threads)
        self.precisions = tuple(each for each in self.runtime.precisions if each in wanted)
        """Those that the job may deliver, f32 first."""
        if not self.precisions:
            raise InputError(
                f"{target.runtime} takes only {', '.join(self.runtime.precisions)}.",
                field="compression.precision",
            )
        self._work, self._scratch, self._announce = work, scratch, announce
        self._in_f32: dict[float, ExportedModel] = {}

    def __call__(self, candidate: Candidate, precision: Precision) -> ExportedModel:
        return_free_memory()
        self._announce(f"Exporting rate {candidate.rate:.3g} in {precision}")
        folder = Path(tempfile.mkdtemp(dir=self._scratch))
        model = self.runtime.export(candidate, precision, self._work.calibration, folder)
        if precision == "f32":
            self._in_f32[candidate.rate] = model
        return model

    def if_possible(self, candidate: Candidate, precision: Precision) -> ExportedModel | InputError:
        """The error, if the precision is at fault and the job can do without it."""
        try:
            return self(candidate, precision)
        except InputError as error:
            if error.code != "int8_failed" or self._work.settings.compression.precision != "auto":
                raise
            return error

    def earlier_in_f32(self, rate: float) -> ExportedModel | None:
        return self._in_f32.get(rate)

    def trainable(self, candidate: Candidate, precision: Precision) -> Candidate | None:
        copy = self.runtime.trainable(candidate, precision, self._work.calibration)
        if copy is not None:
            self._work.accelerator.place(copy.network)
        return copy

    def latencies(self, models: Sequence[ExportedModel], seconds: float) -> list[float]:
        work, size = self._work, self._work.settings.target.batch_size
        timed = [
            (each, example_batch(work.calibration, each.preprocessing, size)) for each in models
        ]
        return measure_latency(timed, work.choices.target_threads, seconds)
