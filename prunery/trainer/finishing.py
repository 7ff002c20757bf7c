"""Spends what is left once the search is over.

A search gives each rate a few epochs. Finishing gives the next rates many more, and then trains the
best model on. That closes the gap between its validation score, which was picked for being high,
and its score on new data.
"""

import math

from prunery.core.workload import Workload
from prunery.search.base import Searcher, Trial
from prunery.search.schedule import exact
from prunery.spec.report import StopReason
from prunery.trainer.checkpoint.journal import Journal
from prunery.trainer.checkpoint.state import Finishing
from prunery.trainer.constants import (
    CHEAP_FINISHING_MACS,
    EPOCHS_FOR_A_TARGET,
    FINISHING_TIMES,
    FURTHER_RATES,
    LEAST_FINISHING_EPOCHS,
    MOST_FINISHING_EPOCHS,
    REACHING_SHARE,
)
from prunery.trainer.pace import epoch_macs, epochs_in_time
from prunery.trainer.trials import Trials


def plan_finishing(
    work: Workload, journal: Journal, searcher: Searcher, stop_reason: StopReason
) -> Finishing:
    search, asked = work.settings.search, work.settings.search.finishing_epochs
    goes_further = (
        stop_reason in ("minimal_step", "time_limit")
        and asked is None
        and searcher.state.aim is None
        and not journal.state.is_hurried
    )
    epochs = asked if asked is not None else _chosen_epochs(work, journal, searcher)
    step = search.initial_compression_rate_step * goes_further
    return Finishing(stop_reason=stop_reason, epochs=min(epochs, searcher.epochs_left), step=step)


def will_finish(work: Workload, searcher: Searcher | type[Searcher]) -> bool:
    settings, search = work.settings, work.settings.search
    if search.finishing_epochs is not None:
        return search.finishing_epochs > 0
    is_literal = not searcher.finishes or settings.budget.confidence is not None
    # A cut that passed untrained has no other training.
    is_wanted = work.pooled is not None or settings.lets_all_pass
    return is_wanted and not is_literal and search.patience_epochs > 0


def _chosen_epochs(work: Workload, journal: Journal, searcher: Searcher) -> float:
    if not will_finish(work, searcher):
        return 0
    if work.settings.search.time_limit_seconds:
        return MOST_FINISHING_EPOCHS
    if not journal.frontier:
        return 0
    if searcher.state.aim is not None or work.pooled is None:
        return EPOCHS_FOR_A_TARGET
    epoch = epoch_macs(work.pooled, journal.frontier[-1].point.macs)
    return min(
        CHEAP_FINISHING_MACS // epoch, math.ceil(FINISHING_TIMES * journal.state.search.epochs)
    )


def finish(work: Workload, trials: Trials, searcher: Searcher, journal: Journal) -> None:
    state, highest = journal.state.finishing, work.settings.search.maximal_compression_rate
    assert state is not None
    while not state.is_over and journal.interruption() is None:
        best = searcher.state.best_rate
        if state.trial is None:
            left = min(state.epochs, epochs_in_time(work, journal)) if state.epochs else 0
            tried = [step for step in journal.rows.steps if step.phase == "finishing"]
            has_spare_time = bool(journal.time_limit) and any(step.passed for step in tried)
            goes_further = len(tried) < FURTHER_RATES or has_spare_time
            rate = min(exact(best + state.step), highest) if goes_further else best
            # A model that finishing made has been trained to the end already.
            is_rough = bool(journal.frontier) and not any(step.passed for step in tried)
            if left < LEAST_FINISHING_EPOCHS or not (rate > best or is_rough):
                break
            is_last = rate == best or any(step.passed for step in tried)
            epochs = left if is_last else left * REACHING_SHARE
            state.trial = Trial(
                "finishing",
                rate,
                state.step,
                round(epochs, 2) if journal.time_limit or epochs < 1 else math.floor(epochs),
            )
        journal.enter("finishing")
        if (trial := state.trial).rate > best:
            step = trials.run(trial, searcher)
            state.epochs -= max(step.epochs, LEAST_FINISHING_EPOCHS)
            state.step = exact(state.step / 2)
        else:
            trials.train_on(trial.patience)
            state.is_over = True
        state.trial = None
        journal.checkpoint()
