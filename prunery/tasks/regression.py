"""Outputs that are numbers."""

import math
from functools import partial

import numpy as np
from torch import Tensor

from prunery.spec.budget import Allowance
from prunery.tasks.base import Metric
from prunery.tasks.class_metrics import side_by_side
from prunery.tasks.head import Head, drift_loss


class Values(Head):
    """Numbers. Errors are divided by the targets' spread, so that their units do not matter."""

    def label_loss(self, output: Tensor, labels: Tensor) -> Tensor:
        errors = (self._shaped_like(output, labels) - labels.float()).reshape(len(labels), -1)
        if self.spec.std and len(self.spec.std) in (1, errors.shape[1]):
            errors = errors / errors.new_tensor(self.spec.std)
        return errors.square().mean()

    def distillation_loss(self, output: Tensor, teacher: Tensor, temperature: float) -> Tensor:
        return self.label_loss(output, teacher) if self.spec.std else drift_loss(output, teacher)

    def constant_answer(self, labels: np.ndarray) -> np.ndarray:
        return labels.mean(axis=0)

    def metrics(self, allowance: Allowance, field: str) -> dict[str, Metric]:
        name = self.spec.name
        return {
            "mae": Metric(name, partial(_mean_error, np.abs)),
            "rmse": Metric(
                name, partial(_mean_error, np.square), lambda rows: math.sqrt(rows.mean())
            ),
            "r2": Metric(name, side_by_side, _r2),
            "spearman": Metric(name, side_by_side, spearman),
        }


def _mean_error(size: np.ufunc, answers: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return size(answers.astype(np.float64) - labels).mean(axis=1)


def _r2(rows: np.ndarray) -> float:
    true, predicted = rows[:, 0], rows[:, 1]
    varies = true.var(axis=0) > 0
    errors = np.square(true - predicted).mean(axis=0)
    return (1 - errors[varies] / true.var(axis=0)[varies]).mean() if varies.any() else math.nan


def spearman(rows: np.ndarray) -> float:
    """From (samples, 2, values). Each value's ranks are correlated, and the results averaged."""
    from scipy.stats import rankdata

    one, other = (rankdata(rows[:, side], axis=0) - (len(rows) + 1) / 2 for side in (0, 1))
    spread = np.sqrt(np.square(one).sum(0) * np.square(other).sum(0))
    return float(((one * other).sum(0) / spread).mean()) if spread.all() else math.nan
