"""Runs the trials that a searcher asks for."""

import math
from dataclasses import replace

from prunery.compressors.base import Compressor
from prunery.compressors.registry import finished
from prunery.runtimes.base import ExportedModel
from prunery.search.base import Result, Searcher, Trial
from prunery.spec.progress import Step
from prunery.spec.report import StopReason
from prunery.trainer.checkpoint.journal import Journal
from prunery.trainer.constants import (
    HEADLINE_SECONDS,
    LEAST_FINISHING_EPOCHS,
    LEAST_GAIN,
    SCORING_AND_TEACHING,
    SEARCH_SHARE,
    TRIAL_SHARE,
)
from prunery.trainer.exporter import Exporter
from prunery.trainer.pace import epoch_seconds
from prunery.trainer.reference import Reference
from prunery.trainer.trials import Trials


def search_rates(trials: Trials, searcher: Searcher, journal: Journal) -> StopReason:
    settings, seconds = searcher.settings.search, journal.seconds_left
    finishes = settings.mode != "early_exit" and settings.finishing_epochs != 0
    for_finishing = seconds * (1 - SEARCH_SHARE) if finishes and journal.time_limit else 0
    if for_finishing and journal.state.trial_epochs is None:
        pace = SCORING_AND_TEACHING * (epoch_seconds(trials.work, trials.baseline) or 0)
        journal.state.trial_epochs = round(TRIAL_SHARE * seconds / pace, 2) if pace else math.inf
    most = math.inf if journal.state.trial_epochs is None else journal.state.trial_epochs
    most = max(most, LEAST_FINISHING_EPOCHS)
    while isinstance(trial := searcher.upcoming(), Trial):
        if is_hurried := most < min(1, trial.patience):
            trial = _hurried(trial, most, searcher.settings.compression.target_rate)
        journal.enter(trial.phase)
        if reason := journal.interruption():
            return reason
        if journal.seconds_left < for_finishing and journal.state.tuning is None:
            return "time_limit"
        if trials.compressor.context.cost.is_time and _has_stopped_gaining(journal.rows.steps):
            return "no_faster"
        step = trials.attempt(trial)
        searcher.tell(trial, Result(step.passed, step.epochs, step.metric, 1 - step.removed))
        journal.record(step)
        journal.checkpoint()
        if not step.passed and (reason := journal.interruption()):
            return reason
        if not step.passed and is_hurried:
            return "time_limit"  # Finishing does more with the time than a finer search would.
    return trial


def _hurried(trial: Trial, epochs: float, target_rate: float) -> Trial:
    """With less than an epoch for each trial, the initial phase goes straight to its end."""
    return replace(
        trial, patience=epochs, rate=target_rate if trial.phase == "initial" else trial.rate
    )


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
