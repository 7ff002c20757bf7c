"""Finds the compressor that a job or a stored cut names."""

from collections.abc import Iterable
from itertools import groupby

from prunery.compressors.base import Compressor, CutContext
from prunery.core.candidate import Candidate
from prunery.core.feed import Tensors
from prunery.core.workload import Workload
from prunery.costs.base import Cost
from prunery.spec.cuts import Cut
from prunery.spec.seams import COMPRESSORS, COSTS


def compressor_for(work: Workload, baseline: Candidate, cost: Cost) -> Compressor:
    context = CutContext(
        work.settings,
        baseline,
        work.calibration,
        work.accelerator.device,
        work.settings.target.channel_multiple or cost.channel_multiple,
        cost,
        work.accelerator.bf16,
    )
    return COMPRESSORS.load(work.settings.compression.algorithm)(context)


def untimed_compressor(work: Workload) -> Compressor:
    """For what can be known, or refused, before any training."""
    return compressor_for(work, work.original, COSTS.load(work.choices.cost).unmeasured())


def replay(candidate: Candidate, cuts: Iterable[Cut]) -> Candidate:
    """Give `candidate` the structure that `cuts` made. Its network may change in place."""
    for cut in cuts:
        if candidate.cuts and candidate.cuts[-1].algorithm != cut.algorithm:
            candidate = finished(candidate)  # A continued job started from the delivered model.
        candidate = COMPRESSORS.load(cut.algorithm).replay(candidate, cut)
    return candidate


def retrace(candidate: Candidate, cuts: Iterable[Cut], inputs: Tensors) -> Candidate:
    """Where `replay` does not fit the class, each compressor may trace it afresh."""
    for algorithm, own in groupby(cuts, lambda cut: cut.algorithm):
        candidate = COMPRESSORS.load(algorithm).retrace(candidate, list(own), inputs)
    return candidate


def finished(candidate: Candidate) -> Candidate:
    """The candidate without anything that only its compressor's training needs."""
    if not candidate.cuts:
        return candidate
    return COMPRESSORS.load(candidate.cuts[-1].algorithm).finished(candidate)
