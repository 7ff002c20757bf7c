"""Which cost a job saves."""

from collections.abc import Sequence

import numpy as np

from prunery.core.workload import Workload
from prunery.costs.base import Cost, CostContext, Operation, Pricing
from prunery.costs.constants import FEWEST_MACS_TO_TIME, WEIGHT_OF_BYTES
from prunery.costs.size import Bytes
from prunery.spec.seams import COSTS, SEARCHES
from prunery.spec.text import TokenizerSteps


def cost_name(work: Workload) -> str:
    settings = work.settings
    if (named := work.choices.cost) != "auto":
        return named
    if settings.compression.structures == ["vocabulary"]:
        return "bytes"
    if settings.target.max_bytes and not settings.target.speedup:
        return "bytes"
    if not SEARCHES.load(settings.search.mode).searches or not settings.compression.is_priced:
        return "macs"
    is_slow = work.macs(work.original) * settings.target.batch_size >= FEWEST_MACS_TO_TIME
    return "latency" if is_slow else "macs"


def cost_for(work: Workload, context: CostContext) -> Cost:
    cost = COSTS.load(name := work.choices.cost).for_job(context)
    has_vocabulary = isinstance(work.preprocessing.text, TokenizerSteps)
    if name == "latency" and work.settings.compression.cost == "auto" and has_vocabulary:
        return _AndBytes(cost)
    return cost


class _AndBytes(Cost):
    is_time = True

    def __init__(self, main: Cost) -> None:
        self._main, self.channel_multiple = main, main.channel_multiple

    def pricing(self, operations: Sequence[Operation]) -> Pricing:
        main, size = self._main.pricing(operations), Bytes().pricing(operations)
        whole = np.ones((len(operations), 2))
        exchange = WEIGHT_OF_BYTES * main(whole) / size(whole)
        return lambda kept: main(kept) + exchange * size(kept)
