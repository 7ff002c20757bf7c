"""New samples for the teacher to label. They need not keep their label, only stay near the data."""

from collections.abc import Callable
from functools import partial

import torch
from torch.nn import functional as F

from prunery.core.feed import Tensors
from prunery.spec.preprocessing import Preprocessing
from prunery.tasks.constants import NOISE, SHIFT_SHARE, SWAPPED_TOKENS

Variation = Callable[[Tensors], Tensors]


def variation_for(steps: Preprocessing) -> Variation | None:
    names = [spec.name for spec in steps.inputs]
    are_tokens = "int" in steps.inputs[0].dtype and {len(at.shape) for at in steps.inputs} == {2}
    if are_tokens and "attention_mask" in names:
        return partial(_with_swapped_tokens, names.index("attention_mask"))
    if len(names) > 1 or not steps.inputs[0].dtype.startswith("float"):
        return None
    return {2: _with_noise, 4: _shifted}.get(len(steps.inputs[0].shape))


def _with_noise(inputs: Tensors) -> Tensors:
    """The difference of two rows has the data's own scale and correlations."""
    (rows,) = inputs
    one, other = torch.randint(len(rows), (2, len(rows)))
    # A column may hold ids, which the model looks up.
    return ((rows + NOISE * (rows[one] - rows[other])).clamp(*rows.aminmax(dim=0)),)


def _shifted(inputs: Tensors) -> Tensors:
    (images,) = inputs
    height, width = images.shape[2:]
    down, across = height // SHIFT_SHARE, width // SHIFT_SHARE
    top, left = (int(torch.randint(2 * most + 1, ())) for most in (down, across))
    padded = F.pad(images, (across, across, down, down), "reflect")
    images = padded[..., top : top + height, left : left + width]
    mirrored = (torch.rand(len(images), 1, 1, 1) < 0.5).to(images.device)
    return (images.flip(3).where(mirrored, images),)


def _with_swapped_tokens(mask_at: int, inputs: Tensors) -> Tensors:
    """With those of another text, which leaves a teacher as unsure as new texts do."""
    ids, shown = inputs[0], inputs[mask_at].bool()
    inner = F.pad(shown[:, :-2] & shown[:, 2:], (1, 1))[:, : ids.shape[1]]  # The ends are marks.
    swapped = inner & inner.roll(1, 0) & (torch.rand(ids.shape) < SWAPPED_TOKENS).to(ids.device)
    return (ids.roll(1, 0).where(swapped, ids), *inputs[1:])
