"""Which model is delivered, and at which precision. Only an exported file's score decides."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

from prunery.search.certification import certified_in_order, certifies, worth_testing
from prunery.search.intervals import is_outside
from prunery.search.pass_mark import PassMark
from prunery.spec.errors import InputError
from prunery.spec.report import ExportAttempt, Notice
from prunery.spec.settings import Precision
from prunery.trainer.candidate import Candidate
from prunery.trainer.checkpoint.state import Passed
from prunery.trainer.compressors.base import Compressor
from prunery.trainer.compressors.registry import finished
from prunery.trainer.export.latency import measure_latency
from prunery.trainer.export.low_precision import kept_in_f32, without_a_hint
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
NEEDS_THE_HINT = (
    "A model was passed over because it misses the budget in this CPU's default precision. If you "
    "set INFERENCE_PRECISION_HINT to f32 where it runs, say so with target.precision_hint: f32."
)


@dataclass(frozen=True)
class Delivery:
    candidate: Candidate
    """As the search left it, in f32."""
    model: Deployed
    steering: Evaluation
    margins: list[float]
    """What it had to clear each budget's threshold by."""
    attempt: int
    """Its position among the export attempts."""
    certification: Evaluation | None = None
    test: Evaluation | None = None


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
        self._pass_mark = reference.for_exports
        run.journal.close()
        run.state.tuning = None
        run.enter("export")

    def best(self) -> Delivery | None:
        """The highest rate that passes as exported or certifies, and that the test allows."""
        if self.run.settings.budget.confidence is None:
            deliveries = chain(self._passing(self.run.state.frontier[::-1]), self._unpruned())
        else:
            certified = certified_in_order(self._least_compressed_first(), self._certify)
            deliveries = chain(
                replace(each, certification=self._certification[each.attempt])
                for each in reversed(certified)
            )
        return self._first_that_the_test_allows(deliveries)

    def at_step(self, step: int) -> Delivery | None:
        self._may_train, self._pass_mark = False, PassMark(self.reference.for_exports.thresholds)
        chosen = [passed for passed in self.run.state.frontier if passed.point.step == step]
        if not chosen:
            steps = ", ".join(str(passed.point.step) for passed in self.run.state.frontier)
            raise InputError(
                f"Step {step} is not on the frontier. Its steps are: {steps or 'none'}.",
                code="not_on_frontier",
            )
        return self._first_that_the_test_allows(self._passing(chosen))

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
    def baseline_on_test(self) -> Evaluation | None:
        test = self.run.work.task.test
        return None if test is None else self.reference.model.scored_by(test, self.run.work.threads)

    @cached_property
    def _certification(self) -> dict[int, Evaluation]:
        return {}

    def _first_that_the_test_allows(self, deliveries: Iterable[Delivery]) -> Delivery | None:
        """The test split can only veto, and only a model that it shows to be outside the budget."""
        work = self.run.work
        for delivery in deliveries:
            if work.task.test is None or (before := self.baseline_on_test) is None:
                return delivery
            after = delivery.model.scored_by(work.task.test, work.threads)
            may_veto = work.settings.budget.holds_on == "new_data"
            if not (may_veto and is_outside(self.reference.promised, before.scores, after.scores)):
                return replace(delivery, test=after)
            self._amend(delivery.attempt, vetoed=True)
        return None

    def _passing(self, frontier: list[Passed]) -> Iterator[Delivery]:
        precisions = self.run.settings.compression.precisions
        for passed in frontier:
            yield from self._best_precision_first(self.run.restore(passed.model), precisions)

    def _least_compressed_first(self) -> Iterator[Delivery]:
        """The order and the precisions are settled without a look at the certification part."""
        frontier, rows = self.run.state.frontier, self.run.journal.rows
        removed = [rows.steps[passed.point.step].removed for passed in frontier]
        slacks = [self.reference.promised.main.slack(p.point.validation) for p in frontier]
        best = (next(self._passing([frontier[at]]), None) for at in worth_testing(removed, slacks))
        passing = filter(None, best)
        if first := next(passing, None) or next(self._unpruned(), None):
            yield first
            yield from passing

    def _unpruned(self) -> Iterator[Delivery]:
        """In f32 it is a result only for a job that just trains."""
        compression = self.run.settings.compression
        allowed = [p for p in compression.precisions if p != "f32" or compression.only_trains]
        yield from self._best_precision_first(self.compressor.bench.baseline, tuple(allowed))

    def _best_precision_first(
        self, candidate: Candidate, precisions: tuple[Precision, ...]
    ) -> Iterator[Delivery]:
        plain = finished(candidate)
        f32 = self._check(candidate, self._export(plain, "f32")) if "f32" in precisions else None
        int8 = self._in_int8(candidate, plain, f32) if "int8" in precisions else None
        yield from filter(None, (int8, f32))

    def _in_int8(
        self, candidate: Candidate, plain: Candidate, f32: Delivery | None
    ) -> Delivery | None:
        try:
            calibrated = self._export(plain, "int8")
            if f32 is not None and not self._is_faster(calibrated, f32.model):
                return None
            return self._check(candidate, calibrated) or self._fine_tuned_in_int8(candidate)
        except InputError as error:
            if error.code != "int8_failed" or self.run.settings.compression.precision == "int8":
                raise
            self._warn("int8_failed", str(error))
            return None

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
        goal = WithinBudget(self._pass_mark, self.reference.luck)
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
        # Nothing chose the unpruned model for its score, so it has had no luck.
        was_chosen = fine_tuned or bool(candidate.cuts)
        pass_mark = self._pass_mark if was_chosen else PassMark(self._pass_mark.thresholds)
        passed = pass_mark.is_met(scored.scores)
        if passed and not self._holds_without_a_hint(model):
            folder = model.exported.xml.parent / "kept-in-f32"
            model = replace(model, exported=kept_in_f32(model.exported, folder))
            if not (passed := self._holds_without_a_hint(model)):
                self._warn("needs_precision_hint", NEEDS_THE_HINT)
        attempt = ExportAttempt(
            rate=candidate.rate,
            precision=model.exported.precision,
            fine_tuned=fine_tuned,
            keeps_f32=model.exported.keeps_f32,
            validation=finite(scored.values[0]),
            passed=passed,
        )
        log.info("Rate %g scores %.5g in %s", attempt.rate, scored.values[0], attempt.precision)
        self.attempts.append(attempt)
        margins = pass_mark.margins(scored.scores)
        return (
            Delivery(candidate, model, scored, margins, len(self.attempts) - 1) if passed else None
        )

    def _holds_without_a_hint(self, model: Deployed) -> bool:
        work = self.run.work
        return all(
            self.reference.promised.are_met(work.task.steering(way, model.preprocessing).values)
            for way in without_a_hint(model.exported, work.settings.target, work.threads)
        )

    def _amend(self, attempt: int, **changes: bool) -> None:
        self.attempts[attempt] = self.attempts[attempt].model_copy(update=changes)

    def _certify(self, delivery: Delivery) -> bool:
        scored = self._certification[delivery.attempt] = self._on_certification_part(delivery.model)
        before, confidence = self.baseline_on_certification, self.run.settings.budget.confidence
        holds = certifies(self.reference.promised, before.scores, scored.scores, confidence or 1)
        self._amend(delivery.attempt, certified=holds)
        return holds

    def _on_certification_part(self, model: Deployed) -> Evaluation:
        if self.run.work.task.certification is None:
            raise ValueError("Only a job with budget.confidence has a certification part.")
        return model.scored_by(self.run.work.task.certification, self.run.work.threads)

    def _warn(self, code: str, message: str) -> None:
        if all(warning.code != code for warning in self.run.warnings):
            self.run.warnings.append(Notice(code=code, message=message))
