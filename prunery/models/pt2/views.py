"""Reshapes whose sizes follow their input's, so that they still work once channels are gone."""

import math
from dataclasses import dataclass
from typing import Any

from torch import Tensor


@dataclass(frozen=True)
class Span:
    """What is left of the input's axes `start` to `stop` once the output axes `beside` have
    taken their share."""

    start: int
    stop: int
    beside: tuple[int, ...] = ()


def following_view(x: Tensor, sizes: list[Any]) -> Tensor:
    def size_of(span: Span) -> int:
        whole = math.prod(x.shape[span.start : span.stop])
        return whole // math.prod(sizes[axis] for axis in span.beside)

    return x.reshape([size_of(size) if isinstance(size, Span) else size for size in sizes])


def masked_scores(mask: Tensor, queries: Tensor, keys: Tensor) -> Tensor:
    """`baddbmm` over merged samples and heads, for a mask of (batch, 1, ...) that heads share."""
    scores = queries.bmm(keys)
    return (scores.reshape(mask.shape[0], -1, *scores.shape[1:]) + mask).flatten(0, 1)
