"""How long training takes."""

import time
from itertools import islice

from prunery.core.candidate import Candidate
from prunery.core.workload import Workload
from prunery.tasks.objective import objective_for
from prunery.trainer.constants import PACE_BATCHES, PACE_SECONDS


def epoch_seconds(work: Workload, candidate: Candidate) -> float | None:
    """From the fastest of a few passes forward and back, on a copy."""
    objective, size = objective_for(work), work.choices.batch_size
    if objective is None:
        return None
    network = candidate.copy().network.train()
    batches = work.calibration.shuffled(candidate.preprocessing, lambda: size, 0)
    per_sample: list[float] = []
    began = last = time.perf_counter()
    for batch in islice(batches, PACE_BATCHES):
        with work.accelerator.mixed_precision():
            objective(network, batch.to(work.accelerator.device)).backward()
        now = time.perf_counter()
        per_sample.append((now - last) / len(batch))
        last = now
        if now - began > PACE_SECONDS:
            break
    return min(per_sample) * (work.splits["train"].samples or 0)
