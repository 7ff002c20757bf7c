"""Distillation of the last residual sum, which says far more about a sample than its outputs."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from torch import Tensor, nn

from prunery.models.network import tensors_in
from prunery.tasks.constants import FEATURE_WEIGHT
from prunery.tasks.head import drift_loss

Span = tuple[str, str]
"""The first and last module of a residual branch. Its feature is the input plus the output."""


@dataclass(frozen=True)
class Feature:
    own: Span
    taught: Span
    """In the baseline."""
    axis: int
    kept: Tensor
    """The baseline's channels that the candidate still has."""


@contextmanager
def tapped(body: nn.Module, span: Span | None) -> Iterator[list[Tensor]]:
    """Yields a list to which a forward pass adds the feature."""
    shortcuts: list[Tensor] = []
    found: list[Tensor] = []
    with ExitStack() as hooks:
        if span is not None:
            first, last = map(body.get_submodule, span)
            hooks.enter_context(
                first.register_forward_pre_hook(lambda _, x: shortcuts.extend(tensors_in(x)[:1]))
            )
            hooks.enter_context(
                last.register_forward_hook(
                    lambda _, x, y: found.append(shortcuts[-1] + tensors_in(y)[0])
                )
            )
        yield found


def feature_loss(feature: Feature, own: Tensor, taught: Tensor) -> Tensor:
    if len(feature.kept) < taught.shape[feature.axis]:
        taught = taught.index_select(feature.axis, feature.kept.to(taught.device))
    return FEATURE_WEIGHT * drift_loss(own.float(), taught.float())
