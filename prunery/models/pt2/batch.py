"""Give a dynamic batch to a program that was exported for one batch size.

The archive no longer says which of its numbers meant the batch. A reshape is settled by where
the batch lies in its input. A tensor that is made from nothing is resized only when a later step
fails without that. The caller checks the result against the program as it was exported.
"""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, product

from prunery.models.pt2.graph import refs_in
from prunery.models.pt2.lifted import PerSample, Step
from prunery.models.pt2.rehearsal import Outcome, Rehearsal, Shape, Shapes
from prunery.models.pt2.sizes import RESHAPES, given_sizes, relaxed
from prunery.models.pt2.views import Span

MAX_ATTEMPTS = 200
SUSPECTS = 3
_ASSIGNMENTS = ("copy_", "copy", "index_put_", "index_put")
_SIZE_ARGUMENT = {
    **dict.fromkeys(("zeros", "ones", "full", "arange"), 0),
    **dict.fromkeys(("new_zeros", "new_ones", "new_full", "expand", "repeat", "tile"), 1),
    "affine_grid_generator": 1,
}


def free_the_batch(rehearsal: Rehearsal, exported: Outcome, fixed: int, batch: int) -> Outcome:
    """The run at `batch` that got furthest. `exported` is the run at the `fixed` size."""

    assigned = {step.args[-1] for step in exported.steps if step.op in _ASSIGNMENTS}

    def adapt(step: Step, shapes: Shapes) -> Step:
        if step.op == "arange" and exported.shapes[step.outputs] == (fixed,):
            return _numbering(step, fixed)
        if step.op == "reshape" and step.outputs in assigned and _is_stripping(step, exported):
            return replace(step, target="alias", args=step.args[:1])
        if step.op in RESHAPES:
            return _reshape(step, exported.shapes, shapes, fixed)
        # A split's equal pieces show only at the size that it was made for.
        return relaxed(step, exported.shapes if step.op == "split" else shapes)

    steps, attempts = list(exported.steps), 0
    best = rehearsal.run(steps, batch, adapt)
    while best.failure:
        for trial in islice(_repairs(steps, len(best.steps), fixed), MAX_ATTEMPTS - attempts):
            attempts += 1
            outcome = rehearsal.run(trial, batch, adapt)
            if len(outcome.steps) > len(best.steps):
                steps, best = trial, outcome
                break
        else:
            break
    return best


def _numbering(step: Step, fixed: int) -> Step:
    """A range of one would broadcast, and a bag's offsets fit any batch: neither would fail."""
    at = min(len(step.args) - 1, 1)
    if not isinstance(end := step.args[at], int) or end % fixed or (fixed > 1 and at == 0):
        return step
    return replace(step, args=(*step.args[:at], PerSample(end // fixed), *step.args[at + 1 :]))


def _is_stripping(step: Step, exported: Outcome) -> bool:
    """Assigning to a slice first drops the value's leading axes of 1, a batch of one included."""
    before, after = exported.shapes[step.args[0]], exported.shapes[step.outputs]
    return step.args[1] == list(after) and before == (1,) * (len(before) - len(after)) + after


def _reshape(step: Step, exported: Shapes, now: Shapes, fixed: int) -> Step:
    x = step.args[0]
    before, after = exported[x], exported[step.outputs]
    grown = [axis for axis, size in enumerate(now[x]) if size != before[axis]]
    if not grown:
        return step
    sizes = given_sizes(step, len(before))
    low, high = _extent(before, grown[0])

    def likelihood(axis: int) -> tuple[bool, ...]:
        start, end = _extent(after, axis)
        return (
            start <= high and end >= low and after[axis] % fixed == 0,
            sizes[axis] == Span(grown[0], grown[0] + 1),
            not isinstance(sizes[axis], Span),
            after[axis] == fixed and start == low,
            after[axis] == fixed,
            sizes[axis] == -1,
            (start, end) == (low, high),
            # Samples are merged with tokens or heads, seldom with features.
            axis < len(after) - 1,
            start >= low,
        )

    axis = max(range(len(after)), key=likelihood)
    if isinstance(sizes[axis], int) and sizes[axis] != -1:
        sizes[axis] = PerSample(after[axis] // fixed)
    elif not isinstance(sizes[axis], Span):
        sizes = [after[at] if size == -1 else size for at, size in enumerate(sizes)]
        sizes[axis] = -1
    if step.op == "reshape":
        return replace(step, args=(x, sizes))
    return replace(step, args=(x, step.args[1], [s for s in sizes if not isinstance(s, Span)]))


def _extent(shape: Shape, axis: int) -> tuple[int, int]:
    return math.prod(shape[:axis]), math.prod(shape[: axis + 1])


def _repairs(steps: Sequence[Step], failed: int, fixed: int) -> Iterator[list[Step]]:
    """The steps with the batch put into the nearest sizes that led to the failed one."""
    suspects = list(
        islice((at for at in _ancestry(steps, failed) if _resized(steps[at], fixed)), SUSPECTS)
    )
    options = [[steps[at], *_resized(steps[at], fixed)] for at in reversed(suspects)]
    for choice in islice(product(*options), 1, None):
        changed = dict(zip(reversed(suspects), choice, strict=True))
        yield [changed.get(at, step) for at, step in enumerate(steps)]


def _ancestry(steps: Sequence[Step], last: int) -> Iterator[int]:
    makers = {ref: at for at, step in enumerate(steps[:last]) for ref in refs_in(step.outputs)}
    queue, seen = deque([last]), {last}
    while queue:
        yield (at := queue.popleft())
        for maker in (makers[ref] for ref in steps[at].reads if ref in makers):
            if maker not in seen:
                seen.add(maker)
                queue.append(maker)


def _resized(step: Step, fixed: int) -> list[Step]:
    """Each way of reading one of the step's sizes as the batch."""
    if step.op not in _SIZE_ARGUMENT:
        return []
    at = _SIZE_ARGUMENT[step.op]
    sizes, batch = step.args[at], PerSample(1)
    if not isinstance(sizes, list):
        readings = [batch] if sizes == fixed else []
    else:
        places = [] if batch in sizes else [n for n, size in enumerate(sizes) if size == fixed]
        readings = [[*sizes[:n], batch, *sizes[n + 1 :]] for n in places]  # type: ignore[misc]
    return [replace(step, args=(*step.args[:at], new, *step.args[at + 1 :])) for new in readings]
