"""Works out what a module's outputs hold, where the user has not said."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Literal

from torch import Tensor, nn
from torch.nn import functional as F

from prunery.jobs.from_module.arguments import Arguments
from prunery.spec.budget import CUSTOM_METRIC
from prunery.spec.errors import InputError
from prunery.spec.model import kinds_by_name
from prunery.spec.preprocessing import IGNORED, ONE_OF_CLASSES, OutputKind, OutputSpec, class_count
from prunery.spec.seams import TASK_FACTS
from prunery.spec.settings import Settings

CLASS_LOSSES = (nn.CrossEntropyLoss, nn.NLLLoss, F.cross_entropy, F.nll_loss)
CLEAR_LEAD = 8
"""In standard errors: many, as the positions of one sample are far from independent."""
Answered = tuple[dict[str, Tensor], dict[str, Tensor]]
"""One batch's outputs and those of its labels that are known, by output name."""


def describe_outputs(
    samples: Callable[[], Iterable[Answered]], given: Arguments, settings: Settings
) -> list[OutputSpec]:
    """Most outputs are settled by the first batch. `samples` starts again at each call."""
    answers, labels = next(iter(samples()))
    names, kinds = list(answers), given.outputs
    if kinds is None:
        scored = list(labels) or names[:1]
        kinds = {name: _kind(answers[name], labels.get(name), given, settings) for name in scored}
    by_name, outputs = kinds_by_name(kinds, names, "outputs"), []
    for name, answer in answers.items():
        kind, axis = by_name.get(name, "values"), None
        if kind in ONE_OF_CLASSES and answer.ndim > 2:
            pairs = ((batch[name], known[name]) for batch, known in samples())
            # With no labels to go by, the loss is torch's, which has the classes first.
            axis = _class_axis(name, pairs) if name in labels else 1
        outputs.append(output_spec(name, kind, answer, axis))
    return outputs


def output_spec(
    name: str, kind: OutputKind, answer: Tensor, class_axis: Literal[1, -1] | None
) -> OutputSpec:
    """Of a classifier's or a regressor's output."""
    if kind not in ONE_OF_CLASSES:
        return OutputSpec(name=name, kind=kind, width=answer.shape[1:].numel())
    width = 1 if answer.ndim == 1 else answer.shape[class_axis or 1]
    classes = [str(number) for number in range(class_count(width))]
    return OutputSpec(name=name, kind=kind, classes=classes, width=width, class_axis=class_axis)


def may_hold_classes(name: str, names: list[str], given: Arguments, settings: Settings) -> bool:
    """False if the user's `outputs`, task or metric says otherwise."""
    if given.outputs is None:
        return not _gives_numbers(settings)
    return kinds_by_name(given.outputs, names, "outputs").get(name) in ONE_OF_CLASSES


def are_one_hot(answer: Tensor, batches: Iterable[Tensor]) -> bool:
    """Whether every label is a row that picks one of the answer's classes, smoothed or not."""
    if answer.ndim != 2 or answer.shape[1] < 2:
        return False
    return all(
        rows.shape[1:] == answer.shape[1:]
        and rows.amax(1).min() > 0.5
        and (rows.abs().sum(1) - 1).abs().max() < 0.01
        for rows in map(Tensor.float, batches)
    )


def _gives_numbers(settings: Settings) -> bool:
    return TASK_FACTS[settings.task_name].outputs == "values"


def _kind(
    answer: Tensor, labels: Tensor | None, given: Arguments, settings: Settings
) -> OutputKind:
    if labels is None:
        loss = given.loss_fn
        return "logits" if loss in CLASS_LOSSES or type(loss) in CLASS_LOSSES else "values"
    if not (facts := TASK_FACTS[settings.task_name]).is_told_by_metric:
        return facts.outputs
    are_binary = bool(((labels == 0) | (labels == 1) | (labels == IGNORED)).all())
    one_each = answer.numel() == labels.numel()
    if labels.is_floating_point():
        may_be_numbers = one_each or settings.budget.metric == CUSTOM_METRIC
    else:
        # A mask's integers may hold a value to ignore, but a sample's own is a count or a rating.
        may_be_numbers = one_each and answer.ndim < 3
    if _gives_numbers(settings) or (may_be_numbers and not are_binary):
        return "values"
    if not one_each:
        return "logits"
    if answer.ndim == 2 and answer.shape[1] > 1:
        return "multilabel"
    # One score for two classes: logits would stray outside 0..1 somewhere in a batch.
    return "probabilities" if answer.min() >= 0 and answer.max() <= 1 else "logits"


def _class_axis(name: str, batches: Iterable[tuple[Tensor, Tensor]]) -> Literal[1, -1]:
    """By the labels' shape. If it fits either axis, by which of them gives the labels."""
    only_first = only_last = 0
    for answer, labels in batches:
        first, last = (
            _without_ones(answer.select(axis, 0).shape[1:]) == _without_ones(labels.shape[1:])
            for axis in (1, -1)
        )
        if not (first and last) or answer.shape[1] == 1:
            return -1 if last and not first else 1
        first_is_right, last_is_right = (
            answer.argmax(axis).cpu().flatten() == labels.cpu().flatten() for axis in (1, -1)
        )
        only_first += int((first_is_right & ~last_is_right).sum())
        only_last += int((last_is_right & ~first_is_right).sum())
        if abs(only_first - only_last) > CLEAR_LEAD * math.sqrt(only_first + only_last):
            return 1 if only_first > only_last else -1
    raise InputError(
        f"The output '{name}' has as many positions as classes, and the labels do not show which "
        "axis holds the classes. Give it another number of positions, or pass loss_fn and "
        "validate_fn.",
        code="ambiguous_class_axis",
        field="outputs",
    )


def _without_ones(shape: Sequence[int]) -> list[int]:
    return [size for size in shape if size != 1]
