"""Which model is delivered, and at which precision. Only an exported file's score decides."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from prunery.search.certification import certifies, last_certified, worth_testing
from prunery.spec.errors import InputError
from prunery.spec.report import ExportAttempt, Notice
from prunery.spec.settings import Precision
from prunery.trainer.candidate import Candidate
from prunery.trainer.checkpoint.state import Passed
from prunery.trainer.compressors.base import Compressor
from prunery.trainer.compressors.registry import finished
from prunery.trainer.export.latency import measure_latency
from prunery.trainer.fine_tuning import Plan, fine_tune, finite
from prunery.trainer.goals import WithinBudget
from prunery.trainer.heap import return_free_memory
from prunery.trainer.reference import Deployed, Reference
from prunery.trainer.run import Run
from prunery.trainer.tasks.base import Evaluation, Objective
from prunery.trainer.tuners.base import Window

log = logging.getLogger(__name__)

CHOOSING_SECONDS = 0.2
# Closer than this, a timing cannot tell the precisions apart, and f32 is the safer.
CLEARLY_FASTER = 0.95


@dataclass(frozen=True)
class Delivery:
    candidate: Candidate
    """As the search left it, in f32."""
    model: Deployed
    steering: Evaluation
    attempt: int
    """Its position among the export attempts."""
    certification: Evaluation | None = None


class Selection:
    """Without an `objective`, only the user's own function can fine-tune for INT8."""

    def __init__(
        self, run: Run, compressor: Compressor, reference: Reference, objective: Objective | None
    ) -> None:
        self.run, self.compressor, self.reference = run, compressor, reference
        self.attempts: list[ExportAttempt] = []
        self._objective, self._may_train = objective, True
        self._in_f32: dict[float, Deployed] = {}
        self._exports = 0
        run.journal.close()
        run.state.tuning = None
        run.enter("export")

    def best(self) -> Delivery | None:
        """The highest rate that passes as exported or, with `confidence`, that certifies."""
        frontier = self.run.state.frontier
        if self.run.settings.budget.confidence is None:
            return next(self._passing(frontier[::-1]), None) or self._unpruned()
        certified = last_certified(self._least_compressed_first(), self._certify)
        return certified and replace(
            certified, certification=self._certification[certified.attempt]
        )

    def at_step(self, step: int) -> Delivery | None:
        self._may_train = False
        chosen = [passed for passed in self.run.state.frontier if passed.point.step == step]
        if not chosen:
            steps = ", ".join(str(passed.point.step) for passed in self.run.state.frontier)
            raise InputError(
                f"Step {step} is not on the frontier. Its steps are: {steps or 'none'}.",
                code="not_on_frontier",
            )
        return next(self._passing(chosen), None)

    def in_f32(self, passed: Passed) -> Deployed:
        if passed.point.rate not in self._in_f32:
            self._export(finished(self.run.restore(passed.model)), "f32")
        return self._in_f32[passed.point.rate]

    def latencies(self, models: list[Deployed], seconds: float) -> list[float]:
        work, target = self.run.work, self.run.settings.target
        timed = [(m.exported, work.example(m.preprocessing, target.batch_size)) for m in models]
        return measure_latency(timed, target.threads or work.threads, seconds)

    @cached_property
    def baseline_on_certification(self) -> Evaluation:
        return self._on_certification_part(self.reference.model)

    @cached_property
    def _certification(self) -> dict[int, Evaluation]:
        return {}

    def _passing(self, frontier: list[Passed]) -> Iterator[Delivery]:
        for passed in frontier:
            candidate = self.run.restore(passed.model)
            if delivery := self._at_best_precision(
                candidate, self.run.settings.compression.precisions
            ):
                yield delivery

    def _least_compressed_first(self) -> Iterator[Delivery]:
        """The order and the precisions are settled without a look at the certification part."""
        frontier, rows = self.run.state.frontier, self.run.journal.rows
        removed = [rows.steps[passed.point.step].removed for passed in frontier]
        slacks = [self.reference.thresholds.main.slack(p.point.validation) for p in frontier]
        passing = self._passing([frontier[at] for at in worth_testing(removed, slacks)])
        if first := next(passing, None) or self._unpruned():
            yield first
            yield from passing

    def _unpruned(self) -> Delivery | None:
        """In f32 it is a result only for a job that just trains."""
        compression = self.run.settings.compression
        allowed = [p for p in compression.precisions if p != "f32" or compression.only_trains]
        return self._at_best_precision(self.compressor.bench.baseline, tuple(allowed))

    def _at_best_precision(
        self, candidate: Candidate, precisions: tuple[Precision, ...]
    ) -> Delivery | None:
        plain = finished(candidate)
        f32 = self._check(candidate, self._export(plain, "f32")) if "f32" in precisions else None
        if "int8" not in precisions:
            return f32
        try:
            calibrated = self._export(plain, "int8")
            if f32 is not None and not self._is_faster(calibrated, f32.model):
                return f32
            int8 = self._check(candidate, calibrated) or self._fine_tuned_in_int8(candidate)
        except InputError as error:
            if error.code != "int8_failed" or self.run.settings.compression.precision == "int8":
                raise
            self._warn("int8_failed", str(error))
            return f32
        return int8 or f32

    def _is_faster(self, one: Deployed, other: Deployed) -> bool:
        first, second = self.latencies([one, other], CHOOSING_SECONDS)
        return first < CLEARLY_FASTER * second

    def _fine_tuned_in_int8(self, candidate: Candidate) -> Delivery | None:
        run, epochs = self.run, self.run.settings.search.patience_epochs
        if not self._may_train or not epochs or run.interruption():
            return None
        plain = finished(candidate)
        trainable = run.exporter.prepare_quantization_aware(plain)
        run.work.accelerator.place(trainable.network)
        goal = WithinBudget(self.reference.thresholds, self.reference.luck)
        tuned = fine_tune(run, trainable, Plan(goal, Window(self._objective, epochs), epochs))
        return self._check(candidate, self._export(plain, "int8", tuned.candidate), fine_tuned=True)

    def _export(
        self, plain: Candidate, precision: Precision, quantized: Candidate | None = None
    ) -> Deployed:
        return_free_memory()
        self._exports += 1
        folder = self.run.scratch / f"export-{self._exports}"
        exported = self.run.exporter.export(quantized or plain, precision, folder)
        model = Deployed.of(exported, plain, self.run.work)
        if precision == "f32":
            self._in_f32[plain.rate] = model
        return model

    def _check(
        self, candidate: Candidate, model: Deployed, fine_tuned: bool = False
    ) -> Delivery | None:
        scored = model.scored_by(self.run.work.task.steering, self.run.work.threads)
        attempt = ExportAttempt(
            rate=candidate.rate,
            precision=model.exported.precision,
            fine_tuned=fine_tuned,
            validation=finite(scored.values[0]),
            passed=self.reference.thresholds.are_met(scored.values),
        )
        log.info("Rate %g scores %.5g in %s", attempt.rate, scored.values[0], attempt.precision)
        self.attempts.append(attempt)
        return (
            Delivery(candidate, model, scored, len(self.attempts) - 1) if attempt.passed else None
        )

    def _certify(self, delivery: Delivery) -> bool:
        scored = self._certification[delivery.attempt] = self._on_certification_part(delivery.model)
        before, confidence = self.baseline_on_certification, self.run.settings.budget.confidence
        holds = certifies(self.reference.thresholds, before.scores, scored.scores, confidence or 1)
        attempt = self.attempts[delivery.attempt]
        self.attempts[delivery.attempt] = attempt.model_copy(update={"certified": holds})
        return holds

    def _on_certification_part(self, model: Deployed) -> Evaluation:
        if self.run.work.task.certification is None:
            raise ValueError("Only a job with budget.confidence has a certification part.")
        return model.scored_by(self.run.work.task.certification, self.run.work.threads)

    def _warn(self, code: str, message: str) -> None:
        if all(warning.code != code for warning in self.run.warnings):
            self.run.warnings.append(Notice(code=code, message=message))
