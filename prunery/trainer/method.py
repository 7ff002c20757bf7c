"""The whole method: train a baseline, search for the highest passing rate, deliver it."""

from contextlib import closing
from pathlib import Path

from prunery.search.rates import RateSearch
from prunery.spec.report import Report, StopReason
from prunery.trainer.baseline import trained_baseline
from prunery.trainer.candidate import Candidate
from prunery.trainer.compressors.base import Compressor, Workbench
from prunery.trainer.compressors.registry import compressor_for
from prunery.trainer.delivery.artifacts import write_artifacts
from prunery.trainer.delivery.evidence import gather_evidence
from prunery.trainer.delivery.selection import Delivery, Selection
from prunery.trainer.reference import measure_reference
from prunery.trainer.run import Run
from prunery.trainer.tasks.base import Teaching
from prunery.trainer.trials import Trials
from prunery.trainer.workload import Workload


def compress_within_budget(run: Run, out: Path | None) -> tuple[Report, Delivery | None]:
    with closing(run.work.tuner):
        if run.work.trains_baseline:
            compressor_on(run.work, run.work.original)  # What it refuses must not wait for hours.
        baseline = trained_baseline(run)
        compressor = compressor_on(run.work, baseline)
        if _stopped_too_soon(run):
            return _nothing_to_deliver(run, compressor, out), None
        reference = measure_reference(run, baseline, compressor.can_cut)
        objective = run.work.task.objective(Teaching(baseline, reference.quickest))
        trials = Trials(run, compressor, objective, reference)
        stop_reason = search_rates(run, trials) if compressor.can_cut else run.interruption()
        selection = Selection(run, compressor, reference, objective)
        delivery = selection.best()
    report = gather_evidence(selection, delivery, stop_reason)
    return write_artifacts(selection, delivery, report, out), delivery


def _stopped_too_soon(run: Run) -> bool:
    """A budget means nothing against half a baseline. A job that only trains needs one epoch."""
    has_trained = any(epoch.fraction == 1 for epoch in run.journal.rows.epochs)
    return run.baseline_was_stopped and not (run.settings.compression.only_trains and has_trained)


def _nothing_to_deliver(run: Run, compressor: Compressor, out: Path | None) -> Report:
    reference = measure_reference(run, compressor.bench.baseline, searches=False, trained=False)
    selection = Selection(run, compressor, reference, None)
    return write_artifacts(selection, None, gather_evidence(selection, None, "stopped"), out)


def search_rates(run: Run, trials: Trials) -> StopReason | None:
    search = RateSearch(run.settings.search, run.settings.compression, run.state.search)
    run.journal.start_search_clock()
    while (trial := search.ask()) is not None:
        run.enter(trial.phase)
        if reason := run.interruption():
            return reason
        step = trials.attempt(trial)
        search.tell(trial, step.passed, step.epochs)
        run.journal.record(step)
        run.journal.checkpoint()
        if not step.passed and (reason := run.interruption()):
            return reason
    return search.stop_reason


def export_frontier_point(run: Run, step: int, out: Path) -> Report:
    """Deliver one passing model of a finished search, with no more training."""
    baseline = run.work.original if run.state.baseline is None else run.restore(run.state.baseline)
    compressor = compressor_on(run.work, baseline)
    selection = Selection(run, compressor, measure_reference(run, baseline, True), None)
    delivery = selection.at_step(step)
    search = RateSearch(run.settings.search, run.settings.compression, run.state.search)
    limit = run.settings.search.time_limit_seconds
    cut_short: StopReason = (
        "time_limit" if limit and run.state.search_seconds >= limit else "stopped"
    )
    report = gather_evidence(selection, delivery, search.stop_reason or cut_short, hindsight=True)
    return write_artifacts(selection, delivery, report, out)


def compressor_on(work: Workload, baseline: Candidate) -> Compressor:
    objective, device = work.task.objective(None), work.accelerator.device
    bench = Workbench(work.settings, baseline, work.calibration, objective, device)
    return compressor_for(work.settings.compression.algorithm)(bench)
