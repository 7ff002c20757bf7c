"""Works out what a module's outputs hold, where the user has not said."""

from collections.abc import Iterable

from torch import Tensor, nn
from torch.nn import functional as F

from prunery.spec.budget import CUSTOM_METRIC, REGRESSION_METRICS, Budget
from prunery.spec.errors import InputError
from prunery.spec.preprocessing import OutputKind, OutputSpec
from prunery.trainer.in_process.arguments import Arguments

CLASS_LOSSES = (nn.CrossEntropyLoss, nn.NLLLoss, F.cross_entropy, F.nll_loss)


def describe_outputs(
    answers: dict[str, Tensor], labels: dict[str, Tensor], given: Arguments, budget: Budget
) -> list[OutputSpec]:
    """`answers` are for one batch, and `labels` are that batch's, where they are known."""
    names, kinds = list(answers), given.outputs
    if kinds is None:
        scored = list(labels) or names[:1]
        kinds = {name: _kind(answers[name], labels.get(name), given, budget) for name in scored}
    by_name = _kinds_by_name(kinds, names)
    return [
        _described(name, by_name.get(name, "values"), answer, labels.get(name))
        for name, answer in answers.items()
    ]


def may_hold_classes(name: str, names: list[str], given: Arguments, budget: Budget) -> bool:
    """False if the user's `outputs` or metric says otherwise."""
    if given.outputs is None:
        return budget.metric not in REGRESSION_METRICS
    return _kinds_by_name(given.outputs, names).get(name) in ("logits", "probabilities")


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


def _kinds_by_name(
    kinds: OutputKind | list[OutputKind] | dict[str, OutputKind], names: list[str]
) -> dict[str, OutputKind]:
    listed = [kinds] if isinstance(kinds, str) else kinds
    by_name = listed if isinstance(listed, dict) else dict(zip(names, listed, strict=False))
    if len(by_name) < len(listed) or by_name.keys() - set(names):
        raise InputError(f"The module's outputs are: {', '.join(names)}.", field="outputs")
    return by_name


def _kind(answer: Tensor, labels: Tensor | None, given: Arguments, budget: Budget) -> OutputKind:
    if labels is None:
        loss = given.loss_fn
        return "logits" if loss in CLASS_LOSSES or type(loss) in CLASS_LOSSES else "values"
    are_binary = bool(((labels == 0) | (labels == 1)).all())
    one_each = answer.numel() == labels.numel()
    if labels.is_floating_point():
        may_be_numbers = one_each or budget.metric == CUSTOM_METRIC
    else:
        # A mask's integers may hold a value to ignore, but a sample's own is a count or a rating.
        may_be_numbers = one_each and answer.ndim < 3
    if budget.metric in REGRESSION_METRICS or (may_be_numbers and not are_binary):
        return "values"
    if not one_each:
        return "logits"
    if answer.ndim == 2 and answer.shape[1] > 1:
        return "multilabel"
    # One score for two classes: logits would stray outside 0..1 somewhere in a batch.
    return "probabilities" if answer.min() >= 0 and answer.max() <= 1 else "logits"


def _described(name: str, kind: OutputKind, answer: Tensor, labels: Tensor | None) -> OutputSpec:
    if kind not in ("logits", "probabilities"):
        return OutputSpec(name=name, kind=kind, width=answer.shape[1:].numel())
    last = answer.ndim < 3 or (labels is not None and answer.shape[:-1] == labels.shape)
    width = 1 if answer.ndim == 1 else answer.shape[-1 if last else 1]
    classes = [str(number) for number in range(max(width, 2))]
    return OutputSpec(name=name, kind=kind, classes=classes, width=width)
