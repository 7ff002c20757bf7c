"""At which precisions a candidate meets the budget. Only an exported file's score decides."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from prunery.compressors.registry import finished
from prunery.core.candidate import Candidate
from prunery.core.evaluation import Evaluation, Scorer
from prunery.runtimes.base import ExportedModel
from prunery.search.budget import Thresholds
from prunery.search.pass_mark import PassMark
from prunery.spec.report import ExportAttempt
from prunery.spec.settings import Precision
from prunery.trainer.constants import CHOOSING_SECONDS, CLEARLY_FASTER
from prunery.trainer.exporter import Exporter
from prunery.trainer.fine_tuning import finite

log = logging.getLogger(__name__)

NEEDS_THE_HINT = (
    "A model was passed over because it misses the budget in this CPU's default precision. If you "
    "set INFERENCE_PRECISION_HINT to f32 where it runs, say so with target.precision_hint: f32."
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


@dataclass
class ExportCheck:
    """Notes every attempt, for the report."""

    export: Exporter
    steering: Scorer
    promised: Thresholds
    pass_mark: PassMark
    retrain: Callable[[], Retrain | None]
    """Gives the way to fine-tune a model for a lower precision, while that is allowed."""
    attempts: list[ExportAttempt] = field(default_factory=list)
    warnings: dict[str, str] = field(default_factory=dict)

    def finalists(
        self, candidate: Candidate, precisions: Sequence[Precision]
    ) -> Iterator[Finalist]:
        """The best first. A lower precision must be clearly faster than f32, if that passes."""
        plain = finished(candidate)
        f32 = self._check(candidate, self.export(plain, "f32")) if "f32" in precisions else None
        lower = [self._reduced(candidate, each, f32) for each in precisions if each != "f32"]
        yield from filter(None, (*lower, f32))

    def _reduced(
        self, candidate: Candidate, precision: Precision, f32: Finalist | None
    ) -> Finalist | None:
        plain = finished(candidate)
        model = self._export(plain, precision)
        if model is None or (f32 is not None and not self._is_faster(model, f32.model)):
            return None
        if calibrated := self._check(candidate, model):
            return calibrated
        if (retrain := self.retrain()) and (trainable := self.export.trainable(plain, precision)):
            model = self._export(retrain(trainable), precision)
            return None if model is None else self._check(candidate, model, fine_tuned=True)
        return None

    def _export(self, candidate: Candidate, precision: Precision) -> ExportedModel | None:
        if isinstance(model := self.export.if_possible(candidate, precision), ExportedModel):
            return model
        self.warnings.setdefault(model.code, str(model))
        return None

    def _is_faster(self, one: ExportedModel, other: ExportedModel) -> bool:
        first, second = self.export.latencies([one, other], CHOOSING_SECONDS)
        return first < CLEARLY_FASTER * second

    def _check(
        self, candidate: Candidate, model: ExportedModel, fine_tuned: bool = False
    ) -> Finalist | None:
        scored = model.scored_by(self.steering)
        # Nothing chose the unpruned model for its score, so chance has not flattered it.
        was_chosen = fine_tuned or bool(candidate.cuts)
        pass_mark = self.pass_mark if was_chosen else PassMark(self.pass_mark.thresholds)
        passed = pass_mark.is_met(scored.scores)
        if passed and not self._holds_by_default(model):
            model = model.runtime.kept_in_f32(model)
            if not (passed := self._holds_by_default(model)):
                self.warnings["needs_precision_hint"] = NEEDS_THE_HINT
        attempt = ExportAttempt(
            rate=candidate.rate,
            precision=model.precision,
            fine_tuned=fine_tuned,
            keeps_f32=model.keeps_f32,
            validation=finite(scored.values[0]),
            passed=passed,
        )
        log.info("Rate %g scores %.5g in %s", attempt.rate, scored.values[0], attempt.precision)
        self.attempts.append(attempt)
        margins, number = pass_mark.margins(scored.scores), len(self.attempts) - 1
        return Finalist(candidate, model, scored, margins, number) if passed else None

    def _holds_by_default(self, model: ExportedModel) -> bool:
        return all(
            self.promised.are_met(self.steering(way, model.preprocessing).values)
            for way in model.runtime.default_ways(model)
        )

    def amend(self, finalist: Finalist, **changes: bool) -> None:
        self.attempts[finalist.attempt] = self.attempts[finalist.attempt].model_copy(update=changes)
