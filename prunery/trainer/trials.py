"""One trial of the search: cut the parent to a rate, and fine-tune until it passes."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass

from prunery.compressors.base import Compressor
from prunery.core.candidate import Candidate
from prunery.core.heap import return_free_memory
from prunery.core.workload import Workload
from prunery.search.base import Result, Searcher, Trial
from prunery.spec.progress import FrontierPoint, Step
from prunery.tasks.objective import DistillingObjective, objective_for
from prunery.tasks.teacher import Teacher
from prunery.trainer.checkpoint.journal import Journal
from prunery.trainer.checkpoint.state import Passed, Trend
from prunery.trainer.constants import CHEAP_TRIAL_MACS
from prunery.trainer.fine_tuning import FineTuning, Plan, Tuned, finite
from prunery.trainer.goals import CarriedOn, TrainedOut, WithinBudget
from prunery.trainer.pace import epoch_macs
from prunery.trainer.reference import Reference
from prunery.tuning.base import Window


@dataclass(frozen=True)
class Trials:
    work: Workload
    compressor: Compressor
    baseline: Candidate
    reference: Reference
    teacher: Teacher
    fine_tune: FineTuning
    journal: Journal

    def run(self, trial: Trial, searcher: Searcher) -> Step:
        step = self._attempt(trial)
        result = Result(step.passed, step.epochs, step.metric, 1 - step.removed, step.repeated)
        searcher.tell(trial, result)
        self.journal.record(step)
        return step

    def _attempt(self, trial: Trial) -> Step:
        if trial.rate <= self.journal.state.search.best_rate:
            return self._repeat(trial, self._step_that_covers(trial.rate))
        candidate = self.journal.in_training(self.work) or self._cut(trial)
        identity = hashlib.sha256(self.compressor.identity(candidate).encode()).hexdigest()[:32]
        if (
            trial.phase == "search"
            and not self.journal.state.is_hurried
            and identity in self.journal.state.failures
        ):
            return self._repeat(
                trial, self.journal.rows.steps[self.journal.state.failures[identity]]
            )
        tuned = self.fine_tune(candidate, self._plan(trial, candidate))
        step = self._step(trial, tuned)
        self._remember(trial, step, tuned.candidate, identity)
        return step

    def for_lower_precision(self) -> Callable[[Candidate], Candidate] | None:
        """Fine-tunes a model with fake quantizers, unless the job may train no more."""
        epochs, reference = self.work.settings.search.repair_epochs, self.reference
        if not epochs or self.journal.interruption():
            return None
        goal = WithinBudget(reference.for_exports, reference.noise)
        plan = Plan(
            goal,
            Window(objective_for(self.work, self.teacher), epochs, can_be_shared=False),
            epochs,
        )
        return lambda trainable: self.fine_tune(trainable, plan).candidate

    def _cut(self, trial: Trial) -> Candidate:
        state = self.journal.state
        stored = state.frontier[-1].model if state.frontier else None
        if trial.phase == "initial" or trial.goes_on:
            stored = state.scheduled
        # Even a model that is still in memory is read back, as a resumed job would read it.
        parent = self.baseline if stored is None else self.journal.restore(stored, self.work)
        if trial.goes_on and not trial.step:
            return parent
        return_free_memory()
        began = self.journal.seconds
        candidate = self.compressor.cut(parent, trial.rate)
        state.cut_seconds = self.journal.seconds - began if state.is_hurried else 0
        return_free_memory()
        self.work.accelerator.place(candidate.network)
        return candidate

    def train_on(self, epochs: float) -> None:
        """Replaces the best model with itself trained further, if that passes too."""
        journal, passed = self.journal, self.journal.frontier[-1]
        candidate = journal.in_training(self.work) or journal.restore(passed.model, self.work)
        tuned = self.fine_tune(candidate, self._to_the_end(candidate, epochs, passed.point.step))
        journal.state.search.epochs += tuned.trend.epochs
        main, score = self.reference.promised.main, tuned.trend.best_scores[0]
        loss = (main.drop(score) - main.drop(passed.point.validation)) / main.unit
        if tuned.trend.best_margin >= 0 and loss <= self.reference.noise:
            point = passed.point.model_copy(update={"validation": score})
            journal.frontier[-1] = Passed(point=point, model=journal.keep(tuned.candidate))

    def _to_the_end(self, candidate: Candidate, epochs: float, step: int) -> Plan:
        goal = TrainedOut(self.reference.for_trials, None, scores_part_way=False)
        return Plan(goal, self._window(candidate, epochs), epochs, step)

    def _window(self, candidate: Candidate, epochs: float, lr_scale: float = 1.0) -> Window:
        feature, penalty = self.compressor.feature(candidate), self.compressor.penalty
        objective = objective_for(self.work, self.teacher, feature)
        copies = feature is not None and isinstance(objective, DistillingObjective)
        shared = not self.compressor.has_penalty
        return Window(
            objective, epochs, lr_scale, penalty, can_be_shared=shared, copies_features=copies
        )

    def _plan(self, trial: Trial, candidate: Candidate) -> Plan:
        settings, number = self.work.settings.search, self.journal.state.search.trials
        if trial.phase == "finishing":
            return self._to_the_end(candidate, trial.patience, number)
        # The luckiest of many early scores passes, but seldom certifies.
        scores_part_way = self.work.settings.budget.confidence is None
        pass_mark, baseline = self.reference.for_trials, self.reference.steering.scores
        if self.journal.state.is_hurried:
            # If the last model needed training, so does the same model or a deeper cut of it.
            may_pass = not (trial.goes_on and self.journal.rows.steps[-1].epochs)
            carried = CarriedOn(pass_mark, None, scores_part_way, baseline, may_pass)
            return Plan(carried, self._window(candidate, trial.patience), trial.patience, number)
        longest = max(settings.patience_epochs, settings.initial_training_phase_epochs, 1)
        length = min(round(trial.patience), longest) or 1
        # The initial phase carries its model on, and early exit has nowhere else to go.
        may_give_up = trial.phase == "search" and not self._is_cheap(trial, candidate)
        noise = self.reference.noise if may_give_up else None
        goal = WithinBudget(pass_mark, noise, scores_part_way, baseline)
        window = self._window(candidate, length, trial.lr_scale)
        return Plan(goal, window, trial.patience, step=number)

    def _is_cheap(self, trial: Trial, candidate: Candidate) -> bool:
        """A forecast is sometimes wrong, which is not worth risking to save a second or two."""
        work = self.work
        if work.pooled is None:
            return False
        return trial.patience * epoch_macs(work.pooled, work.macs(candidate)) < CHEAP_TRIAL_MACS

    def _step(self, trial: Trial, tuned: Tuned) -> Step:
        plain = self.compressor.finished(tuned.candidate)
        return Step(
            index=self.journal.state.search.trials,
            phase=trial.phase,
            rate=trial.rate,
            step=trial.step,
            epochs=tuned.trend.epochs,
            metric=finite(tuned.trend.best_scores[0]),
            threshold=tuned.trend.best_threshold,
            passed=(passed := tuned.trend.best_margin >= 0),
            stopped=not passed and self.journal.interruption() is not None,
            removed=self.compressor.describe(tuned.candidate).removed,
            macs=self.work.macs(plain),
            parameters=plain.parameters,
            total_epochs=self.journal.state.search.epochs + tuned.trend.epochs,
        )

    def _remember(self, trial: Trial, step: Step, candidate: Candidate, identity: str) -> None:
        state, journal = self.journal.state, self.journal
        goes_on = trial.is_on_the_way_to(self.work.settings.compression.target_rate)
        goes_on |= state.is_hurried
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
        passing = [step for step in self.journal.rows.steps if step.passed]
        if rate > 0:
            return min((step for step in passing if step.rate >= rate), key=lambda step: step.rate)
        scores = tuple(
            threshold.baseline for threshold in self.reference.for_trials.thresholds.each
        )
        untrained = Tuned(self.baseline, Trend(best_scores=scores, best_margin=0))
        return self._step(Trial("search", 0, 0, 0), untrained)

    def _repeat(self, trial: Trial, earlier: Step) -> Step:
        now = self.journal.state.search
        changes = {"index": now.trials, "total_epochs": now.epochs, "epochs": 0.0, "repeated": True}
        return earlier.model_copy(
            update={"phase": trial.phase, "rate": trial.rate, "step": trial.step, **changes}
        )
