"""Times exported models side by side."""

from collections.abc import Sequence
from statistics import median
from time import perf_counter

from torch import Tensor

from prunery.trainer.export.runtime import Exported, as_arrays

ROUNDS = 10
LEAST_ROUNDS = 3


def measure_latency(
    models: Sequence[tuple[Exported, tuple[Tensor, ...]]], threads: int, seconds: float
) -> list[float]:
    """The median milliseconds that each model takes for its batch, in about `seconds` in all.

    The models take turns, so that a change in the machine's load falls on all of them alike.
    """
    requests = []
    for exported, batch in models:
        request = exported.load(threads).request
        # The first call picks kernels for this shape. The inputs stay bound for the rest.
        request.infer(as_arrays(batch))
        requests.append(request)

    timings: list[list[float]] = [[] for _ in models]
    turn, deadline = seconds / ROUNDS / max(1, len(models)), perf_counter() + seconds
    for finished in range(ROUNDS):
        if finished >= LEAST_ROUNDS and perf_counter() > deadline:
            break
        for request, times in zip(requests, timings, strict=True):
            start = now = perf_counter()
            while now <= start + turn:
                before = now
                request.infer(share_outputs=True)
                now = perf_counter()
                times.append(now - before)
    return [1000 * median(times) for times in timings]
