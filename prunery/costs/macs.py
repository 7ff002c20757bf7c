"""Multiply-adds: the same on every machine, and a fair guide to time only for large layers."""

from collections.abc import Sequence

import numpy as np

from prunery.costs.base import Cost, Operation, Pricing


class Macs(Cost):
    def pricing(self, operations: Sequence[Operation]) -> Pricing:
        macs = np.array([operation.macs for operation in operations], float)
        return lambda kept: kept.prod(-1) @ macs
