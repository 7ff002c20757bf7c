"""What a model would cost at some widths, before it is cut."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from prunery.costs.constants import CHANNEL_MULTIPLE
from prunery.runtimes.base import LayerShape, Runtime
from prunery.spec.seams import Precision

Pricing = Callable[[np.ndarray], np.ndarray]
"""From the share that each operation keeps of its inputs and of its outputs, to the total.

It takes (..., operations, 2), so that many choices are priced at once.
"""


@dataclass(frozen=True)
class Operation:
    """A convolution, a product or a lookup of the uncut model, for one sample."""

    macs: float
    values: float
    """The size of its result."""
    weights: int = 0
    """Those that no earlier operation has used."""
    shape: LayerShape | None = None
    """For a convolution or a linear layer."""


@dataclass(frozen=True)
class CostContext:
    """What a cost may measure with."""

    runtime: Runtime
    precision: Precision
    """The lowest that the job may deliver."""
    threads: int
    baseline_ms: Callable[[], float]
    timings: dict[str, float]
    """Those that the job has taken. They are checkpointed, so that it resumes with the same."""


class Cost(ABC):
    is_time: ClassVar[bool] = False
    """Then it falls in steps, and a layer that is gone saves more than one that is narrow."""
    channel_multiple: int = CHANNEL_MULTIPLE

    @classmethod
    def for_job(cls, context: CostContext) -> Self:
        return cls()

    @classmethod
    def unmeasured(cls) -> "Cost":
        """What stands in for it in a check, which has no time to measure."""
        return cls()

    @abstractmethod
    def pricing(self, operations: Sequence[Operation]) -> Pricing: ...
