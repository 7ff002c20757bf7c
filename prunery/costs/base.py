"""What a model would cost at some widths, before it is cut."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from prunery.core.candidate import Candidate
from prunery.core.workload import Workload
from prunery.spec.seams import COSTS

Pricing = Callable[[np.ndarray], np.ndarray]
"""From the share that each operation keeps of its inputs and of its outputs, to the total.

It takes (..., operations, 2), so that many choices are priced at once.
"""


@dataclass(frozen=True)
class Operation:
    """A convolution or a product of the uncut model, for one sample."""

    macs: float
    values: float
    """The size of its result."""
    weights: int = 0


class Cost(ABC):
    @classmethod
    def for_job(cls, work: Workload, baseline: Candidate) -> Self:
        return cls()

    @abstractmethod
    def pricing(self, operations: Sequence[Operation]) -> Pricing: ...


def cost_for(work: Workload, baseline: Candidate) -> Cost:
    named = work.settings.compression.cost
    return COSTS.load("macs" if named == "auto" else named).for_job(work, baseline)
