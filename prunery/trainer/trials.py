"""One trial of the search: cut the parent to a rate, and fine-tune until it passes."""

import hashlib

from prunery.search.rates import Trial
from prunery.spec.progress import FrontierPoint, Step
from prunery.trainer.candidate import Candidate
from prunery.trainer.checkpoint.state import Passed, Trend
from prunery.trainer.compressors.base import Compressor
from prunery.trainer.fine_tuning import Plan, Tuned, fine_tune, finite
from prunery.trainer.goals import WithinBudget
from prunery.trainer.heap import return_free_memory
from prunery.trainer.reference import Reference
from prunery.trainer.run import Run
from prunery.trainer.tasks.base import Objective
from prunery.trainer.tuners.base import Window
from prunery.trainer.workload import count_parameters

CHEAP_TRIAL_MACS = 5e9
LEAST_MACS_OF_A_SAMPLE = 50_000
"""Below this, a step's time is the optimizer's and torch's own."""


class Trials:
    def __init__(
        self, run: Run, compressor: Compressor, objective: Objective | None, reference: Reference
    ) -> None:
        self._run, self._state, self._compressor = run, run.state, compressor
        self._objective, self._pass_mark = objective, reference.for_trials
        self._luck = reference.luck
        self._baseline = compressor.bench.baseline

    def attempt(self, trial: Trial) -> Step:
        if trial.rate <= self._state.search.best_rate:
            return self._repeat(trial, self._step_that_covers(trial.rate))
        candidate = self._run.in_training() or self._cut(trial)
        identity = hashlib.sha256(self._compressor.identity(candidate).encode()).hexdigest()[:32]
        if trial.phase == "search" and identity in self._state.failures:
            return self._repeat(trial, self._run.journal.rows.steps[self._state.failures[identity]])
        tuned = fine_tune(self._run, candidate, self._plan(trial, candidate))
        step = self._step(trial, tuned)
        self._remember(step, tuned.candidate, identity)
        return step

    def _cut(self, trial: Trial) -> Candidate:
        state = self._state
        stored = state.frontier[-1].model if state.frontier else None
        if trial.phase == "initial":
            stored = state.scheduled
        # Even a model that is still in memory is read back, as a resumed job would read it.
        parent = self._baseline if stored is None else self._run.restore(stored)
        return_free_memory()
        candidate = self._compressor.cut(parent, trial.rate)
        return_free_memory()
        self._run.work.accelerator.place(candidate.network)
        return candidate

    def _plan(self, trial: Trial, candidate: Candidate) -> Plan:
        settings = self._run.settings.search
        longest = max(settings.patience_epochs, settings.initial_training_phase_epochs, 1)
        length = max(1, min(round(trial.patience), longest))
        window = Window(self._objective, length, trial.lr_scale, self._compressor.penalty)
        # The initial phase carries its model on, and early exit has nowhere else to go.
        may_give_up = trial.phase == "search" and not self._is_cheap(trial, candidate)
        luck = self._luck if may_give_up else None
        # The luckiest of many early scores passes, but seldom certifies.
        scores_part_way = self._run.settings.budget.confidence is None
        goal = WithinBudget(self._pass_mark, luck, scores_part_way)
        return Plan(goal, window, trial.patience, step=self._state.search.trials)

    def _is_cheap(self, trial: Trial, candidate: Candidate) -> bool:
        """A forecast is sometimes wrong, which is not worth risking to save a second or two."""
        work = self._run.work
        if work.pooled is None:
            return False
        macs = max(work.macs(candidate), LEAST_MACS_OF_A_SAMPLE)
        return trial.patience * len(work.pooled) * macs < CHEAP_TRIAL_MACS

    def _step(self, trial: Trial, tuned: Tuned) -> Step:
        return Step(
            index=self._state.search.trials,
            phase=trial.phase,
            rate=trial.rate,
            step=trial.step,
            epochs=tuned.trend.epochs,
            metric=finite(tuned.trend.best_scores[0]),
            threshold=tuned.trend.best_threshold,
            passed=tuned.trend.best_margin >= 0,
            removed=self._compressor.describe(tuned.candidate).removed,
            macs=self._run.work.macs(tuned.candidate),
            parameters=count_parameters(tuned.candidate),
            total_epochs=self._state.search.epochs + tuned.trend.epochs,
        )

    def _remember(self, step: Step, candidate: Candidate, identity: str) -> None:
        state, journal = self._state, self._run.journal
        goes_on = step.phase == "initial" and step.rate < self._run.settings.compression.target_rate
        joins_frontier = step.passed and step.removed > 0
        stored = journal.keep(candidate) if goes_on or joins_frontier else None
        state.scheduled = stored if goes_on else None
        if not step.passed and step.phase == "search":
            state.failures[identity] = step.index
        if joins_frontier and stored is not None:
            sizes = step.model_dump(include={"rate", "parameters", "macs"})
            point = FrontierPoint.model_validate(
                {"step": step.index, "validation": step.metric, **sizes}
            )
            state.frontier.append(Passed(point=point, model=stored))
            state.failures.clear()
            journal.host.emit(point)

    def _step_that_covers(self, rate: float) -> Step:
        """The least compressed passing model at this rate or above. Rate 0 is the baseline."""
        passing = [step for step in self._run.journal.rows.steps if step.passed]
        if rate > 0:
            return min((step for step in passing if step.rate >= rate), key=lambda step: step.rate)
        scores = tuple(threshold.baseline for threshold in self._pass_mark.thresholds.each)
        untrained = Tuned(self._baseline, Trend(best_scores=scores, best_margin=0))
        return self._step(Trial("search", 0, 0, 0), untrained)

    def _repeat(self, trial: Trial, earlier: Step) -> Step:
        now = self._state.search
        changes = {"index": now.trials, "total_epochs": now.epochs, "epochs": 0.0, "repeated": True}
        return earlier.model_copy(
            update={"phase": trial.phase, "rate": trial.rate, "step": trial.step, **changes}
        )
