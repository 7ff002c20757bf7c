"""Trains one candidate towards a goal, with a row and a checkpoint for each epoch."""

import logging
import math
import time
from dataclasses import dataclass

import numpy as np
import torch

from prunery.spec.progress import Epoch, Round
from prunery.trainer.candidate import Candidate
from prunery.trainer.checkpoint.state import Trend, Tuning
from prunery.trainer.goals import Goal
from prunery.trainer.run import Run
from prunery.trainer.tuners.base import Progress, Session, Window

log = logging.getLogger(__name__)

REMEMBERED_SCORINGS = 64


@dataclass(frozen=True)
class Plan:
    goal: Goal
    window: Window
    epochs: float
    """The most epochs. Training lasts into another window when it outlasts one."""
    step: int | None = None
    """The search step that it belongs to."""


@dataclass(frozen=True)
class Tuned:
    """The best model seen, which is never worse than the one given."""

    candidate: Candidate
    trend: Trend


def fine_tune(run: Run, candidate: Candidate, plan: Plan) -> Tuned:
    """Trains `candidate` in place. It must be `run.in_training()` when that is not None."""
    return _FineTuning(run, candidate, plan).to_the_end()


def finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None


class _FineTuning:
    def __init__(self, run: Run, candidate: Candidate, plan: Plan) -> None:
        self._run, self._candidate, self._plan = run, candidate, plan
        self._resumed, run.state.tuning = run.state.tuning, None
        self._diverged = False
        if self._resumed is None:
            scored = run.score(candidate)
            scores, (margin, needed) = scored.values, plan.goal.margin(scored.scores)
            self._trend = Trend(best_scores=scores, best_margin=margin, best_threshold=needed)
            self._best = candidate
            log.debug("Rate %g scores %s untrained", candidate.rate, scores)
        else:
            self._trend, self._best = self._resumed.trend, run.restore(self._resumed.best_model)

    def to_the_end(self) -> Tuned:
        if not self._is_over():
            self._train()
        if self._run.interruption() == "stopped" and not self._has_ended():
            self._run.journal.close()
        self._run.state.tuning = None
        self._best.network.eval()
        return Tuned(self._best, self._trend)

    def _has_ended(self) -> bool:
        plan, trend = self._plan, self._trend
        return (
            self._diverged or trend.epochs >= plan.epochs or plan.goal.is_over(trend, plan.epochs)
        )

    def _is_over(self) -> bool:
        return self._has_ended() or self._run.interruption() is not None

    def _train(self) -> None:
        if self._best is self._candidate:
            self._best = self._candidate.copy()
        session = self._run.work.tuner.start(self._candidate, self._plan.window)
        if self._resumed is not None:
            session.load_state_dict(self._run.journal.store.get(self._resumed.session))
        while self._train_epoch(session):
            self._checkpoint(session)

    def _train_epoch(self, session: Session) -> bool:
        """Returns whether training goes on."""
        run, began, done = self._run, time.monotonic(), int(self._trend.epochs)
        index = len(run.journal.rows.epochs)
        seed = int(np.random.SeedSequence([run.settings.training.seed, index]).generate_state(1)[0])
        torch.manual_seed(seed)
        in_window = done % self._plan.window.epochs if self._plan.window.epochs else done
        over = False
        for progress in session.train_epoch(in_window, seed, lambda: bool(run.interruption())):
            self._trend.epochs = round(done + progress.fraction, 9)
            # A federated round in which every client failed leaves the model as it was.
            self._diverged = not math.isfinite(progress.loss or 0) and progress.exchange is None
            must_score = progress.fraction == 1 or progress.exchange is not None or self._is_over()
            if must_score or self._plan.goal.scores_part_way:
                metric = self._score(progress, index)
                if over := self._is_over():
                    break
        searched = run.state.search.epochs
        run.journal.record(
            Epoch(
                index=index,
                phase=run.phase,
                step=self._plan.step,
                rate=self._candidate.rate,
                fraction=progress.fraction,
                total_epochs=searched + (0 if self._plan.step is None else self._trend.epochs),
                loss=finite(progress.loss),
                metric=metric,
                step_size=finite(progress.step_size),
                seconds=time.monotonic() - began,
            )
        )
        return not over

    def _score(self, progress: Progress, epoch: int) -> float | None:
        trend, journal = self._trend, self._run.journal
        scored = self._run.score(self._candidate)
        scores, metric = scored.values, finite(scored.values[0])
        margin, needed = self._plan.goal.margin(scored.scores)
        log.debug("Rate %g scores %s after %g epochs", self._candidate.rate, scores, trend.epochs)
        if margin > trend.best_margin:
            trend.best_at = trend.epochs
        if margin >= trend.best_margin and metric is not None:
            trend.best_scores, trend.best_margin, trend.best_threshold = scores, margin, needed
            self._best.network.load_state_dict(self._candidate.network.state_dict())
        trend.recent = [*trend.recent[1 - REMEMBERED_SCORINGS :], (trend.epochs, trend.best_margin)]
        if exchange := progress.exchange:
            journal.record(
                Round(
                    index=len(journal.rows.rounds),
                    epoch=epoch,
                    clients=exchange.clients,
                    left_out=exchange.left_out,
                    bytes_sent=exchange.bytes_sent,
                    loss=finite(exchange.loss),
                    metric=metric,
                )
            )
        return metric

    def _checkpoint(self, session: Session) -> None:
        journal = self._run.journal
        if not journal.is_closed:
            journal.state.tuning = Tuning(
                model=journal.keep(self._candidate),
                best_model=journal.keep(self._best),
                session=journal.store.put(session.state_dict()),
                trend=self._trend,
            )
            journal.checkpoint()
