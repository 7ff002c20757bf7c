"""Draw as many calibration samples as a model's cost allows. The clock plays no part."""

from collections import defaultdict
from collections.abc import Iterable

import torch

from prunery.compressors.channels.channel_map import TracedOperation
from prunery.compressors.constants import (
    BACKWARD_VALUES,
    FEWEST_SAMPLES,
    GRADIENT_SHARE,
    JUDGING_BATCH,
    LEAST_ROWS_PER_UNKNOWN,
    MOST_MACS,
    MOST_SAMPLES,
    MOST_VALUES,
    PROBE_SAMPLES,
    ROWS_PER_UNKNOWN,
    THOROUGH_TIMES,
    USUAL_MACS,
    USUAL_VALUES,
)
from prunery.core.feed import Batch, Feed, Tensors
from prunery.models.network import Network
from prunery.models.refusals import MODEL_FAULTS
from prunery.spec.preprocessing import Preprocessing


class Sampler:
    def __init__(
        self,
        feed: Feed,
        preprocessing: Preprocessing,
        network: Network,
        device: torch.device,
        thorough: bool,
    ) -> None:
        self._feed, self._device, self._thorough = feed, device, thorough
        self.least_rows = ROWS_PER_UNKNOWN if thorough else LEAST_ROWS_PER_UNKNOWN
        """For each unknown of a layer's fit."""
        first = next(feed.sample(preprocessing, PROBE_SAMPLES, PROBE_SAMPLES)).to(device).inputs
        resized = _resized(network, first)
        self._stacks = resized is not None
        self.probe = resized or first
        """The least that is a real batch, for tracing and checking."""

    def draw(
        self, preprocessing: Preprocessing, macs: float, operations: list[TracedOperation]
    ) -> Tensors:
        """One batch for a model that spends `macs` on a sample like the probe's."""
        if not self._stacks:
            return self.probe
        values = max(each.operation.values for each in operations)
        usual = max(min(USUAL_MACS / macs, USUAL_VALUES / values, MOST_SAMPLES), FEWEST_SAMPLES)
        most = min(MOST_MACS / macs, MOST_VALUES / values)
        if self._thorough:
            wanted = self.least_rows * max(map(_unknowns_per_position, operations))
            usual, most = max(usual, min(wanted, MOST_SAMPLES)), THOROUGH_TIMES * most
        samples = max(int(min(usual, most)), PROBE_SAMPLES)
        # Where lengths vary, more batches give a choice of one with little padding.
        spare = 8 if preprocessing.sizes_vary else 1
        alike = _by_shape(self._feed.sample(preprocessing, spare * samples, samples))
        shapes = sorted(alike, key=lambda shape: shape[0].numel())
        shapes = shapes[:-1] if len(shapes) > 2 else shapes
        chosen = max(shapes, key=lambda shape: sum(each[0].numel() for each in alike[shape]))
        samples = max(samples * self.probe[0][0].numel() // chosen[0].numel(), PROBE_SAMPLES)
        stacked = (torch.cat(parts)[:samples] for parts in zip(*alike[chosen], strict=True))
        return tuple(tensor.to(self._device) for tensor in stacked)

    def for_each_piece(self, inputs: Tensors) -> Tensors:
        """The part of the sample that is run once for each block."""
        is_large = self._stacks and len(inputs[0]) >= 4 * GRADIENT_SHARE
        return tuple(tensor[::GRADIENT_SHARE] for tensor in inputs) if is_large else inputs

    def others(self, preprocessing: Preprocessing, inputs: Tensors) -> list[Tensors]:
        """Half as many again, in batches. A refit flatters the samples that it was made on."""
        if not self._stacks:
            return [self.probe]
        # Where lengths vary, those inputs were a small part of many. Otherwise they came first.
        used = 0 if preprocessing.sizes_vary else len(inputs[0])
        wanted, batches = len(inputs[0]) // 2 + 1, list[Tensors]()
        sample = self._feed.sample(preprocessing, used + wanted, JUDGING_BATCH)
        for alike in _by_shape(sample).values():
            stacked = [torch.cat(parts)[-wanted:] for parts in zip(*alike, strict=True)]
            parts = -(-len(stacked[0]) // JUDGING_BATCH)
            batches += zip(
                *(at.to(self._device).tensor_split(parts) for at in stacked), strict=True
            )
        return batches

    def for_gradients(self, inputs: Tensors, operations: list[TracedOperation]) -> list[Tensors]:
        """A part of the sample, in batches that a backward pass can hold."""
        if not self._stacks:
            return [inputs]
        inputs = self.for_each_piece(inputs)
        size = max(
            int(BACKWARD_VALUES / sum(each.operation.values for each in operations)), PROBE_SAMPLES
        )
        parts = -(-len(inputs[0]) // size)
        return list(zip(*(tensor.tensor_split(parts) for tensor in inputs), strict=True))


def _unknowns_per_position(traced: TracedOperation) -> float:
    """Each position of a sample gives one row to the layer's fit."""
    operation = traced.operation
    if not (operation.macs and operation.values and traced.axes):
        return 0
    return operation.macs / operation.values * len(traced.axes[-1]) / operation.values


def _by_shape(batches: Iterable[Batch]) -> dict[tuple[torch.Size, ...], list[Tensors]]:
    alike = defaultdict(list)
    for batch in batches:
        alike[tuple(tensor.shape[1:] for tensor in batch.inputs)].append(batch.inputs)
    return alike


def _resized(network: Network, inputs: Tensors) -> Tensors | None:
    """The probe's number of samples. None if batches cannot be restacked, as a graph's cannot."""
    if any(tensor.shape[:1] != inputs[0].shape[:1] for tensor in inputs):
        return None
    rows = torch.arange(PROBE_SAMPLES + 1) % len(inputs[0])
    try:
        network(*(tensor[rows] for tensor in inputs))
    except MODEL_FAULTS:
        return None
    return tuple(tensor[rows[:PROBE_SAMPLES]] for tensor in inputs)
