"""Class scores in one form, however a model gives them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from prunery.spec.preprocessing import OutputSpec

TINY = 1e-12


def logits_by_position(spec: OutputSpec, output: Any, xp: Any = np) -> Any:
    """Class scores as logits of (samples, positions, classes). `xp` may be torch, for a loss."""
    if output.ndim == 1:
        output = output[:, None]
    # Sizes tell the axis where none is stated: for a single position, and in files of 0.1.
    classes = len(spec.classes or ())
    axis = spec.class_axis or (
        1 if output.shape[1] == classes or output.shape[-1] != classes else -1
    )
    if output.ndim > 2 and axis == 1:
        output = xp.moveaxis(output, 1, -1)
    return as_logits(spec, output.reshape(len(output), -1, output.shape[-1]), -1, xp)


def as_logits(spec: OutputSpec, scores: Any, axis: int, xp: Any) -> Any:
    """One for each class along `axis`, where two classes may have shared a score."""
    are_chances = spec.kind == "probabilities"
    if scores.shape[axis] == 1:
        other = 1 - scores if are_chances else xp.zeros_like(scores)
        scores = xp.concatenate([other, scores], axis)
    return xp.log(scores.clip(min=TINY)) if are_chances else scores
