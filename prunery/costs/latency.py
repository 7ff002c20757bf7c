"""Time in the target's runtime, from a table of each layer at several widths."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import astuple, replace
from functools import partial
from itertools import product
from typing import Self

import numpy as np
import torch
from scipy.interpolate import RegularGridInterpolator

from prunery.costs.base import Cost, CostContext, Operation, Pricing
from prunery.costs.constants import CHANNEL_MULTIPLE, FEW_SHAPES, FEWER_SHARES, TIMED_SHARES
from prunery.costs.macs import Macs
from prunery.costs.timings import remembered
from prunery.inference.running import cpu_name
from prunery.runtimes.base import LayerShape
from prunery.runtimes.constants import TIMED_VALUES
from prunery.spec.errors import InputError


class _MacsForTime(Macs):
    is_time = True


class Latency(Cost):
    is_time = True

    def __init__(self, context: CostContext) -> None:
        self._context = context
        # A kernel fills a whole register of outputs, however few of them are needed.
        is_wide = torch.backends.cpu.get_cpu_capability() == "AVX512"
        self.channel_multiple = 2 * CHANNEL_MULTIPLE if is_wide else CHANNEL_MULTIPLE

    @classmethod
    def for_job(cls, context: CostContext) -> Self:
        return cls(context)

    @classmethod
    def unmeasured(cls) -> Cost:
        return _MacsForTime()

    def pricing(self, operations: Sequence[Operation]) -> Pricing:
        places: dict[LayerShape, list[int]] = defaultdict(list)
        for at, operation in enumerate(operations):
            if operation.shape is not None:
                places[operation.shape].append(at)
        whole = f"the model {hashlib.sha256(repr(operations).encode()).hexdigest()[:16]}"
        shares = np.array(TIMED_SHARES if len(places) <= FEW_SHAPES else FEWER_SHARES)
        widths = {
            shape: [
                self._widths(full, shape.groups, shares) for full in (shape.inputs, shape.outputs)
            ]
            for shape in places
        }
        points = [point for shape in places for point in _grid(shape, widths[shape])]
        times = self._measured(points, whole)
        tables = [(self._table(shape, widths[shape], times), at) for shape, at in places.items()]

        def in_layers(kept: np.ndarray) -> np.ndarray:
            return sum((table(kept[..., at, :]).sum(-1) for table, at in tables), np.zeros(()))

        # The rest goes on activations, norms and attention: half by the values that pass, and half
        # for each operation that is left, whatever its size.
        rest = max(times[whole] - float(in_layers(np.ones((len(operations), 2)))), 0) / 2
        values = np.array([operation.values for operation in operations])
        return lambda kept: (
            in_layers(kept)
            + rest * (kept[..., 1] @ values / values.sum() + (kept[..., 1] > 0).mean(-1))
        )

    def _measured(self, shapes: list[LayerShape], whole: str) -> dict[str, float]:
        context, target = self._context, self._context.runtime.target

        def time_of(shape: LayerShape) -> float:
            values = shape.inputs * math.prod(shape.positions)
            timed = max(1, min(target.batch_size, TIMED_VALUES // values))
            ms = context.runtime.time_layer(shape, context.precision, timed, context.threads)
            if ms is None:
                raise InputError(
                    f"{target.runtime} cannot time a layer. Set compression.cost to macs.",
                    field="compression.cost",
                )
            return ms * target.batch_size / timed

        setting = (
            cpu_name(),
            target.runtime,
            context.runtime.version,
            context.precision,
            target.batch_size,
            context.threads,
        )
        measures = {str(astuple(shape)): partial(time_of, shape) for shape in shapes}
        remembered(context.timings, str(setting), {**measures, whole: context.baseline_ms})
        return context.timings

    def _rounded_up(self, widths: np.ndarray) -> np.ndarray:
        """To a width that the kernels run: a multiple or, below that, a power of two."""
        widths, multiple = np.maximum(widths.round(3), 1), self.channel_multiple
        return np.where(
            widths < multiple, 2 ** np.ceil(np.log2(widths)), np.ceil(widths / multiple) * multiple
        )

    def _widths(self, full: int, groups: int, shares: np.ndarray) -> np.ndarray:
        """Where a layer is timed. A grouped convolution has few widths, so only at its own."""
        lower = self._rounded_up(full * shares) if groups == 1 else np.empty(0)
        return np.array(sorted({full, *(int(width) for width in lower if width < full)}))

    def _table(
        self, shape: LayerShape, axes: list[np.ndarray], times: dict[str, float]
    ) -> Callable[[np.ndarray], np.ndarray]:
        """From the shares that are kept to milliseconds."""
        full = np.array([shape.inputs, shape.outputs])
        grid = np.reshape(
            [times[str(astuple(each))] for each in _grid(shape, axes)], [*map(len, axes)]
        )
        if shape.groups > 1:
            return lambda kept: grid[0, 0] * kept.prod(-1)
        # Load only ever adds time, so a layer takes no longer than any wider one did.
        grid = np.minimum.accumulate(np.minimum.accumulate(grid[::-1, ::-1], 0), 1)[::-1, ::-1]
        # Below the narrowest that was timed, nothing more is saved.
        between = RegularGridInterpolator(
            [[0, *axis] for axis in axes], np.pad(grid, (1, 0), "edge")
        )
        return lambda kept: (
            (kept.prod(-1) > 0) * between(np.minimum(self._rounded_up(kept * full), full))
        )


def _grid(shape: LayerShape, axes: list[np.ndarray]) -> list[LayerShape]:
    pairs = product(*(axis.tolist() for axis in axes))
    return [replace(shape, inputs=inputs, outputs=outputs) for inputs, outputs in pairs]
