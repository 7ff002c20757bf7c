"""How long training takes."""

import time
from itertools import islice

import torch

from prunery.core.candidate import Candidate
from prunery.core.workload import Workload
from prunery.trainer.constants import PACE_BATCHES, PACE_SECONDS


def epoch_seconds(work: Workload, candidate: Candidate) -> float | None:
    """From the fastest of a few passes forward and back, on a copy."""
    if work.user.train_epoch:
        return None
    size = work.choices.batch_size
    network = candidate.copy().network.train()
    batches = work.calibration.shuffled(candidate.preprocessing, lambda: size, 0)
    per_sample: list[float] = []
    began = last = time.perf_counter()
    for batch in islice(batches, PACE_BATCHES):
        with work.accelerator.mixed_precision():
            outputs = network(*batch.to(work.accelerator.device).inputs)
        torch.autograd.backward([each.float().sum() for each in outputs if each.requires_grad])
        now = time.perf_counter()
        per_sample.append((now - last) / len(batch))
        last = now
        if now - began > PACE_SECONDS:
            break
    return min(per_sample) * (len(work.train) if work.train else 0)
