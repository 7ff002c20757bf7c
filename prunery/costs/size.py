"""The size of the delivered file, which is nearly all weights."""

from collections.abc import Sequence

import numpy as np

from prunery.costs.base import Cost, Operation, Pricing


class Bytes(Cost):
    def pricing(self, operations: Sequence[Operation]) -> Pricing:
        weights = np.array([operation.weights for operation in operations], float)
        return lambda kept: kept.prod(-1) @ weights
