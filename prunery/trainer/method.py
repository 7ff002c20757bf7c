"""The whole method: train a baseline, search for the highest passing rate, deliver it."""

import logging
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from prunery.compressors.base import Compressor
from prunery.compressors.registry import compressor_for, untimed_compressor
from prunery.core.candidate import Candidate
from prunery.core.heap import reuse_large_blocks
from prunery.core.team import Team
from prunery.core.workload import Workload
from prunery.costs.base import CostContext
from prunery.search.base import Searcher
from prunery.search.pass_mark import PassMark
from prunery.spec.events import BaselineScored, Resolved
from prunery.spec.report import Report, StopReason
from prunery.spec.seams import COSTS, SEARCHES
from prunery.tasks.scoring import scorers_for
from prunery.tasks.teacher import Teacher
from prunery.trainer.baseline import Baseline, judged, stored_baseline, trained_baseline
from prunery.trainer.checkpoint.journal import Journal
from prunery.trainer.constants import DELIVERY_SHARE, DELIVERY_TIMES, HEADLINE_SECONDS
from prunery.trainer.delivery.artifacts import write_model, write_reports
from prunery.trainer.delivery.evidence import gather_evidence, timed_frontier
from prunery.trainer.delivery.finalists import ExportCheck, Finalist, Retrain
from prunery.trainer.delivery.provenance import job_as_run
from prunery.trainer.delivery.selection import Selection, Selector
from prunery.trainer.delivery.summary import assemble_report
from prunery.trainer.exporter import Exporter
from prunery.trainer.fine_tuning import FineTuning
from prunery.trainer.finishing import finish, plan_finishing
from prunery.trainer.reference import Reference, measure_reference
from prunery.trainer.searching import search_rates, untrained_gain
from prunery.trainer.sharing import describe_for_others
from prunery.trainer.trials import Trials
from prunery.tuning.registry import tuner_for
from prunery.tuning.shared import shared

log = logging.getLogger(__name__)


class Method:
    """Hands each stage the values that it needs. No stage sees this object."""

    def __init__(
        self, work: Workload, journal: Journal, scratch: Path, team: Team | None = None
    ) -> None:
        self.work, self.journal, self.export = (
            work,
            journal,
            Exporter(work, scratch, journal.still_at),
        )
        self.scorers = scorers_for(work)
        self.tuner = shared(tuner_for(work), team, describe_for_others)
        self.fine_tune = FineTuning(work, self.tuner, self.scorers, journal)
        self.restore = partial(journal.restore, work=work)
        self.search: Searcher = SEARCHES.load(work.settings.search.mode)(
            work.settings, journal.state.search
        )
        journal.host.emit(Resolved(job_as_run(work, self.tuner.chosen())))
        self._again: Callable[[int, Path], Report] | None = None
        reuse_large_blocks()

    def run(self, out: Path | None) -> tuple[Report, Finalist | None]:
        work, journal, scorers = self.work, self.journal, self.scorers
        journal.checkpoint()
        with closing(self.tuner):
            if work.trains_baseline:
                # What these refuse must not wait for hours.
                untimed_compressor(work)
                self.export(work.original, "f32")
            baseline = trained_baseline(work, scorers.higher_is_better[0], self.fine_tune, journal)
            compressor = self._compressor(baseline.candidate)
            reference = self._reference(baseline, compressor.can_cut)
            teacher = Teacher(baseline.candidate, reference.quickest, work)
            trials = Trials(
                work, compressor, baseline.candidate, reference, teacher, self.fine_tune, journal
            )
            stop_reason = journal.interruption() or (None if baseline.is_trained else "time_limit")
            if compressor.can_cut and baseline.is_trained:
                stop_reason = self._search_and_finish(trials, reference)
            selector = self._selector(reference, reference.for_exports, trials.for_lower_precision)
            selection = Selection()
            if baseline.is_trained:
                selection = selector.best(journal.frontier, journal.rows.steps, baseline.candidate)
        if selector.check.wanted_training and journal.interruption() == "stopped":
            stop_reason = "stopped"  # A resumed job would repair what this one could not.
        stop_reason = stop_reason or ("budget_met" if selection.winner else "maximal_rate")
        frontier = list(timed_frontier(journal, self.export, self.restore))
        for point in frontier:
            journal.host.emit(point)
        fields: dict[str, Any] = {"stop_reason": stop_reason, "frontier": frontier}
        report = self._deliver(compressor, reference, selection, out, **fields)
        self._again = partial(self._plainly, compressor, reference, hindsight=True, **fields)
        return report, selection.winner

    def export_step(self, step: int, out: Path) -> Report:
        """Deliver one passing model of a finished search, with no more training."""
        work, journal = self.work, self.journal
        journal.time_limit = None  # It was the job's, and has been spent.
        baseline, ended = stored_baseline(work, journal), journal.state.finishing
        reference = self._reference(judged(baseline, work, journal), searches=True)
        selector = self._selector(
            reference, PassMark(reference.for_exports.thresholds), lambda: None
        )
        return self._deliver(
            self._compressor(baseline),
            reference,
            selector.at_step(journal.frontier, step),
            out,
            stop_reason=ended.stop_reason if ended else self.search.stop_reason or "stopped",
            frontier=list(timed_frontier(journal, self.export, self.restore)),
            hindsight=True,
        )

    def export_in_f32(self, step: int, out: Path) -> Report | None:
        """After `run`, another passing model at little cost. The test split is not read again."""
        assert self._again is not None
        return None if self.journal.seconds_left <= 0 else self._again(step, out)

    def _plainly(
        self, compressor: Compressor, reference: Reference, step: int, out: Path, **fields: Any
    ) -> Report:
        scorers, promised = replace(self.scorers, test=None), reference.promised
        check = ExportCheck(self.export, scorers, promised, PassMark(promised), lambda: None)
        (passed,) = (each for each in self.journal.frontier if each.point.step == step)
        winner = next(check.finalists(self.restore(passed.model), ["f32"]), None)
        selection = Selection(winner, attempts=check.attempts)
        return self._deliver(
            compressor, replace(reference, int8_alone=None), selection, out, False, **fields
        )

    def _compressor(self, baseline: Candidate) -> Compressor:
        export, lowest = self.export, self.export.precisions[-1]

        def baseline_ms() -> float:
            model = export.earlier(0, lowest) or export.earlier(0, "f32") or export(baseline, "f32")
            return export.latencies([model], HEADLINE_SECONDS)[0]

        threads, timings = self.work.choices.target_threads, self.journal.state.timings
        context = CostContext(export.runtime, lowest, threads, baseline_ms, timings)
        cost = COSTS.load(self.work.choices.cost).for_job(context)
        return compressor_for(self.work, baseline, cost)

    def _reference(self, baseline: Baseline, searches: bool) -> Reference:
        began = self.journal.seconds
        reference = measure_reference(self.work, self.scorers, self.export, baseline, searches)
        self.journal.reserve(DELIVERY_SHARE, DELIVERY_TIMES * (self.journal.seconds - began))
        main, needed = reference.promised.main, reference.for_trials.strictest.main.value
        title = main.allowance.title
        log.info("The baseline's %s is %.5g", title, main.baseline)
        marks = (main.value, needed) if self.work.settings.has_budget else (None, None)
        self.journal.host.emit(BaselineScored(title, main.higher_is_better, main.baseline, *marks))
        return reference

    def _search_and_finish(self, trials: Trials, reference: Reference) -> StopReason:
        state = self.journal.state
        if state.finishing is None:
            self.search.prepare(
                partial(untrained_gain, trials.compressor, self.export, reference, self.journal)
            )
            marks = reference.promised, reference.for_exports
            check = ExportCheck(self.export, self.scorers, *marks, lambda: None)
            reason = self.journal.interruption() or search_rates(
                trials, self.search, self.journal, check
            )
            if reason == "stopped":
                return reason
            state.finishing = plan_finishing(self.work, self.journal, self.search, reason)
            if state.tuning is None:
                self.journal.checkpoint()  # A later export tells why the search ended.
        finish(self.work, trials, self.search, self.journal)
        return (
            "stopped" if self.journal.interruption() == "stopped" else state.finishing.stop_reason
        )

    def _selector(
        self, reference: Reference, pass_mark: PassMark, retrain: Callable[[], Retrain | None]
    ) -> Selector:
        self.journal.close()
        self.journal.enter("export")
        self.journal.reserved /= 2  # Half of it was for the exports that now follow.
        check = ExportCheck(self.export, self.scorers, reference.promised, pass_mark, retrain)
        return Selector(self.work.settings, self.scorers, reference, check, self.restore)

    def _deliver(
        self,
        compressor: Compressor,
        reference: Reference,
        selection: Selection,
        out: Path | None,
        portable: bool = True,
        **fields: Any,
    ) -> Report:
        work, winner = self.work, selection.winner
        zipped = work.settings.compression.facts.leaves_zeros
        fields |= gather_evidence(work, self.scorers, self.export, reference, selection, zipped)
        if out is not None and winner is not None:
            fields["files"], left_out = write_model(
                work, winner, reference, self.scorers.steering, out, portable
            )
            fields["warnings"] += left_out
        report = assemble_report(
            work, self.journal, self.tuner, compressor, reference, winner, fields
        )
        steps = winner.model.preprocessing if winner else None
        return report if out is None else write_reports(report, steps, out)
