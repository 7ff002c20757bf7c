"""The metrics of classes. Each keeps a small row for every sample, and is recomputed from those.

Answers are logits: (samples, positions, classes) or, for tags, (samples, tags).
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.special import softmax

from prunery.tasks.base import Metric, equal_shares, mean_over_classes
from prunery.tasks.constants import RANKED_POSITIONS

Counts = tuple[np.ndarray, np.ndarray, np.ndarray]
"""For each class: the right answers, the true members, and the predicted members."""


def class_metrics(output: str, chosen: int, k: int) -> dict[str, Metric]:
    def among_top(answers: np.ndarray, labels: np.ndarray) -> np.ndarray:
        top = np.argsort(-answers, axis=2, kind="stable")[..., :k]
        return _share((top == labels[..., None]).any(axis=2), is_a_class(labels, answers.shape[2]))

    def right(answers: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return _share(answers.argmax(axis=2) == labels, is_a_class(labels, answers.shape[2]))

    def right_in_class(answers: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return (answers.argmax(axis=2) == chosen)[labels == chosen].astype(np.float64)

    def decisions(answers: np.ndarray, labels: np.ndarray) -> np.ndarray:
        pairs = np.stack([labels, answers.argmax(axis=2)], axis=1).astype(np.int32)
        known = is_a_class(labels, answers.shape[2])
        if pairs.shape[2] == 1:
            return pairs[known[:, 0]]
        # A sample with many positions keeps only its counts, whatever its size.
        each = (pair[:, kept] for pair, kept in zip(pairs, known, strict=True))
        return np.array([tally(true, guess, answers.shape[2]) for true, guess in each])

    def rankings(answers: np.ndarray, labels: np.ndarray) -> np.ndarray:
        if labels.shape[1] > 1:
            spread = np.linspace(0, labels.shape[1] - 1, RANKED_POSITIONS).astype(int)
            # A short sample has positions left over, which must not count twice.
            is_new = np.diff(spread, prepend=-1) > 0
            answers, labels = (
                answers[:, spread],
                np.where(is_new, labels[:, spread].astype(int), -1),
            )
        members = labels[..., None] == np.arange(answers.shape[2])
        members = np.where(is_a_class(labels, answers.shape[2])[..., None], members, -1)
        return side_by_side(softmax(answers.astype(np.float64), axis=2), members)

    return {
        "accuracy": Metric(output, right),
        "agreement": Metric(output, equal_shares),
        "top_k_accuracy": Metric(output, among_top),
        "recall": Metric(output, right_in_class),
        "roc_auc": Metric(output, rankings, _roc_auc),
        **_from_counts(output, decisions, _class_counts),
    }


def is_scored(ticks: Any) -> Any:
    """Of an array or a tensor. A negative one marks a label that is not known."""
    return ticks >= 0


def multilabel_metrics(output: str, chosen: int) -> dict[str, Metric]:
    def right(answers: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return _share((answers > 0) == (labels > 0.5), is_scored(labels))

    def found(answers: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return (answers[labels[:, chosen] > 0.5, chosen] > 0).astype(np.float64)

    def decisions(answers: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return np.stack([labels > 0.5, (answers > 0) & is_scored(labels)], axis=1)

    def counts(rows: np.ndarray) -> Counts:
        return rows.all(axis=1).sum(axis=0), rows[:, 0].sum(axis=0), rows[:, 1].sum(axis=0)

    return {
        "accuracy": Metric(output, right),
        "agreement": Metric(output, equal_shares),
        "recall": Metric(output, found),
        "roc_auc": Metric(output, side_by_side, _roc_auc),
        **_from_counts(output, decisions, counts),
    }


def _from_counts(
    output: str,
    decisions: Callable[[np.ndarray, np.ndarray], np.ndarray],
    counts: Callable[[np.ndarray], Counts],
) -> dict[str, Metric]:
    def recalls(rows: np.ndarray) -> np.ndarray:
        each = recall(counts(rows))
        return each[np.isfinite(each)] if np.isfinite(each).any() else np.array([math.nan])

    def macro_f1(rows: np.ndarray) -> float:
        return mean_over_classes(f1(counts(rows)), None)

    return {
        "balanced_accuracy": Metric(output, decisions, lambda rows: recalls(rows).mean()),
        "worst_class_recall": Metric(output, decisions, lambda rows: recalls(rows).min()),
        "macro_f1": Metric(output, decisions, macro_f1),
    }


def _class_counts(rows: np.ndarray) -> Counts:
    """From rows that are a true and a predicted class, or each sample's own three counts."""
    if rows.shape[1] == 3:
        return tuple(rows.sum(axis=0))
    return tally(rows[:, 0, 0], rows[:, 1, 0], int(rows.max()) + 1)


def tally(true: np.ndarray, predicted: np.ndarray, classes: int) -> Counts:
    count = partial(np.bincount, minlength=classes)
    return count(true[true == predicted]), count(true), count(predicted)


def recall(counts: Counts | np.ndarray) -> np.ndarray:
    return _ratio(counts[0], counts[1])


def f1(counts: Counts | np.ndarray) -> np.ndarray:
    return _ratio(2 * counts[0], counts[1] + counts[2])


def iou(counts: Counts | np.ndarray) -> np.ndarray:
    return _ratio(counts[0], counts[1] + counts[2] - counts[0])


def _ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """NaN for a class that never appears."""
    return part / np.where(whole > 0, whole, np.nan)


def is_a_class(labels: Any, classes: int) -> Any:
    """A head lets no other label through but those that mark a position to ignore."""
    return (labels >= 0) & (labels < classes)


def _share(right: np.ndarray, known: np.ndarray) -> np.ndarray:
    scored = known.any(axis=1)
    return (right & known)[scored].sum(axis=1) / known[scored].sum(axis=1)


def side_by_side(answers: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return np.stack([labels, answers], axis=1).astype(np.float64)


def _roc_auc(rows: np.ndarray) -> float:
    """The mean over classes, each against the rest, by the Mann-Whitney statistic."""
    from scipy.stats import rankdata

    members, scores = (rows[:, side].reshape(-1, rows.shape[-1]) for side in (0, 1))
    inside = (members > 0.5).sum(axis=0)
    pairs = inside * (is_scored(members).sum(axis=0) - inside)
    # What is not scored goes to the top, where it changes no other rank.
    scores = np.where(is_scored(members), scores, np.inf)
    wins = (rankdata(scores, axis=0) * (members > 0.5)).sum(axis=0) - inside * (inside + 1) / 2
    return (wins[pairs > 0] / pairs[pairs > 0]).mean() if pairs.any() else math.nan
