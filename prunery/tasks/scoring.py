"""Scoring a model on labelled batches."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from prunery.core.accelerator import Accelerator
from prunery.core.candidate import Candidate
from prunery.core.evaluation import ByClass, Evaluation, Predictor, Scorer
from prunery.core.feed import Batch, OrderedFeed, SplitFeed
from prunery.core.workload import ScoredOn, Workload
from prunery.search.score import Score
from prunery.spec.budget import Allowance, budget_key
from prunery.spec.errors import InputError, suggestion
from prunery.spec.preprocessing import ONE_OF_CLASSES, Preprocessing
from prunery.spec.seams import JUDGED_METRICS
from prunery.tasks.base import Metric, Task, task_for
from prunery.tasks.class_metrics import recall, tally
from prunery.tasks.constants import DRIFT_VALUES

EarlyVerdict = Callable[[np.ndarray], Evaluation | None]
"""Judges a model by the main metric's rows so far, if they leave no doubt."""
Judge = tuple[Predictor, Preprocessing]
"""The baseline, for the metrics that compare with it."""
CLASS_KINDS = (*ONE_OF_CLASSES, "multilabel", "span")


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

    def in_training(
        self,
        candidate: Candidate,
        unless: EarlyVerdict | None = None,
        through: Callable[[Predictor], Predictor] = lambda model: model,
    ) -> Evaluation:
        """The same, as cheaply as it can be. `unless` may end the pass early, with an estimate.

        `through` may spread the batches over several processes.
        """
        scorer, model = self.steering, self.accelerator.predictor(candidate.network)
        if isinstance(scorer, FeedScorer):
            is_fair = isinstance(scorer.feed, SplitFeed) and scorer.feed.is_mixed
            scorer, model = replace(scorer, unless=unless if is_fair else None), through(model)
        # bf16 seldom changes which class wins, but it would round a regressor's answers.
        picks_classes = all(each.kind in CLASS_KINDS for each in candidate.preprocessing.outputs)
        with (
            self.accelerator.mixed_precision(scoring=True)
            if picks_classes and isinstance(scorer, FeedScorer)
            else nullcontext()
        ):
            return scorer(model, candidate.preprocessing)


def scorers_for(work: Workload) -> Scorers:
    held, task = work.held_out, task_for(work.settings.task_name, work.preprocessing)
    metrics, chance = [], None
    if not isinstance(held.validation, Scorer):
        metrics = metrics_for(task, work.settings.allowances, held.labels)
        if (labels := held.labels.get(metrics[0].output)) is not None and not metrics[0].is_judged:
            chance = task.chance(metrics[0], labels)

    def scorer(samples: ScoredOn) -> Scorer:
        if isinstance(samples, Scorer):
            return samples
        judge = work.accelerator.predictor(work.model.network), work.preprocessing
        return FeedScorer(samples, task, metrics, work.accelerator.scoring_batch_size, judge)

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
    metrics = []
    for position, allowance in enumerate(allowances):
        key = budget_key(position)
        is_judged = allowance.metric in JUDGED_METRICS
        scorable = allowance.scorable(task.outputs, labelled)
        name = allowance.scored_name(task.outputs, labelled)
        if name not in scorable:
            raise InputError(
                f"The model has no output '{name}' with labels. {suggestion(name, scorable)}",
                code="unknown_output",
                field=f"{key}.output",
            )
        menu = task.metrics(allowance, scorable[name], key)
        if allowance.metric not in menu:
            raise InputError(
                f"The metric {allowance.metric} cannot score '{name}', whose kind is "
                f"{scorable[name].kind}. Choose from: {', '.join(menu)}.",
                code="metric_does_not_fit",
                field=f"{key}.metric",
            )
        metrics.append(
            replace(
                menu[allowance.metric],
                is_judged=is_judged,
                higher_is_better=not allowance.is_an_error,
            )
        )
    return metrics


@dataclass(frozen=True)
class FeedScorer:
    """Keeps a row for each sample and metric, never the outputs themselves."""

    feed: OrderedFeed
    task: Task
    metrics: Sequence[Metric]
    batch_size: int
    judge: Judge | None = None
    unless: EarlyVerdict | None = None
    _verdicts: list[dict[str, Any]] = field(default_factory=list)
    """The judge's decisions for each batch, by output."""

    @torch.no_grad()
    def __call__(self, model: Predictor, preprocessing: Preprocessing) -> Evaluation:
        tally, verdicts = _Tally(self.task, self.metrics), self._judged()
        unless = None if self.metrics[0].gather else self.unless
        for done, batch in enumerate(self.feed.in_order(preprocessing, self.batch_size), 1):
            outputs = self._named(model, batch)
            own = self._decisions(outputs, batch)
            tally.add(outputs, batch.targets, {at: (own[at], verdicts[done - 1][at]) for at in own})
            # At each doubling, so that the looks stay few.
            if unless and done.bit_count() == 1 and (early := unless(tally.main_rows())):
                return early
        return tally.evaluation()

    def _named(self, model: Predictor, batch: Batch) -> dict[str, Tensor]:
        pairs = zip(self.task.outputs, model(*batch.inputs), strict=True)
        return {spec.name: output.float().cpu() for spec, output in pairs}

    def _decisions(self, outputs: dict[str, Tensor], batch: Batch) -> dict[str, Any]:
        names = {metric.output for metric in self.metrics if metric.is_judged}
        return {at: _plain(self.task.decisions(at, outputs, batch.targets.get(at))) for at in names}

    def _judged(self) -> list[dict[str, Any]]:
        if not self._verdicts and any(metric.is_judged for metric in self.metrics):
            assert self.judge is not None
            baseline, steps = self.judge
            batches = self.feed.in_order(steps, self.batch_size)
            self._verdicts.extend([self._decisions(self._named(baseline, b), b) for b in batches])
        return self._verdicts


def _plain(values: Any) -> Any:
    return values.cpu().numpy() if isinstance(values, Tensor) else values


class _Tally:
    def __init__(self, task: Task, metrics: Sequence[Metric]) -> None:
        self._task, self._metrics = task, metrics
        self._rows: list[list[np.ndarray]] = [[] for _ in metrics]
        self._decisions: list[np.ndarray] = []
        self._unlabelled: dict[str, np.ndarray] = defaultdict(lambda: np.empty(0, np.float32))
        self._broken: set[str] = set()

    def add(
        self,
        outputs: dict[str, Tensor],
        targets: dict[str, Any],
        judged: dict[str, tuple[Any, Any]],
    ) -> None:
        scored = {metric.output for metric in self._metrics if not metric.is_judged}
        labelled = {name: self._with_labels(name, outputs, targets[name]) for name in scored}
        for metric, rows in zip(self._metrics, self._rows, strict=True):
            rows.append(metric.rows(*(judged if metric.is_judged else labelled)[metric.output]))
        for spec, output in zip(self._task.outputs, outputs.values(), strict=True):
            if output.isnan().any():
                self._broken.add(spec.name)
            has_drift = spec.name not in targets and spec.kind not in ("boxes", "scores", "span")
            if has_drift and (room := DRIFT_VALUES - len(self._unlabelled[spec.name])) > 0:
                values = output.ravel()[:room].nan_to_num(0, 0, 0)
                self._unlabelled[spec.name] = np.append(self._unlabelled[spec.name], values)

    def _with_labels(self, name: str, outputs: dict[str, Tensor], labels: Any) -> tuple[Any, Any]:
        if not isinstance(labels, Tensor):
            return _plain(self._task.answers(name, outputs, labels)), labels
        answers = _plain(self._task.answers(name, outputs, labels.cpu()))
        labels = _plain(labels.reshape(len(labels), -1))
        is_one_class = answers.ndim == 3 and answers.shape[1] == labels.shape[1] == 1
        kinds = (each.kind for each in self._task.outputs if each.name == name)
        if name == self._metrics[0].output and is_one_class and next(kinds) in ONE_OF_CLASSES:
            self._decisions.append(np.column_stack([labels, answers.argmax(axis=2)]))
        return answers, labels

    def main_rows(self) -> np.ndarray:
        return np.concatenate(self._rows[0])

    def evaluation(self) -> Evaluation:
        main, *_ = scores = tuple(map(self._score, self._metrics, self._rows))
        labels, predictions = np.concatenate(self._decisions).T if self._decisions else (None, None)
        split, by_class = self._metrics[0].by_class, None
        if split and main.samples is not None:
            by_class = split(main.rows)
        elif labels is not None and predictions is not None:
            true, given = (each[labels >= 0].astype(int) for each in (labels, predictions))
            counts = tally(true, given, int(true.max(initial=-1)) + 1)
            by_class = ByClass("recall", counts[1], np.nan_to_num(recall(counts)))
        return Evaluation(scores, labels, predictions, dict(self._unlabelled), by_class)

    def _score(self, metric: Metric, parts: list[np.ndarray]) -> Score:
        if metric.output in self._broken or not any(map(len, parts)):
            return Score(math.nan)
        rows = np.concatenate(parts)
        return Score.of(metric.gather(rows) if metric.gather else rows, metric.statistic)
