"""Runs the trials that a searcher asks for."""

import math
from collections.abc import Callable
from functools import cache, partial

from prunery.compressors.base import Compressor
from prunery.compressors.registry import finished
from prunery.runtimes.base import ExportedModel
from prunery.search.base import Searcher, Trial
from prunery.search.constants import BOLD_SHARE
from prunery.search.hurried import Clock, Hurry
from prunery.spec.progress import Step
from prunery.spec.report import StopReason
from prunery.trainer.checkpoint.journal import Journal
from prunery.trainer.constants import (
    EPOCHS_TO_STORE_ANSWERS,
    HEADLINE_SECONDS,
    LEAST_FINISHING_EPOCHS,
    LEAST_GAIN,
    LEAST_SHARE_OF_TIME,
    SEARCH_SHARE,
    TRAINING_PER_SCORING,
    TRIAL_SHARE,
)
from prunery.trainer.delivery.finalists import ExportCheck
from prunery.trainer.exporter import Exporter
from prunery.trainer.finishing import will_finish
from prunery.trainer.pace import epochs_in_time
from prunery.trainer.reference import Reference
from prunery.trainer.trials import Trials


def search_rates(
    trials: Trials, searcher: Searcher, journal: Journal, check: ExportCheck
) -> StopReason:
    settings, state = searcher.settings.search, journal.state
    is_timed = (
        searcher.finishes and settings.finishing_epochs != 0 and journal.time_limit is not None
    )
    epochs = epochs_in_time(trials.work, journal) if is_timed else math.inf
    if state.for_finishing is None:
        can_hurry = bool(settings.patience_epochs) and trials.fine_tune.tuner.pauses_part_way
        state.is_hurried = can_hurry and not state.search.trials and TRIAL_SHARE * epochs < 1
        # A hurried search trains to the end by itself.
        finishes = is_timed and (settings.finishing_epochs or not state.is_hurried)
        finishes = finishes and will_finish(trials.work, searcher)
        state.for_finishing = journal.seconds_left * (1 - SEARCH_SHARE) if finishes else 0
    if epochs < EPOCHS_TO_STORE_ANSWERS:
        trials.teacher.store_nothing()
    holds = cache(partial(_holds_in_int8, trials, check))
    upcoming = (
        partial(_in_a_hurry, trials, searcher, holds) if state.is_hurried else searcher.upcoming
    )
    while isinstance(trial := upcoming(), Trial):
        journal.enter(trial.phase)
        if reason := journal.interruption():
            return reason
        if journal.seconds_left < state.for_finishing and state.tuning is None:
            return "time_limit"
        if trials.compressor.context.cost.is_time and _has_stopped_gaining(journal.rows.steps):
            return "no_faster"
        step = trials.run(trial, searcher)
        journal.checkpoint()
        if not step.passed and (reason := journal.interruption()):
            return reason
    return trial


def _in_a_hurry(
    trials: Trials, searcher: Searcher, holds: Callable[[str], bool]
) -> Trial | StopReason:
    journal, state, main = trials.journal, trials.journal.state, trials.reference.promised.main
    if state.tuning is not None and state.hurried_trial is not None:
        return state.hurried_trial
    if not searcher.epochs_left:
        return "maximal_total_epochs"
    share = journal.seconds_left / ((journal.time_limit or 0) - journal.reserved)
    if share < LEAST_SHARE_OF_TIME:
        return "time_limit"
    left = epochs_in_time(trials.work, journal)
    # So few models pass that one which then misses in INT8 would leave a far milder one, or none.
    has_time = left >= 2 * LEAST_FINISHING_EPOCHS and journal.seconds_left > journal.reserved
    is_due = share <= BOLD_SHARE and has_time and will_finish(trials.work, searcher)
    if is_due and state.frontier and not holds(state.frontier[-1].model):
        return "time_limit"  # Finishing trains it on.
    least_seconds = TRAINING_PER_SCORING * state.scoring_seconds
    turn = left * max(TRIAL_SHARE / share, least_seconds / journal.seconds_left)
    clock = Clock(min(left, searcher.epochs_left), turn, share)
    aim, noise = searcher.state.aim, trials.reference.noise * main.unit
    if aim is None or searcher.state.best_rate < aim:
        hurry = Hurry(searcher.settings, main, noise, aim)
        trial = state.hurried_trial = hurry.upcoming(journal.rows.steps, clock)
        if trial and trial.step and journal.seconds_left < state.cut_seconds + least_seconds:
            return "time_limit"
        return trial or "maximal_rate"
    return searcher.upcoming()


def _holds_in_int8(trials: Trials, check: ExportCheck, stored: str) -> bool:
    """True too where not even the uncut model does, as the result will then be in f32."""
    if not trials.reference.int8_alone_holds:
        return True
    return any(check.finalists(trials.journal.restore(stored, trials.work), ["int8"]))


def _has_stopped_gaining(steps: list[Step]) -> bool:
    """Whether two higher rates in a row have passed, and saved next to nothing."""
    last = steps[-3:]
    if len(last) < 3 or not all(step.passed and step.phase == "search" for step in last):
        return False
    if any(step.repeated for step in last[1:]):
        return False
    if last[2].rate - last[0].rate < 2 * LEAST_GAIN * (1 - last[0].rate):
        return False  # Steps so small were not meant to save more.
    return last[2].removed - last[0].removed < LEAST_GAIN * (1 - last[0].removed)


def untrained_gain(
    compressor: Compressor, export: Exporter, reference: Reference, journal: Journal, rate: float
) -> tuple[float, int] | None:
    """The speed-up and the bytes of a cut, in the lowest precision. Training changes neither."""
    if journal.interruption():
        return None
    baseline = compressor.context.baseline
    candidate = finished(compressor.cut(baseline, rate)) if rate else baseline
    model = export.if_possible(candidate, export.precisions[-1])
    model = model if isinstance(model, ExportedModel) else export(candidate, "f32")
    before, after = export.latencies([reference.model, model], HEADLINE_SECONDS)
    return before / after, model.bytes
