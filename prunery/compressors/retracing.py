"""Replays cuts on a class that they were not made on, by tracing it afresh.

Cuts made on an upload know nothing of the class's own sizes or its training heads.
"""

from collections.abc import Sequence

from prunery.compressors.channels.surgery import Surgery, operate, plan_surgery, survivors
from prunery.compressors.channels.tracing import trace_channels
from prunery.compressors.filter_pruning import ALGORITHM, STRUCTURES
from prunery.core.candidate import Candidate
from prunery.core.feed import Tensors
from prunery.spec.cuts import Cut


def retrace(candidate: Candidate, cuts: Sequence[Cut], inputs: Tensors) -> None:
    """Changes the candidate's network in place."""
    network, details = candidate.network, [at.details for at in cuts if at.algorithm == ALGORITHM]
    channels = trace_channels(network, inputs, set(), cuts_hidden=True)
    keep = survivors(channels, list(map(Surgery.model_validate, details)))
    operate(network.body, plan_surgery(network.body, channels, keep))
    for structure in STRUCTURES:
        if own := [each[structure.key] for each in details if each.get(structure.key)]:
            structure.retrace(candidate, own, inputs)
