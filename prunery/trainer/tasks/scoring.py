"""Scoring a model on labelled batches."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np
import torch
from torch import Tensor

from prunery.search.score import Score
from prunery.spec.budget import Allowance
from prunery.spec.errors import InputError, suggestion
from prunery.spec.preprocessing import OutputSpec, Preprocessing
from prunery.trainer.feed import OrderedFeed
from prunery.trainer.tasks.base import Evaluation, Predictor
from prunery.trainer.tasks.metrics import Metric, metric_for
from prunery.trainer.tasks.outputs import head_for

DRIFT_VALUES = 1_000_000


def metrics_for(
    allowances: Sequence[Allowance], outputs: Sequence[OutputSpec], labelled: Collection[str]
) -> list[Metric]:
    """One metric for each budget. `labelled` names the outputs that have labels."""
    scorable = {output.name: output for output in outputs if output.name in labelled}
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
        metrics.append(metric_for(allowance, scorable[name], field))
    return metrics


class FeedScorer:
    """Keeps a row for each sample and metric, never the outputs themselves."""

    def __init__(self, feed: OrderedFeed, metrics: Sequence[Metric], batch_size: int) -> None:
        self._feed, self._metrics, self._batch_size = feed, metrics, batch_size

    @torch.no_grad()
    def __call__(self, model: Predictor, preprocessing: Preprocessing) -> Evaluation:
        tally = _Tally(self._metrics, preprocessing.outputs)
        for batch in self._feed.in_order(preprocessing, self._batch_size):
            tally.add(model(*batch.inputs), batch.targets)
        return tally.evaluation()


class _Tally:
    def __init__(self, metrics: Sequence[Metric], outputs: Sequence[OutputSpec]) -> None:
        self._metrics, self._heads = metrics, [head_for(output) for output in outputs]
        self._rows: list[list[np.ndarray]] = [[] for _ in metrics]
        self._decisions: list[np.ndarray] = []
        self._unlabelled: dict[str, np.ndarray] = defaultdict(lambda: np.empty(0, np.float32))
        self._broken: set[str] = set()

    def add(self, outputs: Sequence[Tensor], targets: dict[str, Tensor]) -> None:
        for head, output in zip(self._heads, outputs, strict=True):
            name, output = head.spec.name, output.float().cpu()
            if name in targets:
                labels = targets[name].cpu()
                answers = head.answers(output, labels).numpy()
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

    def evaluation(self) -> Evaluation:
        scores = tuple(
            Score.of(np.concatenate(rows), metric.statistic)
            if metric.output not in self._broken and any(len(part) for part in rows)
            else Score(math.nan)
            for metric, rows in zip(self._metrics, self._rows, strict=True)
        )
        labels, predictions = np.concatenate(self._decisions).T if self._decisions else (None, None)
        return Evaluation(scores, labels, predictions, dict(self._unlabelled))
