"""Trains one candidate towards a goal, with a row and a checkpoint for each epoch."""

import logging
import math
import time
from dataclasses import dataclass

import numpy as np
import torch

from prunery.core.candidate import Candidate
from prunery.core.evaluation import Evaluation
from prunery.core.workload import Workload
from prunery.spec.progress import Epoch, Round
from prunery.tasks.scoring import Scorers
from prunery.trainer.checkpoint.journal import Journal
from prunery.trainer.checkpoint.state import Trend, Tuning
from prunery.trainer.constants import REMEMBERED_SCORINGS
from prunery.trainer.goals import Goal
from prunery.tuning.base import Pause, Session, Tuner, Window

log = logging.getLogger(__name__)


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


@dataclass(frozen=True)
class FineTuning:
    work: Workload
    tuner: Tuner
    scorers: Scorers
    journal: Journal

    def __call__(self, candidate: Candidate, plan: Plan) -> Tuned:
        """Trains `candidate` in place. It must be the journal's `in_training`, if there is one."""
        return _Stretch(self, candidate, plan).to_the_end()


def finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None


class _Stretch:
    def __init__(self, how: FineTuning, candidate: Candidate, plan: Plan) -> None:
        self._how, self._candidate, self._plan = how, candidate, plan
        journal = self._journal = how.journal
        self._resumed, journal.state.tuning = journal.state.tuning, None
        self._diverged = False
        if self._resumed is None:
            self._trend, self._best = self._at_the_start(), candidate
        else:
            self._trend = self._resumed.trend
            self._best = journal.restore(self._resumed.best_model, how.work)

    def _at_the_start(self) -> Trend:
        goal = self._plan.goal
        will_train = self._plan.epochs > 0 and self._journal.interruption() is None
        if will_train and not goal.scores_the_start:
            unknown = (math.nan,) * len(self._how.scorers.higher_is_better)
            return Trend(best_scores=unknown, best_margin=-math.inf, is_provisional=True)
        began = self._journal.seconds
        scored = self._how.scorers.in_training(
            self._candidate, goal.early_verdict if will_train else None
        )
        if self._journal.state.is_hurried and not scored.is_estimate:
            self._journal.state.scoring_seconds = self._journal.seconds - began
        log.debug("Rate %g scores %s untrained", self._candidate.rate, scored.values)
        margin, needed = goal.margin(scored.scores)
        return Trend(
            best_scores=scored.values,
            best_margin=margin,
            best_threshold=needed,
            is_provisional=scored.is_estimate or not goal.counts_the_start,
        )

    def to_the_end(self) -> Tuned:
        if not self._is_over():
            self._train()
        if self._trend.is_provisional and self._plan.goal.counts_the_start:
            self._note(self._best, self._how.scorers.in_training(self._best))
        if self._journal.interruption() == "stopped" and not self._has_ended():
            self._journal.close()
        self._journal.state.tuning = None
        self._best.network.eval()
        return Tuned(self._best, self._trend)

    def _has_ended(self) -> bool:
        plan, trend = self._plan, self._trend
        return (
            self._diverged or trend.epochs >= plan.epochs or plan.goal.is_over(trend, plan.epochs)
        )

    def _is_over(self) -> bool:
        return self._has_ended() or self._journal.interruption() is not None

    def _train(self) -> None:
        if self._best is self._candidate:
            self._best = self._candidate.copy()
        session = self._how.tuner.start(self._candidate, self._plan.window)
        if self._resumed is not None:
            session.load_state_dict(self._journal.store.get(self._resumed.session))
        while self._train_epoch(session):
            self._checkpoint(session)

    def _train_epoch(self, session: Session) -> bool:
        """Returns whether training goes on."""
        journal, began, done = self._journal, time.monotonic(), int(self._trend.epochs)
        index = len(journal.rows.epochs)
        entropy = [self._how.work.settings.training.seed, index]
        seed = int(np.random.SeedSequence(entropy).generate_state(1)[0])
        torch.manual_seed(seed)
        in_window = done % self._plan.window.epochs if self._plan.window.epochs else done
        over = False

        def interrupted() -> bool:
            journal.still_at(f"Training at rate {self._candidate.rate:.3g}, epoch {index}")
            return journal.interruption() is not None

        for pause in session.train_epoch(in_window, seed, interrupted):
            self._trend.epochs = round(done + pause.fraction, 9)
            # A federated round in which every client failed leaves the model as it was.
            self._diverged = not math.isfinite(pause.loss or 0) and pause.exchange is None
            must_score = pause.fraction == 1 or pause.exchange is not None or self._is_over()
            is_ripe = self._trend.epochs >= self._plan.goal.first_scoring * self._plan.epochs
            if must_score or (self._plan.goal.scores_part_way and is_ripe):
                if (metric := self._score(session, pause, index, must_score)) is not None:
                    session.scored(metric, self._how.scorers.higher_is_better[0])
                if over := self._is_over():
                    break
        searched = journal.state.search.epochs
        journal.record(
            Epoch(
                index=index,
                phase=journal.phase,
                step=self._plan.step,
                rate=self._candidate.rate,
                fraction=pause.fraction,
                total_epochs=searched + (0 if self._plan.step is None else self._trend.epochs),
                loss=finite(pause.loss),
                metric=metric,
                step_size=finite(pause.step_size),
                seconds=time.monotonic() - began,
            )
        )
        return not over

    def _score(self, session: Session, pause: Pause, epoch: int, is_reported: bool) -> float | None:
        trend, journal = self._trend, self._journal
        scored = self._how.scorers.in_training(
            self._candidate,
            None if is_reported else self._plan.goal.early_verdict,
            session.predictor,
        )
        margin = self._note(self._candidate, scored)
        # The forecast needs the estimates too, but a step reports only what was measured whole.
        reached = (
            max([margin, *(best for _, best in trend.recent[-1:])])
            if scored.is_estimate
            else trend.best_margin
        )
        trend.recent = [*trend.recent[1 - REMEMBERED_SCORINGS :], (trend.epochs, reached)]
        metric = None if scored.is_estimate else finite(scored.values[0])
        if exchange := pause.exchange:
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

    def _note(self, scored_model: Candidate, scored: Evaluation) -> float:
        """Returns its margin, and keeps the model if it is the best."""
        trend, (margin, needed) = self._trend, self._plan.goal.margin(scored.scores)
        log.debug(
            "Rate %g scores %s after %g epochs", scored_model.rate, scored.values, trend.epochs
        )
        if scored.is_estimate or not math.isfinite(scored.values[0]):
            return margin
        if margin > trend.best_margin:
            trend.best_at = trend.epochs
        if margin >= trend.best_margin or trend.is_provisional or self._plan.goal.keeps_the_latest:
            trend.best_scores, trend.best_margin, trend.best_threshold = (
                scored.values,
                margin,
                needed,
            )
            trend.is_provisional = False
            self._best.network.load_state_dict(scored_model.network.state_dict())
        return margin

    def _checkpoint(self, session: Session) -> None:
        journal = self._journal
        if session.resumes and not journal.is_closed:
            journal.state.tuning = Tuning(
                model=journal.keep(self._candidate),
                best_model=journal.keep(self._best),
                session=journal.store.put(session.state_dict()),
                trend=self._trend,
            )
            journal.checkpoint()
