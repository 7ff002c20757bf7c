"""Time and size together, as a vocabulary takes much of a file and none of its time."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from prunery.costs.base import Cost, CostContext, Operation, Pricing
from prunery.costs.constants import WEIGHT_OF_BYTES
from prunery.costs.latency import Latency
from prunery.costs.size import Bytes


class LatencyAndBytes(Cost):
    is_time = True

    def __init__(self, time: Cost) -> None:
        self._time, self.channel_multiple = time, time.channel_multiple

    @classmethod
    def for_job(cls, context: CostContext) -> Self:
        return cls(Latency(context))

    @classmethod
    def unmeasured(cls) -> Cost:
        return cls(Latency.unmeasured())

    def pricing(self, operations: Sequence[Operation]) -> Pricing:
        time, size = self._time.pricing(operations), Bytes().pricing(operations)
        whole = np.ones((len(operations), 2))
        exchange = WEIGHT_OF_BYTES * time(whole) / size(whole)
        return lambda kept: time(kept) + exchange * size(kept)
