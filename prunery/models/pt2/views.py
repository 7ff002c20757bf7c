"""A reshape whose sizes follow its input's, so that it still works once channels are gone."""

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
