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
from typing import NamedTuple

from prunery.models.pt2.graph import Ref, refs_in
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


class _Merge(NamedTuple):
    """An axis that holds the batch and more, such as (tokens * batch)."""

    length: int
    outer: int
    """The product of its factors before the batch."""


def free_the_batch(rehearsal: Rehearsal, exported: Outcome, fixed: int, batch: int) -> Outcome:
    """The run at `batch` that got furthest. `exported` is the run at the `fixed` size."""

    adapt = _Adapter(exported, fixed)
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


class _Adapter:
    """Rewrites each step for a larger batch, just before it runs."""

    def __init__(self, exported: Outcome, fixed: int) -> None:
        self._shapes, self._fixed = exported.shapes, fixed
        self._assigned = {step.args[-1] for step in exported.steps if step.op in _ASSIGNMENTS}
        self._merges: dict[Ref, _Merge] = {}

    def __call__(self, step: Step, shapes: Shapes) -> Step:
        if merge := next((self._merges[ref] for ref in step.reads if ref in self._merges), None):
            self._merges.update(dict.fromkeys(refs_in(step.outputs), merge))
        if step.op == "arange" and self._shapes[step.outputs] == (self._fixed,):
            return _numbering(step, self._fixed)
        if step.op == "reshape" and step.outputs in self._assigned and self._is_stripping(step):
            return replace(step, target="alias", args=step.args[:1])
        if step.op in RESHAPES:
            return self._reshape(step, shapes[step.args[0]])
        # A split's equal pieces show only at the size that it was made for.
        return relaxed(step, self._shapes if step.op == "split" else shapes)

    def _is_stripping(self, step: Step) -> bool:
        """Assigning to a slice drops the value's leading axes of 1, a batch of one included."""
        before, after = self._shapes[step.args[0]], self._shapes[step.outputs]
        return step.args[1] == list(after) and before == (1,) * (len(before) - len(after)) + after

    def _reshape(self, step: Step, now: Shape) -> Step:
        x, fixed = step.args[0], self._fixed
        before, after = self._shapes[x], self._shapes[step.outputs]
        source = next((axis for axis, size in enumerate(now) if size != before[axis]), None)
        if source is None:
            return step
        sizes, (low, high) = given_sizes(step, len(before)), _extent(before, source)
        merge = self._merges.get(x)
        # The number of values that the axes outside the batch index.
        place = low * (merge.outer if merge and merge.length == before[source] else 1)

        def likelihood(axis: int) -> tuple[bool, ...]:
            start, end = _extent(after, axis)
            return (
                place % start == 0 and end % (place * fixed) == 0,
                sizes[axis] == Span(source, source + 1),
                not isinstance(sizes[axis], Span),
                after[axis] == fixed,
                sizes[axis] == -1,
                (start, end) == (low, high),
                # Samples are merged with tokens or heads, seldom with features.
                axis < len(after) - 1,
                start >= low,
            )

        axis = max(range(len(after)), key=likelihood)
        self._merges[step.outputs] = _Merge(after[axis], place // _extent(after, axis)[0] or 1)
        if isinstance(sizes[axis], int) and sizes[axis] != -1:
            sizes[axis] = PerSample(after[axis] // fixed)
        elif not isinstance(sizes[axis], Span):
            sizes = [after[at] if size == -1 else size for at, size in enumerate(sizes)]
            sizes[axis] = -1
        if step.op == "reshape":
            return replace(step, args=(x, sizes))
        return replace(step, args=(x, step.args[1], [s for s in sizes if not isinstance(s, Span)]))


def _numbering(step: Step, fixed: int) -> Step:
    """A range of one would broadcast, and a bag's offsets fit any batch: neither would fail."""
    at = min(len(step.args) - 1, 1)
    if not isinstance(end := step.args[at], int) or end % fixed or (fixed > 1 and at == 0):
        return step
    return replace(step, args=(*step.args[:at], PerSample(end // fixed), *step.args[at + 1 :]))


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
