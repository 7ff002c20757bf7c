"""Predicts the value that nine in ten samples stay below."""

from prunery.spec.seams import TASK_FACTS, TASKS, TaskFacts
from prunery.tasks.base import Metric
from prunery.tasks.per_output import PerOutput
from prunery.tasks.regression import Values


def pinball(answers, labels):
    errors = labels - answers
    return 0.9 * errors.clip(min=0) - 0.1 * errors.clip(max=0)


class Quantile(Values):
    def label_loss(self, output, labels):
        return pinball(output.reshape(labels.shape), labels).mean()

    def metrics(self, allowance, field):
        return {"pinball": Metric(self.spec.name, lambda *pair: pinball(*pair).mean(1))}


class UpperQuantile(PerOutput):
    def head_for(self, output, class_weights=None):
        return Quantile(output)


TASKS["upper_quantile"] = UpperQuantile
TASK_FACTS["upper_quantile"] = TaskFacts("values", errors=("pinball",))
