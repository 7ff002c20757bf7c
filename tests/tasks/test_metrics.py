import math

import numpy as np
import pytest
import torch
from scipy.special import softmax
from sklearn import metrics as sk
from torch.nn import functional as F

from prunery.core.feed import Batch
from prunery.spec.budget import Allowance
from prunery.spec.errors import InputError
from prunery.spec.preprocessing import OutputSpec, Preprocessing
from prunery.tasks.classification import Logits
from prunery.tasks.per_output import PerOutput
from prunery.tasks.scoring import FeedScorer, metrics_for

RNG = np.random.default_rng(0)
CLASSES = ["a", "b", "c", "d"]
LABELS = RNG.choice(4, 300, p=[0.6, 0.2, 0.15, 0.05])
LOGITS = (RNG.normal(size=(300, 4)) + 1.5 * np.eye(4)[LABELS]).astype(np.float32)
GUESSES = LOGITS.argmax(1)
TARGETS = RNG.normal(size=(300, 2)).astype(np.float32)
VALUES = TARGETS + RNG.normal(size=(300, 2)).astype(np.float32)


class Answers:
    """Feeds the outputs themselves, in uneven batches."""

    def __init__(self, outputs, labels):
        self.outputs, self.labels = torch.as_tensor(outputs), torch.as_tensor(labels)

    def in_order(self, preprocessing, size):
        for outputs, labels in zip(self.outputs.split(70), self.labels.split(70), strict=True):
            yield Batch((outputs,), {"y": labels})


def score(outputs, labels, kind="logits", classes=CLASSES, **allowance):
    spec = OutputSpec(name="y", kind=kind, classes=classes)
    metrics = metrics_for(task := PerOutput([spec]), [Allowance.model_validate(allowance)], ["y"])
    scorer = FeedScorer(Answers(outputs, labels), task, metrics, 0)
    return scorer(lambda x: (x,), Preprocessing(inputs=[], outputs=[spec])).values[0]


@pytest.mark.parametrize("kind", ["logits", "probabilities"])
@pytest.mark.parametrize(
    ("allowance", "expected"),
    [
        ({"metric": "accuracy"}, sk.accuracy_score(LABELS, GUESSES)),
        ({"metric": "top_k_accuracy", "k": 2}, sk.top_k_accuracy_score(LABELS, LOGITS, k=2)),
        ({"metric": "balanced_accuracy"}, sk.balanced_accuracy_score(LABELS, GUESSES)),
        ({"metric": "macro_f1"}, sk.f1_score(LABELS, GUESSES, average="macro")),
        ({"metric": "roc_auc"}, sk.roc_auc_score(LABELS, softmax(LOGITS, 1), multi_class="ovr")),
        ({"metric": "recall", "class": "d"}, sk.recall_score(LABELS, GUESSES, average=None)[3]),
        ({"metric": "worst_class_recall"}, sk.recall_score(LABELS, GUESSES, average=None).min()),
    ],
)
def test_class_metrics_match_scikit_learn(kind, allowance, expected):
    outputs = LOGITS if kind == "logits" else softmax(LOGITS, 1)
    assert score(outputs, LABELS, kind, **allowance) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("metric", "theirs"),
    [
        ("mae", sk.mean_absolute_error),
        ("r2", sk.r2_score),
        ("rmse", lambda true, guess: math.sqrt(sk.mean_squared_error(true, guess))),
    ],
)
def test_regression_metrics_match_scikit_learn(metric, theirs):
    ours = score(VALUES, TARGETS, "values", None, metric=metric)
    assert ours == pytest.approx(theirs(TARGETS, VALUES), abs=1e-6)


def test_multilabel_metrics_match_scikit_learn():
    labels = (TARGETS > 0).astype(np.float32)
    f1, auc = (score(VALUES, labels, "multilabel", None, metric=m) for m in ("macro_f1", "roc_auc"))
    assert f1 == pytest.approx(sk.f1_score(labels, VALUES > 0, average="macro"))
    assert auc == pytest.approx(sk.roc_auc_score(labels, VALUES))


@pytest.mark.parametrize("shape", [(-1,), (-1, 1)])
def test_two_classes_may_share_one_score(shape):
    labels, logit = (TARGETS[:, 0] > 0).astype(np.int64), VALUES[:, 0]
    ours = score(logit.reshape(shape), labels, classes=["no", "yes"])
    assert ours == sk.accuracy_score(labels, logit > 0)


def test_a_class_for_each_pixel():
    logits, labels = RNG.normal(size=(9, 4, 5, 6)), RNG.integers(4, size=(9, 5, 6))
    assert score(logits, labels) == pytest.approx((logits.argmax(1) == labels).mean())
    head = Logits(OutputSpec(name="y", kind="logits", classes=CLASSES))
    pair = torch.tensor(logits), torch.tensor(labels)
    assert head.label_loss(*pair).item() == pytest.approx(F.cross_entropy(*pair).item())


def test_nan_outputs_have_no_score():
    assert math.isnan(score(np.full_like(LOGITS, np.nan), np.zeros(300, np.int64)))


def test_distillation_is_the_softened_divergence():
    head = Logits(OutputSpec(name="y", kind="logits", classes=CLASSES))
    student, teacher = softmax(LOGITS[:9] / 3, 1), softmax(LOGITS[9:18] / 3, 1)
    expected = 9 * (teacher * np.log(teacher / student)).sum(1).mean()
    loss = head.distillation_loss(torch.tensor(LOGITS[:9]), torch.tensor(LOGITS[9:18]), 3.0)
    assert loss.item() == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("allowance", "message"),
    [
        ({"metric": "mae"}, "cannot score 'y', whose kind is logits"),
        ({"metric": "recall", "class": "e"}, "'e' is not a class"),
        ({"output": "z"}, "no output 'z'"),
    ],
)
def test_a_budget_that_does_not_fit_is_named(allowance, message):
    with pytest.raises(InputError, match=message):
        score(LOGITS, LABELS, **allowance)
