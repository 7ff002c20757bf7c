"""How long training takes."""

import math
import time
from itertools import islice

import torch

from prunery.core.batch_norm import batch_norms
from prunery.core.candidate import Candidate
from prunery.core.feed import Feed
from prunery.core.workload import Workload
from prunery.trainer.checkpoint.journal import Journal
from prunery.trainer.constants import (
    LEAST_MACS_OF_A_SAMPLE,
    PACE_BATCHES,
    PACE_SECONDS,
    SCORING_AND_TEACHING,
)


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
        for norm in batch_norms(network):
            norm.train(len(batch) > 1)
        with work.accelerator.mixed_precision():
            outputs = network(*batch.to(work.accelerator.device).inputs)
        torch.autograd.backward([each.float().sum() for each in outputs if each.requires_grad])
        now = time.perf_counter()
        per_sample.append((now - last) / len(batch))
        last = now
        if now - began > PACE_SECONDS:
            break
    return min(per_sample) * (len(work.train) if work.train else 0)


def epochs_in_time(work: Workload, journal: Journal) -> float:
    """How many more the time limit allows, at the pace of the latest."""
    if journal.time_limit is None:
        return math.inf
    if recent := [each for each in journal.rows.epochs if each.step is not None][-3:]:
        seconds = sum(each.seconds for each in recent) / sum(each.fraction for each in recent)
    else:
        model = (
            journal.restore(journal.frontier[-1].model, work) if journal.frontier else work.original
        )
        seconds = SCORING_AND_TEACHING * (epoch_seconds(work, model) or 0)
    return journal.seconds_left / seconds if seconds else math.inf


def epoch_macs(feed: Feed, macs: int) -> int:
    """An epoch's work, for a model of so many MACs a sample."""
    return len(feed) * max(macs, LEAST_MACS_OF_A_SAMPLE)
