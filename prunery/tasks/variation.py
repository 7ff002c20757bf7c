"""New samples for the teacher to label. They need not keep their label, only stay near the data."""

from collections.abc import Callable
from functools import partial

import torch
from torch.nn import functional as F

from prunery.core.feed import Tensors
from prunery.spec.preprocessing import Preprocessing
from prunery.tasks.constants import HIDDEN_TOKENS, NOISE, SHIFT_SHARE

Variation = Callable[[Tensors], Tensors]


def variation_for(steps: Preprocessing) -> Variation | None:
    names = [spec.name for spec in steps.inputs]
    if "attention_mask" in names:
        return partial(_with_hidden_tokens, names.index("attention_mask"))
    if len(names) > 1 or not steps.inputs[0].dtype.startswith("float"):
        return None
    return {2: _with_noise, 4: _shifted}.get(len(steps.inputs[0].shape))


def _with_noise(inputs: Tensors) -> Tensors:
    """The difference of two rows has the data's own scale and correlations."""
    (rows,) = inputs
    one, other = torch.randint(len(rows), (2, len(rows)))
    return (rows + NOISE * (rows[one] - rows[other]),)


def _shifted(inputs: Tensors) -> Tensors:
    (images,) = inputs
    height, width = images.shape[2:]
    down, across = height // SHIFT_SHARE, width // SHIFT_SHARE
    top, left = (int(torch.randint(2 * most + 1, ())) for most in (down, across))
    padded = F.pad(images, (across, across, down, down), "reflect")
    images = padded[..., top : top + height, left : left + width]
    mirrored = (torch.rand(len(images), 1, 1, 1) < 0.5).to(images.device)
    return (images.flip(3).where(mirrored, images),)


def _with_hidden_tokens(at: int, inputs: Tensors) -> Tensors:
    shown = torch.rand(inputs[at].shape) > HIDDEN_TOKENS
    shown[:, 0] = shown[:, -1] = True  # A classifier reads one of the ends.
    return (*inputs[:at], inputs[at] * shown.to(inputs[at].device), *inputs[at + 1 :])
