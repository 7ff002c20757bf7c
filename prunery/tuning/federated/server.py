"""The server's side of a round (McMahan et al., arXiv:1602.05629)."""

from collections.abc import Iterable

import torch

from prunery.core.isolation import torch_threads
from prunery.tuning.base import Exchange
from prunery.tuning.federated.cohort import Call, Cohort
from prunery.tuning.federated.weights import SharedWeights


def run_round(shared: SharedWeights, cohort: Cohort, calls: Iterable[Call]) -> Exchange:
    """Replace the weights with the mean of the clients', weighted by their sample counts."""
    # Sums then round alike here and in a worker, and no idle thread spins on a worker's core.
    with torch_threads(1):
        weights = shared.read()
        # Averaging the changes leaves exactly as it was whatever no client changed.
        change = torch.zeros_like(weights)
        averaged, left_out, samples, loss = [], {}, 0, 0.0
        for number, update in cohort.fit(weights, calls):
            if isinstance(update, str):
                left_out[number] = update
                continue
            averaged.append(number)
            samples += update.samples
            loss += update.loss * update.samples
            change.lerp_(update.weights - weights, update.samples / samples)
        shared.write(weights + change)
    return Exchange(
        clients=sorted(averaged),
        left_out=left_out,
        bytes_sent=shared.bytes * (2 * len(averaged) + len(left_out)),
        loss=loss / samples if averaged else None,
    )
