"""Works out what a module's outputs hold, where the user has not said."""

from dataclasses import is_dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils import _pytree as pytree

from prunery.spec.budget import CUSTOM_METRIC, REGRESSION_METRICS, Budget
from prunery.spec.errors import InputError
from prunery.spec.preprocessing import OutputKind, OutputSpec
from prunery.trainer.in_process.arguments import Arguments

CLASS_LOSSES = (nn.CrossEntropyLoss, nn.NLLLoss, F.cross_entropy, F.nll_loss)


def register_dataclasses(answer: Any) -> None:
    """So that the tensors inside them are found, as those in tuples and dicts are."""
    while kinds := {type(leaf) for leaf in pytree.tree_leaves(answer) if is_dataclass(leaf)}:
        for kind in kinds:
            name = f"{kind.__module__}.{kind.__qualname__}"
            torch.export.register_dataclass(kind, serialized_type_name=name)


def describe_outputs(
    answers: dict[str, Tensor], labels: dict[str, Tensor], given: Arguments, budget: Budget
) -> list[OutputSpec]:
    """`answers` are for one batch, and `labels` are that batch's, where they are known."""
    names, kinds = list(answers), given.outputs
    if kinds is None:
        scored = list(labels) or names[:1]
        kinds = {name: _kind(answers[name], labels.get(name), given, budget) for name in scored}
    listed = [kinds] if isinstance(kinds, str) else kinds
    by_name = listed if isinstance(listed, dict) else dict(zip(names, listed, strict=False))
    if len(by_name) < len(listed) or by_name.keys() - answers.keys():
        raise InputError(f"The module's outputs are: {', '.join(names)}.", field="outputs")
    return [
        _described(name, by_name.get(name, "values"), answer, labels.get(name))
        for name, answer in answers.items()
    ]


def _kind(answer: Tensor, labels: Tensor | None, given: Arguments, budget: Budget) -> OutputKind:
    if labels is None:
        loss = given.loss_fn
        return "logits" if loss in CLASS_LOSSES or type(loss) in CLASS_LOSSES else "values"
    are_binary = bool(((labels == 0) | (labels == 1)).all())
    are_numbers = budget.metric == CUSTOM_METRIC and labels.is_floating_point() and not are_binary
    if budget.metric in REGRESSION_METRICS or are_numbers:
        return "values"
    if answer.numel() != labels.numel():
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
