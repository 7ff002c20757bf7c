"""At which precisions a candidate meets the budget. Only an exported file's score decides."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from prunery.compressors.registry import finished
from prunery.core.candidate import Candidate
from prunery.core.evaluation import Evaluation
from prunery.runtimes.base import ExportedModel
from prunery.search.budget import Thresholds
from prunery.search.pass_mark import PassMark
from prunery.spec.report import ExportAttempt
from prunery.spec.seams import PRECISION_HINTS, Precision
from prunery.tasks.scoring import Scorers
from prunery.trainer.constants import CHOOSING_SECONDS, CLEARLY_FASTER, MUCH_FASTER, SLOWER
from prunery.trainer.exporter import Exporter
from prunery.trainer.fine_tuning import finite

log = logging.getLogger(__name__)

NEEDS_THE_HINT = (
    "A model was passed over because it misses the budget in this CPU's default precision. If you "
    "set {} to f32 where it runs, say so with target.precision_hint: f32."
)


Retrain = Callable[[Candidate], Candidate]


@dataclass(frozen=True)
class Finalist:
    """A file that passes on validation."""

    candidate: Candidate
    """As training left it, in f32."""
    model: ExportedModel
    steering: Evaluation
    margins: list[float]
    """What it had to clear each budget's threshold by."""
    attempt: int
    """Its position among the export attempts."""
    why_not_int8: str | None


@dataclass
class ExportCheck:
    """Notes every attempt, for the report."""

    export: Exporter
    scorers: Scorers
    promised: Thresholds
    pass_mark: PassMark
    retrain: Callable[[], Retrain | None]
    """Gives the way to fine-tune a model for a lower precision, while that is allowed."""
    attempts: list[ExportAttempt] = field(default_factory=list)
    warnings: dict[str, str] = field(default_factory=dict)
    why_not_int8: str | None = None
    """For the latest candidate."""
    wanted_training: bool = False

    def finalists(
        self, candidate: Candidate, precisions: Sequence[Precision]
    ) -> Iterator[Finalist]:
        """The best first. Each is checked only once those before it have been turned down."""
        plain = finished(candidate)
        f32 = [self.export(plain, "f32")] if "f32" in precisions else []
        reduced = [
            # The uncut model has been exported already, as plain INT8.
            (None if plain.cuts else self.export.earlier(0, each)) or self._export(plain, each)
            for each in precisions
            if each != "f32"
        ]
        better, worse = list[ExportedModel](), list[ExportedModel]()
        self.why_not_int8, repairable = None, ("int8", *self.export.runtime.trainable_for)
        for model in filter(None, reduced):
            (better if not f32 or self._is_better(model, f32[0]) else worse).append(model)
        for model in (*better, *f32, *worse):
            finalist = self._check(candidate, model)
            if finalist is None and model in better and model.precision in repairable:
                finalist = self._repaired(candidate, model.precision)
            if finalist is not None:
                yield finalist
            elif model in better:
                self.why_not_int8 = "it misses the budget, and could not be repaired"

    def _is_better(self, reduced: ExportedModel, f32: ExportedModel) -> bool:
        if (most := self.export.runtime.target.max_bytes) and f32.bytes > max(most, reduced.bytes):
            return True
        low, full = self.export.latencies([reduced, f32], CHOOSING_SECONDS)
        size = reduced.bytes / f32.bytes
        if low / full < (CLEARLY_FASTER if size <= 1 else MUCH_FASTER) or (
            size < 0.5 and low / full < SLOWER
        ):
            return True
        self.why_not_int8 = (
            f"it takes {low / full:.2f} times as long, in {size:.2f} times the bytes"
        )
        return False

    def _repaired(self, candidate: Candidate, precision: Precision) -> Finalist | None:
        plain = finished(candidate)
        model = self.export.partly_float(plain) if precision == "int8" else None
        if model and (passed := self._check(candidate, model, partly_float=True)):
            return passed
        self.wanted_training = True
        if (retrain := self.retrain()) and (trainable := self.export.trainable(plain, precision)):
            model = self._export(retrain(trainable), precision)
            return None if model is None else self._check(candidate, model, fine_tuned=True)
        return None

    def _export(self, candidate: Candidate, precision: Precision) -> ExportedModel | None:
        if isinstance(model := self.export.if_possible(candidate, precision), ExportedModel):
            return model
        self.warnings.setdefault(model.code, str(model))
        return None

    def _check(
        self,
        candidate: Candidate,
        model: ExportedModel,
        fine_tuned: bool = False,
        partly_float: bool = False,
    ) -> Finalist | None:
        scored = model.scored_by(self.scorers.steering)
        # Nothing chose the unpruned model for its score, so chance has not flattered it.
        was_chosen = fine_tuned or bool(candidate.cuts)
        pass_mark = self.pass_mark if was_chosen else PassMark(self.pass_mark.thresholds)
        is_rounded = model.precision != "f32" and pass_mark.baseline and not fine_tuned
        if is_rounded and not pass_mark.is_met(scored.scores):
            pass_mark = replace(pass_mark, unrounded=self.scorers.in_training(candidate).scores)
        passed = pass_mark.is_met(scored.scores)
        if passed and not self._holds_by_default(model):
            model = model.runtime.kept_in_f32(model)
            passed = self._holds_by_default(model)
            if not passed and (option := PRECISION_HINTS.get(model.runtime.target.runtime)):
                self.warnings["needs_precision_hint"] = NEEDS_THE_HINT.format(option)
        attempt = ExportAttempt(
            rate=candidate.rate,
            precision=model.precision,
            fine_tuned=fine_tuned,
            partly_float=partly_float,
            keeps_f32=model.keeps_f32,
            validation=finite(scored.values[0]),
            passed=passed,
        )
        log.info("Rate %g scores %.5g in %s", attempt.rate, scored.values[0], attempt.precision)
        self.attempts.append(attempt)
        margins, number = pass_mark.margins(scored.scores), len(self.attempts) - 1
        return (
            Finalist(candidate, model, scored, margins, number, self.why_not_int8)
            if passed
            else None
        )

    def _holds_by_default(self, model: ExportedModel) -> bool:
        return all(
            self.promised.are_met(self.scorers.steering(way, model.preprocessing).values)
            for way in model.runtime.default_ways(model)
        )

    def amend(self, finalist: Finalist, **changes: bool) -> None:
        self.attempts[finalist.attempt] = self.attempts[finalist.attempt].model_copy(update=changes)
