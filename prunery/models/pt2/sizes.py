"""Rewrite the sizes that export bakes in, so that a model still runs once channels are gone."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from prunery.models.pt2.graph import Ref
from prunery.models.pt2.lifted import PerSample, Step
from prunery.models.pt2.rehearsal import Shape, Shapes
from prunery.models.pt2.views import Span

RESHAPES = ("reshape", "unflatten")


def relaxed(step: Step, shapes: Shapes) -> Step:
    """The step with no sizes that its input implies. `shapes` are those of a batch above 1."""
    if step.op not in ("expand", "split", "squeeze"):
        return step
    x, *rest = step.args
    shape = shapes[x]
    if step.op == "squeeze" and not rest:
        return replace(step, args=(x, [axis for axis, size in enumerate(shape) if size == 1]))
    if step.op == "expand":
        own = [1] * (len(rest[0]) - len(shape)) + list(shape)
        sizes = [size if had == 1 else -1 for size, had in zip(rest[0], own, strict=True)]
        return replace(step, args=(x, sizes))
    if step.op == "split":
        pieces, length = len(step.outputs), shape[step.kwargs.get("dim", 0)]
        equal = length // pieces
        if length % pieces == 0 and rest[0] in (equal, [equal] * pieces):
            return replace(step, target="chunk", args=(x, pieces))
    return step


def given_sizes(step: Step, rank: int) -> list[Any]:
    """A reshape's argument for each output axis. `rank` is the input's."""
    if step.op == "reshape":
        return list(step.args[1])
    axis = step.args[1] % rank
    before, after = range(axis), range(axis + 1, rank)
    return [*(Span(a, a + 1) for a in before), *step.args[2], *(Span(a, a + 1) for a in after)]


class Unbaking:
    """Rewrites a model's reshapes, given its shapes at two batch sizes and as declared."""

    def __init__(
        self, steps: Sequence[Step], probes: Sequence[Shapes], declared: dict[Ref, list[int | None]]
    ) -> None:
        self._steps, self._probes, self._declared = steps, probes, declared
        self._measured = {step.outputs for step in steps if step.op == "sym_size"} | {PerSample(1)}

    def steps(self) -> list[Step]:
        return [self._following(step) if step.op in RESHAPES else step for step in self._steps]

    def _following(self, step: Step) -> Step:
        x = step.args[0]
        before = [probe[x] for probe in self._probes]
        after = [probe[step.outputs] for probe in self._probes]
        if 0 in before[0] or not isinstance(step.args[-1], list):
            return step
        declared = self._declared.get(step.outputs, [])
        sizes = given_sizes(step, len(before[0]))
        for axis, size in enumerate(after[0]):
            if declared[axis : axis + 1] != [None] and size == after[1][axis]:
                sizes[axis] = size
        splits = []
        for start, stop, axes in _groups(before, after):
            free = self._free_axis(step, sizes, axes, range(start, stop), len(before[0]))
            if free is not None:
                sizes[free] = Span(start, stop, tuple(axis for axis in axes if axis != free))
                splits += [free] * (len(axes) > 1)
        if splits and -1 not in sizes:
            # Pruning reads -1 as the axis along which a split's channels may be cut.
            sizes[splits[-1]] = -1
        return replace(step, target="following_view", args=(x, sizes), kwargs={})

    def _free_axis(
        self, step: Step, sizes: list[Any], axes: list[int], sources: range, rank: int
    ) -> int | None:
        """Which of the output `axes` shrinks when the input axes that they come from do."""
        if inferred := [axis for axis in axes if sizes[axis] == -1]:
            return inferred[0]
        axes = [axis for axis in axes if len(axes) == 1 or sizes[axis] not in self._measured]
        if len(axes) <= 1 or len(axes) < len(sources):
            return axes[-1] if axes else None
        if sources.stop < rank:
            # Groups of channels, as in a shuffle; or channels with pixels folded into them.
            return axes[-1] if len(axes) == 2 else axes[0]
        if len(axes) > 2 or step.op == "unflatten":
            # Queries, keys and values, side by side.
            for count in (3, 2):
                if fused := [axis for axis in axes[:-1] if sizes[axis] == count]:
                    return next(axis for axis in axes if axis != fused[0])
        # Heads, each of a fixed width; or channels, each a map of a fixed size.
        return axes[0]


def _groups(before: list[Shape], after: list[Shape]) -> Iterator[tuple[int, int, list[int]]]:
    """The shortest runs of input axes that hold the same values as a run of output axes."""
    ends = {
        tuple(math.prod(shape[: axis + 1]) for shape in before): axis + 1
        for axis in reversed(range(len(before[0])))
    }
    start, axes = 0, []
    for axis in range(len(after[0])):
        if all(shape[axis] == 1 for shape in after):
            continue
        axes.append(axis)
        if stop := ends.get(tuple(math.prod(shape[: axis + 1]) for shape in after)):
            while all(shape[start] == 1 for shape in before):
                start += 1
            yield start, stop, axes
            start, axes = stop, []
