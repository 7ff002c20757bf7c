"""The task of a job: a dataset with labels, scored by built-in metrics."""

import math

import numpy as np
import torch
from torch import Tensor

from prunery.data.dataset import Dataset, Split
from prunery.data.splitting import halve
from prunery.models.network import Model
from prunery.spec.errors import InputError
from prunery.spec.preprocessing import OutputSpec
from prunery.spec.settings import Settings
from prunery.trainer.accelerator import Accelerator
from prunery.trainer.feed import Feed, SplitFeed
from prunery.trainer.tasks.base import Objective, Scorer, Task, Teaching
from prunery.trainer.tasks.metrics import Metric
from prunery.trainer.tasks.objective import DistillingObjective, loss_of_heads
from prunery.trainer.tasks.outputs import OneAgainstTheRest, head_for
from prunery.trainer.tasks.scoring import FeedScorer, metrics_for
from prunery.trainer.tasks.teacher import Teacher

MOST_CHANCE_VALUES = 20_000_000


def labelled_task(
    dataset: Dataset, model: Model, train: Feed, settings: Settings, accelerator: Accelerator
) -> Task:
    outputs, labels = dataset.preprocessing.outputs, dataset.train.labels
    metrics = metrics_for(settings.budget.allowances, outputs, labels)
    weights = _balancing_weights(dataset) if settings.training.class_weights else {}
    heads = [
        OneAgainstTheRest(output, weights.get(output.name), model.margin_loss)
        if model.margin_loss
        else head_for(output, weights.get(output.name))
        for output in outputs
    ]

    def objective(teaching: Teaching | None) -> Objective:
        teacher = None if teaching is None else Teacher(teaching, train, accelerator)
        distillation = settings.training.distillation
        return DistillingObjective(loss_of_heads(heads), heads, set(labels), distillation, teacher)

    def scorer(split: Split) -> Scorer:
        return FeedScorer(SplitFeed(split), metrics, accelerator.scoring_batch_size)

    steering, aside = steering_and_certification(dataset.validation, settings)
    validation = scorer(dataset.validation)
    main = next(output for output in outputs if output.name == metrics[0].output)
    return Task(
        objective,
        higher_is_better=tuple(metric.higher_is_better for metric in metrics),
        validation=validation,
        steering=validation if aside is None else scorer(steering),
        certification=None if aside is None else scorer(aside),
        test=None if dataset.test is None else scorer(dataset.test),
        chance=chance_score(metrics[0], main, steering.labels[main.name]),
    )


def steering_and_certification(validation: Split, settings: Settings) -> tuple[Split, Split | None]:
    if settings.budget.confidence is None:
        return validation, None
    return halve(validation, settings.training.seed)


def _balancing_weights(dataset: Dataset) -> dict[str, Tensor]:
    weights = {}
    for output in dataset.preprocessing.outputs:
        labels = dataset.train.labels.get(output.name)
        if labels is None or output.kind == "values":
            continue
        if output.kind == "multilabel":
            positives = labels.sum(axis=0)
            balance = (len(labels) - positives).clip(min=1) / positives.clip(min=1)
        else:
            counts = np.bincount(labels.ravel(), minlength=len(output.classes or ()))
            balance = labels.size / (np.count_nonzero(counts) * counts.clip(min=1))
        weights[output.name] = torch.tensor(balance, dtype=torch.float32)
    if not weights:
        raise InputError(
            "training.class_weights needs classes, but this model predicts values. Remove it.",
            field="training.class_weights",
        )
    return weights


def chance_score(metric: Metric, output: OutputSpec, labels: np.ndarray) -> float | None:
    """The score of always answering with the labels' mean or their frequencies."""
    labels = labels.reshape(len(labels), -1)
    if output.kind == "values":
        constant = labels.mean(axis=0)
    elif output.kind == "multilabel":
        constant = labels.mean(axis=0) - 0.5
    else:
        classes = len(output.classes or ())
        counts = np.bincount(
            labels[(labels >= 0) & (labels < classes)].astype(int), minlength=classes
        )
        constant = np.broadcast_to(counts / counts.sum(), (labels.shape[1], len(counts)))
    labels = labels[:: math.ceil(constant.size * len(labels) / MOST_CHANCE_VALUES)]
    rows = metric.rows(np.broadcast_to(constant, (len(labels), *constant.shape)), labels)
    if metric.statistic is not None:
        return float(metric.statistic(rows))
    # One class's recall is 0 or 1 for a constant answer, which says nothing about a model.
    return float(rows.mean()) if len(rows) == len(labels) else None
