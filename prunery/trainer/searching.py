"""Runs the trials that a searcher asks for."""

from dataclasses import replace
from functools import partial

from prunery.compressors.base import Compressor
from prunery.compressors.registry import finished
from prunery.runtimes.base import ExportedModel
from prunery.search.base import Result, Searcher, Trial
from prunery.search.hurried import Clock, Hurry
from prunery.spec.progress import Step
from prunery.spec.report import StopReason
from prunery.trainer.checkpoint.journal import Journal
from prunery.trainer.constants import (
    HEADLINE_SECONDS,
    LEAST_GAIN,
    LEAST_SHARE_OF_TIME,
    SEARCH_SHARE,
    TRIAL_SHARE,
)
from prunery.trainer.exporter import Exporter
from prunery.trainer.pace import epochs_in_time
from prunery.trainer.reference import Reference
from prunery.trainer.trials import Trials


def search_rates(trials: Trials, searcher: Searcher, journal: Journal) -> StopReason:
    settings, state = searcher.settings.search, journal.state
    finishes = settings.mode != "early_exit" and settings.finishing_epochs != 0
    is_timed = finishes and journal.time_limit is not None
    if is_timed and not state.search.trials and state.tuning is None and settings.patience_epochs:
        state.is_hurried = TRIAL_SHARE * epochs_in_time(trials.work, journal) < 1
    for_finishing = journal.seconds_left * (1 - SEARCH_SHARE) * (not state.is_hurried)
    upcoming = partial(_in_a_hurry, trials, searcher) if state.is_hurried else searcher.upcoming
    while isinstance(trial := upcoming(), Trial):
        journal.enter(trial.phase)
        if reason := journal.interruption():
            return reason
        if is_timed and journal.seconds_left < for_finishing and state.tuning is None:
            return "time_limit"
        if trials.compressor.context.cost.is_time and _has_stopped_gaining(journal.rows.steps):
            return "no_faster"
        step = trials.attempt(trial)
        searcher.tell(trial, Result(step.passed, step.epochs, step.metric, 1 - step.removed))
        journal.record(step)
        journal.checkpoint()
        if not step.passed and (reason := journal.interruption()):
            return reason
    return trial


def _in_a_hurry(trials: Trials, searcher: Searcher) -> Trial | StopReason:
    journal, state, main = trials.journal, trials.journal.state, trials.reference.promised.main
    if state.tuning is not None and state.hurried_trial is not None:
        return state.hurried_trial
    if not searcher.epochs_left:
        return "maximal_total_epochs"
    share = journal.seconds_left / ((journal.time_limit or 0) - journal.reserved)
    if share < LEAST_SHARE_OF_TIME:
        return "time_limit"
    left = epochs_in_time(trials.work, journal)
    clock = Clock(min(left, searcher.epochs_left), TRIAL_SHARE * left / share, share)
    trial: Trial | StopReason
    if searcher.state.aim is None:
        hurry = Hurry(searcher.settings, main, trials.reference.noise * main.unit)
        trial = hurry.upcoming(journal.rows.steps, clock) or "maximal_rate"
    elif isinstance(trial := searcher.upcoming(), Trial):
        trial = replace(trial, patience=round(clock.turn, 3))
    state.hurried_trial = trial if isinstance(trial, Trial) else None
    return trial


def _has_stopped_gaining(steps: list[Step]) -> bool:
    """Whether two higher rates in a row have passed, and saved next to nothing."""
    last = steps[-3:]
    if len(last) < 3 or not all(step.passed and step.phase == "search" for step in last):
        return False
    return last[2].removed - last[0].removed < LEAST_GAIN * (1 - last[0].removed)


def untrained_gain(
    compressor: Compressor, export: Exporter, reference: Reference, rate: float
) -> tuple[float, int]:
    """The speed-up and the bytes of a cut, in the lowest precision. Training changes neither."""
    baseline = compressor.context.baseline
    candidate = finished(compressor.cut(baseline, rate)) if rate else baseline
    model = export.if_possible(candidate, export.precisions[-1])
    model = model if isinstance(model, ExportedModel) else export(candidate, "f32")
    before, after = export.latencies([reference.model, model], HEADLINE_SECONDS)
    return before / after, model.bytes
