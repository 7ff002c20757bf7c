"""Runs the trials that a searcher asks for."""

import math
from dataclasses import replace

from prunery.compressors.base import Compressor
from prunery.compressors.registry import finished
from prunery.runtimes.base import ExportedModel
from prunery.search.base import Result, Searcher, Trial
from prunery.search.schedule import exact
from prunery.spec.progress import Step
from prunery.spec.report import StopReason
from prunery.trainer.checkpoint.journal import Journal
from prunery.trainer.constants import (
    HEADLINE_SECONDS,
    HURRIED_STRIDE,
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
    settings, seconds, state = searcher.settings.search, journal.seconds_left, journal.state
    finishes = settings.mode != "early_exit" and settings.finishing_epochs != 0
    for_finishing = seconds * (1 - SEARCH_SHARE) if finishes and journal.time_limit else 0
    if for_finishing and not state.search.trials and state.tuning is None:
        state.hurried_epochs = _hurried_epochs(trials, seconds)
    while isinstance(trial := searcher.upcoming(), Trial):
        if state.hurried_epochs and trial.patience:
            trial = _hurried(trial, state.hurried_epochs, searcher, journal.rows.steps)
        journal.enter(trial.phase)
        if reason := journal.interruption():
            return reason
        if journal.seconds_left < for_finishing and state.tuning is None:
            return "time_limit"
        if trials.compressor.context.cost.is_time and _has_stopped_gaining(journal.rows.steps):
            return "no_faster"
        step = trials.attempt(trial)
        searcher.tell(trial, Result(step.passed, step.epochs, step.metric, 1 - step.removed))
        journal.record(step)
        journal.checkpoint()
        # In a hurry, finishing does more with the time than a finer search would.
        late: StopReason | None = "time_limit" if state.hurried_epochs else None
        if not step.passed and (reason := journal.interruption() or late):
            return reason
    return trial


def _hurried_epochs(trials: Trials, seconds: float) -> float | None:
    pace = SCORING_AND_TEACHING * (epoch_seconds(trials.work, trials.baseline) or 0)
    spared = TRIAL_SHARE * seconds
    return max(round(spared / pace, 2), LEAST_FINISHING_EPOCHS) if spared < pace else None


def _hurried(trial: Trial, epochs: float, searcher: Searcher, steps: list[Step]) -> Trial:
    """There is time for few trials, so each takes a long stride."""
    settings, trial = searcher.settings, replace(trial, patience=epochs)
    if trial.phase == "initial":
        return replace(trial, rate=settings.compression.target_rate)
    if searcher.state.aim is not None or not steps or not 0 < (last := steps[-1]).removed < 1:
        return trial
    # What is left of the cost goes as a power of what is left of the widths, from 1 to 2.
    power = min(max(math.log(1 - last.removed) / math.log(1 - last.rate), 1), 2)
    rate = round(1 - (1 - last.rate) * HURRIED_STRIDE ** (1 / power), 3)
    rate = min(rate, settings.search.maximal_compression_rate)
    return replace(trial, rate=rate, step=exact(rate - last.rate))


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
