"""Draw as many calibration samples as a model's cost allows."""

from collections import defaultdict

import torch
from torch import Tensor

from prunery.models.network import Network
from prunery.trainer.candidate import Candidate
from prunery.trainer.feed import Feed

Inputs = tuple[Tensor, ...]

PROBE_SAMPLES = 2


def draw(feed: Feed, candidate: Candidate, samples: int, device: torch.device) -> Inputs:
    """One batch of at most `samples` samples. Of a loader's batches, those that stack."""
    alike: dict[tuple[torch.Size, ...], list[Inputs]] = defaultdict(list)
    for batch in feed.sample(candidate.preprocessing, samples, samples):
        alike[tuple(tensor.shape[1:] for tensor in batch.inputs)].append(batch.inputs)
    batches = max(alike.values(), key=lambda same: sum(inputs[0].numel() for inputs in same))
    return tuple(torch.cat(parts)[:samples].to(device) for parts in zip(*batches, strict=True))


def first_batch(feed: Feed, candidate: Candidate, device: torch.device) -> Inputs:
    batch = next(iter(feed.sample(candidate.preprocessing, PROBE_SAMPLES, PROBE_SAMPLES)))
    return batch.to(device).inputs


def takes_any_batch(network: Network, inputs: Inputs) -> bool:
    """Whether batches can be sliced and stacked. A graph's edge list, for one, cannot."""
    if len(inputs[0]) <= PROBE_SAMPLES:
        return True
    if any(tensor.shape[:1] != inputs[0].shape[:1] for tensor in inputs):
        return False
    try:
        network(*(tensor[:PROBE_SAMPLES].clone() for tensor in inputs))
    except Exception:
        return False
    return True
