"""The values that a model computes, as a microcontroller's memory would count them."""

from prunery.costs.base import Cost
from prunery.spec.seams import COSTS


class Activations(Cost):
    def pricing(self, operations):
        return lambda kept: kept[..., 1] @ [operation.values for operation in operations]


COSTS["activations"] = Activations
