"""Scoring a model on labelled batches."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from prunery.core.accelerator import Accelerator
from prunery.core.candidate import Candidate
from prunery.core.evaluation import Evaluation, Predictor, Scorer
from prunery.core.feed import OrderedFeed
from prunery.core.workload import ScoredOn, Workload
from prunery.search.score import Score
from prunery.spec.budget import Allowance
from prunery.spec.errors import InputError, suggestion
from prunery.spec.preprocessing import Preprocessing
from prunery.tasks.base import Metric, Task, task_for
from prunery.tasks.constants import DRIFT_VALUES

EarlyVerdict = Callable[[np.ndarray], Evaluation | None]
"""Judges a model by the main metric's rows so far, if they leave no doubt."""


@dataclass(frozen=True)
class Scorers:
    """A job's metrics, on each of its held-out splits."""

    higher_is_better: tuple[bool, ...]
    """For each budget."""
    validation: Scorer
    steering: Scorer
    """The part of validation that the search sees: all of it, unless some is set aside."""
    certification: Scorer | None
    test: Scorer | None
    chance: float | None
    """The main metric's score for the best constant answer, when it is known."""
    accelerator: Accelerator

    def in_torch(self, candidate: Candidate) -> Evaluation:
        """On the part that steers the search."""
        return self.steering(self.accelerator.predictor(candidate.network), candidate.preprocessing)

    def in_training(self, candidate: Candidate, unless: EarlyVerdict | None = None) -> Evaluation:
        """The same, as cheaply as it can be. `unless` may end the pass early, with an estimate."""
        scorer = self.steering
        if unless is not None and isinstance(scorer, FeedScorer):
            scorer = replace(scorer, unless=unless)
        # bf16 seldom changes which class wins, but it would round a regressor's answers.
        picks_classes = all(each.kind != "values" for each in candidate.preprocessing.outputs)
        with (
            self.accelerator.mixed_precision(scoring=True)
            if picks_classes and isinstance(scorer, FeedScorer)
            else nullcontext()
        ):
            return scorer(self.accelerator.predictor(candidate.network), candidate.preprocessing)


def scorers_for(work: Workload) -> Scorers:
    held, task = work.held_out, task_for(work.settings.task_name, work.preprocessing)
    metrics, chance = [], None
    if not isinstance(held.validation, Scorer):
        metrics = metrics_for(task, work.settings.allowances, held.labels)
        if (labels := held.labels[metrics[0].output]) is not None:
            chance = task.chance(metrics[0], labels)

    def scorer(samples: ScoredOn) -> Scorer:
        if isinstance(samples, Scorer):
            return samples
        return FeedScorer(samples, task, metrics, work.accelerator.scoring_batch_size)

    whole = scorer(held.validation)
    return Scorers(
        tuple(metric.higher_is_better for metric in metrics) or (work.user.higher_is_better,),
        validation=whole,
        steering=scorer(held.halves[0]) if held.halves else whole,
        certification=scorer(held.halves[1]) if held.halves else None,
        test=None if held.test is None else scorer(held.test),
        chance=chance,
        accelerator=work.accelerator,
    )


def metrics_for(
    task: Task, allowances: Sequence[Allowance], labelled: Collection[str]
) -> list[Metric]:
    """One metric for each budget. `labelled` names the outputs that have labels."""
    scorable = {output.name: output for output in task.outputs if output.name in labelled}
    metrics = []
    for position, allowance in enumerate(allowances):
        field = f"budget.also.{position - 1}" if position else "budget"
        name = allowance.output or next(iter(scorable))
        if name not in scorable:
            raise InputError(
                f"The model has no output '{name}' with labels. {suggestion(name, scorable)}",
                code="unknown_output",
                field=f"{field}.output",
            )
        menu = task.metrics(allowance, scorable[name], field)
        if allowance.metric not in menu:
            raise InputError(
                f"The metric {allowance.metric} cannot score '{name}', whose kind is "
                f"{scorable[name].kind}. Choose from: {', '.join(menu)}.",
                code="metric_does_not_fit",
                field=f"{field}.metric",
            )
        metrics.append(menu[allowance.metric])
    return metrics


@dataclass(frozen=True)
class FeedScorer:
    """Keeps a row for each sample and metric, never the outputs themselves."""

    feed: OrderedFeed
    task: Task
    metrics: Sequence[Metric]
    batch_size: int
    unless: EarlyVerdict | None = None

    @torch.no_grad()
    def __call__(self, model: Predictor, preprocessing: Preprocessing) -> Evaluation:
        tally = _Tally(self.task, self.metrics)
        for done, batch in enumerate(self.feed.in_order(preprocessing, self.batch_size), 1):
            tally.add(model(*batch.inputs), batch.targets)
            # At each doubling, so that the looks stay few.
            if self.unless and done.bit_count() == 1 and (early := self.unless(tally.main_rows())):
                return early
        return tally.evaluation()


class _Tally:
    def __init__(self, task: Task, metrics: Sequence[Metric]) -> None:
        self._task, self._metrics = task, metrics
        self._rows: list[list[np.ndarray]] = [[] for _ in metrics]
        self._decisions: list[np.ndarray] = []
        self._unlabelled: dict[str, np.ndarray] = defaultdict(lambda: np.empty(0, np.float32))
        self._broken: set[str] = set()

    def add(self, outputs: Sequence[Tensor], targets: dict[str, Tensor]) -> None:
        pairs = zip(self._task.outputs, outputs, strict=True)
        named = {spec.name: output.float().cpu() for spec, output in pairs}
        for name, output in named.items():
            if name in targets:
                labels = targets[name].cpu()
                answers = self._task.answers(name, named, labels).numpy()
                self._add_labelled(name, answers, labels.reshape(len(labels), -1).numpy())
            elif (room := DRIFT_VALUES - len(self._unlabelled[name])) > 0:
                values = output.ravel()[:room].nan_to_num(0, 0, 0)
                self._unlabelled[name] = np.append(self._unlabelled[name], values)

    def _add_labelled(self, name: str, answers: np.ndarray, labels: np.ndarray) -> None:
        if np.isnan(answers).any():
            self._broken.add(name)
        for metric, rows in zip(self._metrics, self._rows, strict=True):
            if metric.output == name:
                rows.append(metric.rows(answers, labels))
        if name == self._metrics[0].output and answers.ndim == 3 and answers.shape[1] == 1:
            self._decisions.append(np.column_stack([labels, answers.argmax(axis=2)]))

    def main_rows(self) -> np.ndarray:
        return np.concatenate(self._rows[0])

    def evaluation(self) -> Evaluation:
        scores = tuple(
            Score.of(np.concatenate(rows), metric.statistic)
            if metric.output not in self._broken and any(len(part) for part in rows)
            else Score(math.nan)
            for metric, rows in zip(self._metrics, self._rows, strict=True)
        )
        labels, predictions = np.concatenate(self._decisions).T if self._decisions else (None, None)
        return Evaluation(scores, labels, predictions, dict(self._unlabelled))
