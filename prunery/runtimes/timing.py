"""Times exported models side by side."""

from collections.abc import Sequence
from statistics import median
from time import perf_counter

from prunery.core.feed import Tensors
from prunery.runtimes.base import ExportedModel
from prunery.runtimes.constants import LEAST_ROUNDS, ROUNDS


def measure_latency(
    models: Sequence[tuple[ExportedModel, Tensors]], threads: int, seconds: float
) -> list[float]:
    """The median milliseconds that each model takes for its batch, in about `seconds` in all.

    The models take turns, so that a change in the machine's load falls on all of them alike.
    """
    calls = [model.runtime.repeater(model.path, batch, threads) for model, batch in models]
    for call in calls:
        call()  # The first picks kernels for this shape.
    timings: list[list[float]] = [[] for _ in models]
    turn, deadline = seconds / ROUNDS / max(1, len(models)), perf_counter() + seconds
    for finished in range(ROUNDS):
        if finished >= LEAST_ROUNDS and perf_counter() > deadline:
            break
        for call, times in zip(calls, timings, strict=True):
            start = now = perf_counter()
            while now <= start + turn:
                before = now
                call()
                now = perf_counter()
                times.append(now - before)
    return [1000 * median(times) for times in timings]
