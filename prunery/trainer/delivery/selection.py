"""Which finalist is delivered: the most compressed that certifies and that the test allows."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

from prunery.core.candidate import Candidate
from prunery.core.evaluation import Evaluation
from prunery.search.certification import certified_in_order, certifies, worth_testing
from prunery.search.intervals import Paired, is_outside
from prunery.spec.errors import InputError
from prunery.spec.progress import Step
from prunery.spec.report import Certificate, ExportAttempt, Notice
from prunery.spec.settings import Settings
from prunery.tasks.scoring import Scorers
from prunery.trainer.checkpoint.state import Passed
from prunery.trainer.constants import CHOOSING_SECONDS, LARGER, SLOWER
from prunery.trainer.delivery.finalists import ExportCheck, Finalist
from prunery.trainer.reference import Reference

BEHIND_INT8 = "A model that passed was set aside, as it is slower or larger than plain INT8."


@dataclass(frozen=True)
class Selection:
    winner: Finalist | None = None
    test: Evaluation | None = None
    baseline_on_test: Evaluation | None = None
    certificate: Certificate | None = None
    attempts: Sequence[ExportAttempt] = ()
    warnings: Sequence[Notice] = ()


@dataclass(frozen=True)
class Selector:
    settings: Settings
    scorers: Scorers
    reference: Reference
    check: ExportCheck
    restore: Callable[[str], Candidate]
    _set_aside: list[Finalist] = field(default_factory=list, init=False)
    """Behind plain INT8. Their turn comes if that is turned down after all."""

    def best(self, frontier: list[Passed], steps: list[Step], baseline: Candidate) -> Selection:
        if self.settings.budget.confidence is None:
            pruned = filter(self._beats_int8_alone, self._passing(frontier[::-1]))
            return self._allowed(chain(pruned, self._unpruned(baseline), self._set_aside), {})
        certificates: dict[int, Certificate] = {}
        order = self._least_compressed_first(frontier, steps, baseline)
        certified = certified_in_order(order, self._certifier(certificates))
        return self._allowed(reversed(certified), certificates)

    def at_step(self, frontier: list[Passed], step: int) -> Selection:
        if not (chosen := [passed for passed in frontier if passed.point.step == step]):
            steps = ", ".join(str(passed.point.step) for passed in frontier)
            raise InputError(
                f"Step {step} is not on the frontier. Its steps are: {steps or 'none'}.",
                code="not_on_frontier",
            )
        return self._allowed(self._passing(chosen), {})

    def _allowed(
        self, finalists: Iterable[Finalist], certificates: dict[int, Certificate]
    ) -> Selection:
        """The test split can only veto, and only a model that it shows to be outside the budget."""
        test, promised = self.scorers.test, self.reference.promised
        before = None if test is None else self.reference.model.scored_by(test)
        found = Selection(baseline_on_test=before)
        for finalist in finalists:
            after = None if test is None else finalist.model.scored_by(test)
            may_veto = self.settings.budget.holds_on == "new_data"
            if not (
                may_veto and before and after and is_outside(promised, before.scores, after.scores)
            ):
                found = Selection(finalist, after, before, certificates.get(finalist.attempt))
                break
            self.check.amend(finalist, vetoed=True)
        if (winner := found.winner) and winner.model.precision == "f32" and winner.why_not_int8:
            self.check.warnings["int8_dropped"] = (
                f"The model is not in INT8, where {winner.why_not_int8}."
            )
        if self._set_aside and winner and all(winner is not each for each in self._set_aside):
            self.check.warnings["behind_int8"] = BEHIND_INT8
        warnings = [Notice(code=code, message=text) for code, text in self.check.warnings.items()]
        return replace(found, attempts=self.check.attempts, warnings=warnings)

    def _beats_int8_alone(self, finalist: Finalist) -> bool:
        """True too if plain INT8 misses the budget, and so is no choice."""
        if not self.reference.int8_alone_holds or self.reference.int8_alone is None:
            return True
        plain = self.reference.int8_alone[0]
        if finalist.model.bytes <= (self.settings.target.max_bytes or 0) < plain.bytes:
            return True
        own, plain_ms = self.check.export.latencies([finalist.model, plain], CHOOSING_SECONDS)
        if own <= SLOWER * plain_ms and finalist.model.bytes <= LARGER * plain.bytes:
            return True
        self._set_aside.append(finalist)
        return False

    def _passing(self, frontier: list[Passed]) -> Iterator[Finalist]:
        for passed in frontier:
            yield from self.check.finalists(
                self.restore(passed.model), self.check.export.precisions
            )

    def _unpruned(self, baseline: Candidate) -> Iterator[Finalist]:
        """In f32 it is a result only for a job that just trains."""
        only_trains = self.settings.compression.only_trains
        allowed = [each for each in self.check.export.precisions if each != "f32" or only_trains]
        return self.check.finalists(baseline, allowed)

    def _least_compressed_first(
        self, frontier: list[Passed], steps: list[Step], baseline: Candidate
    ) -> Iterator[Finalist]:
        """The order and the precisions are settled without a look at the certification part."""
        removed = [steps[passed.point.step].removed for passed in frontier]
        slacks = [self.reference.promised.main.slack(p.point.validation) for p in frontier]
        best = (next(self._passing([frontier[at]]), None) for at in worth_testing(removed, slacks))
        passing = filter(self._beats_int8_alone, filter(None, best))
        if first := next(passing, None) or next(self._unpruned(baseline), None):
            yield first
            yield from passing
        else:
            yield from self._set_aside

    def _certifier(self, certificates: dict[int, Certificate]) -> Callable[[Finalist], bool]:
        scorer, confidence = self.scorers.certification, self.settings.budget.confidence
        assert scorer is not None and confidence is not None
        promised, before = self.reference.promised, self.reference.model.scored_by(scorer).scores

        def certify(finalist: Finalist) -> bool:
            after = finalist.model.scored_by(scorer).scores
            holds = certifies(promised, before, after, confidence)
            self.check.amend(finalist, certified=holds)
            if holds:
                bound = Paired(promised.main, before[0], after[0]).drop_bound(confidence)
                certificates[finalist.attempt] = Certificate(
                    confidence=confidence, samples=len(before[0].rows), drop_bound=bound
                )
            return holds

        return certify
