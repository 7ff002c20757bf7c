"""Which cost a job saves."""

from prunery.core.workload import Workload
from prunery.costs.constants import FEWEST_MACS_TO_TIME
from prunery.runtimes.base import Runtime
from prunery.spec.seams import RUNTIMES, SEARCHES
from prunery.spec.settings import STORED_STRUCTURES
from prunery.spec.text import TokenizerSteps


def cost_name(work: Workload) -> str:
    settings = work.settings
    if (named := work.choices.cost) != "auto":
        return named
    if (structures := settings.compression.structures) and set(structures) <= STORED_STRUCTURES:
        return "bytes"
    if settings.target.max_bytes and not settings.target.speedup:
        return "bytes"
    if not SEARCHES.load(settings.search.mode).searches or not settings.compression.is_priced:
        return "macs"
    if RUNTIMES.load(settings.target.runtime).time_layer is Runtime.time_layer:
        return "macs"
    if work.macs(work.original) * settings.target.batch_size < FEWEST_MACS_TO_TIME:
        return "macs"
    return "latency_and_bytes" if isinstance(work.preprocessing.text, TokenizerSteps) else "latency"
