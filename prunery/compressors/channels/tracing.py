"""Find which channels go together, by running the model and following them from call to call.

Torch-Pruning's dependency graph reads the autograd graph, where reshapes and splits have lost
their meaning. Labels that travel with the data also cover chunks, shuffles, heads, depthwise
multipliers and frozen parameters.
"""

import logging
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
from torch import Tensor
from torch.utils import _pytree as pytree

from prunery.compressors.channels import rules
from prunery.compressors.channels.calls import Call, LayerCall, Watcher, named_tensors
from prunery.compressors.channels.channel_map import ChannelMap, Slot, TracedOperation
from prunery.compressors.channels.flow import Flow
from prunery.compressors.channels.masking import trial_cut, unsafe_groups
from prunery.core.feed import Tensors
from prunery.core.mac_counter import MacCounter, counting
from prunery.costs.base import Operation
from prunery.models.absent import Removed
from prunery.models.network import Network, tensors_in
from prunery.models.refusals import MODEL_FAULTS
from prunery.runtimes.base import LayerShape

logger = logging.getLogger(__name__)

_CASTS = {"bool", "int", "float"}
_READS_VALUES = {*_CASTS, "item", "index", "tolist", "numpy", "nonzero", "unique"}
_READS_SHAPE_ONLY = {"new_zeros", "new_ones", "new_full", "new_empty", "new_tensor"}


def trace_channels(
    network: Network, inputs: Tensors, ignored: set[str], cuts_hidden: bool
) -> ChannelMap:
    """The map of `network`, whose every group has passed a trial cut.

    The modules named in `ignored` keep their widths.
    """
    maps = []
    for literal in (False, True):
        channels, slices = _traced(deepcopy(network), inputs, ignored, literal, cuts_hidden)
        unsafe = unsafe_groups(network, channels, trial_cut(channels), inputs)
        maps.append(channels.leaving_whole(unsafe))
        if not slices:
            break
    return max(maps, key=lambda each: sum(len(g.units) * g.channels_per_unit for g in each.groups))


def with_fewer_layers(channels: ChannelMap, network: Network, inputs: Tensors) -> ChannelMap:
    """The map of a network that has lost whole layers, with its units numbered as they were."""
    fresh, _ = _traced(deepcopy(network), inputs, set(), channels.literal, True)
    tensors, modules = named_tensors(network.body), dict(network.body.named_modules())
    slots = {slot: units for slot, units in channels.slots.items() if slot.tensor in tensors}
    numbers = np.zeros(fresh.count, int)
    for slot in slots.keys() & fresh.slots.keys():
        numbers[fresh.slots[slot]] = slots[slot]
    return replace(
        channels,
        slots=slots,
        sizes=[
            (size, units)
            for size, units in channels.sizes
            if not isinstance(modules.get(size.attribute.rpartition(".")[0]), Removed | None)
        ],
        layers=[
            replace(each, inputs=numbers[each.inputs], outputs=numbers[each.outputs])
            for each in fresh.layers
        ],
        statistics=[entry and (entry[0], numbers[entry[1]]) for entry in fresh.statistics],
    )


def _traced(
    network: Network,
    inputs: tuple[Tensor, ...],
    ignored: set[str],
    literal: bool,
    cuts_hidden: bool,
) -> tuple[ChannelMap, bool]:
    """Also whether the model slices its channels, so that `literal` matters."""
    with counting() as counter:
        tracer = _Tracer(network, counter, len(inputs[0]), literal)
        tracer.run(network.eval(), inputs)
        ledger, trains = tracer.flow.ledger, True
        evaluated = list(ledger.layers), list(ledger.statistics), list(ledger.operations)
        try:
            # Auxiliary heads read channels too, and run only in training.
            tracer.run(network.train(), inputs)
        except MODEL_FAULTS:
            logger.debug("The model does not run in training mode on inputs alone.", exc_info=True)
            trains = False
    tracer.pin_ignored(ignored)
    if tracer.branches:
        tracer.pin_for_layers_not_run()
    ledger.layers, ledger.statistics, ledger.operations = evaluated
    return replace(
        ledger.channel_map(trains=trains, cuts_hidden=cuts_hidden), literal=literal
    ), tracer.flow.slices


def _reads_values(call: Call, results: tuple[Tensor, ...]) -> bool:
    """`float(x)` does, and `x.float()`, which goes by the same name, does not."""
    return call.name in _READS_VALUES and not (call.name in _CASTS and results)


class _Tracer(Watcher):
    def __init__(self, network: Network, counter: MacCounter, samples: int, literal: bool) -> None:
        super().__init__(network.body)
        self.flow = Flow(self.tensors, literal)
        self.flow.watch(network.body)
        self.used: set[str] = set()
        self.branches = False
        self._input_slots: set[Slot] = set()
        self._counted: set[str] = set()
        self._counter, self._samples = counter, samples

    def run(self, network: Network, inputs: tuple[Tensor, ...]) -> None:
        inputs = tuple(tensor.clone() for tensor in inputs)
        for tensor in inputs:
            self.flow.mark_as_data(tensor)
        with self:
            outputs = network(*inputs)
        for output in outputs:
            if channels := self.flow.channels(output):
                self.flow.ledger.pin(channels.labels, "Its channels are the model's outputs.")

    def on_layer(self, layer: LayerCall) -> Any:
        result, macs = self._run(layer.call)
        self.used.update(layer.sources)
        if layer.kind == "recurrent":
            self._note_recurrent(layer, tensors_in(result), macs)
            return result
        traced = rules.through_layer(self.flow, layer, result)
        self.flow.ledger.layers.append(traced)
        if traced.mixes:
            self._input_slots.add(Slot(layer.name, layer.input_dim))
        axes = (traced.inputs, traced.outputs) if traced.mixes else (traced.outputs,)
        operation = Operation(
            macs,
            result.numel() / self._samples,
            self._once(layer.name, layer.weight.numel()),
            self._shape(layer, result),
        )
        self.flow.ledger.operations.append(TracedOperation(operation, axes, layer.name))
        return result

    def _once(self, weight: str, size: int) -> int:
        """A file holds a shared weight once."""
        is_new = weight not in self._counted
        self._counted.add(weight)
        return size * is_new

    def _shape(self, layer: LayerCall, result: Tensor) -> LayerShape:
        """A transposed convolution takes about as long as one over its input with no stride."""
        widths, data = (layer.data.shape[layer.axis], result.shape[layer.axis]), layer.data
        if layer.kind == "linear":
            return LayerShape(*widths, (max(1, data.shape[:-1].numel() // self._samples),))
        kernel = tuple(layer.weight.shape[2:])
        stride = layer.call.arg(3, "stride", 1) if layer.kind == "convolution" else 1
        strides = tuple(np.broadcast_to(stride, len(kernel)).tolist())
        return LayerShape(
            *widths, tuple(data.shape[layer.axis + 1 :]), kernel, strides, int(layer.groups)
        )

    def _note_recurrent(self, layer: LayerCall, results: tuple[Tensor, ...], macs: float) -> None:
        traced, hidden = rules.through_recurrent(self.flow, layer, results)
        ledger = self.flow.ledger
        ledger.layers.append(traced)
        self._input_slots.add(Slot(layer.name, 1))
        sizes = {
            name: self.tensors[name].numel()
            for name in layer.sources
            if self.tensors[name].ndim == 2
        }
        for name, size in sizes.items():
            operation = Operation(
                macs * size / sum(sizes.values()),
                results[0].numel() / self._samples,
                self._once(name, size),
            )
            ledger.operations.append(
                TracedOperation(operation, (ledger.slots[Slot(name, 1)], hidden), name)
            )

    def on_call(self, call: Call) -> Any:
        result, macs = self._run(call)
        flow, name = self.flow, call.name
        operands, results = tensors_in((call.args, call.kwargs)), tensors_in(result)
        if name in ("zeros", "new_zeros"):
            flow.made_with[result] = next(reversed(pytree.tree_leaves(call.args)), None)
        if name in rules.STATISTICS:
            flow.ledger.statistics.append(None)
        if _reads_values(call, results) and flow.origins(operands[0]) is None:
            self.branches = True
        if name == "embedding" and (table := self.names.get(id(call.arg(1, "weight")))):
            flow.ledger.layers.append(traced := rules.embedding(flow, call, table, result))
            size = self._once(table, self.tensors[table].numel())
            lookup = Operation(0, result.numel() / self._samples, size)
            flow.ledger.operations.append(TracedOperation(lookup, (traced.outputs,), table))
        elif any(map(flow.channels, operands)):
            self._follow(call, results)
        if macs:
            carried = flow.channels(results[0])
            axes = (carried.labels,) if carried else ()
            operation = Operation(macs, results[0].numel() / self._samples)
            latest = flow.ledger.layers[-1].weight if flow.ledger.layers else ""
            flow.ledger.operations.append(TracedOperation(operation, axes, latest))
        return result

    def _follow(self, call: Call, results: tuple[Tensor, ...]) -> None:
        if _reads_values(call, results):
            return self.flow.refuse(call)
        if not (results or call.name == "setitem") or call.name in _READS_SHAPE_ONLY:
            return None
        if call.name in ("type_as", "to"):
            call = Call(call.function, call.args[:1], {})
            if self.flow.channels(call.args[0]) is None:
                return None
        try:
            rules.RULES.get(call.name, rules.channelwise)(self.flow, call, results)
        except (IndexError, ValueError, TypeError):
            # A rule covers the usual forms of a call. Any other form must not end the job.
            logger.debug("Cannot follow channels through %s.", call.name, exc_info=True)
            self.flow.refuse(call)

    def _run(self, call: Call) -> tuple[Any, float]:
        before = self._counter.total
        result = call.run()
        operands = tensors_in((call.args, call.kwargs))
        if results := tensors_in(result):
            self.used.update(self.names[id(t)] for t in operands if id(t) in self.names)
            if call.name in ("type_as", "to", "expand_as", "view_as", "reshape_as"):
                operands = operands[:1]
            self.flow.inherit(results, () if call.name in _READS_SHAPE_ONLY else operands)
        return result, (self._counter.total - before) / self._samples

    def pin_ignored(self, ignored: set[str]) -> None:
        for slot, labels in self.flow.ledger.slots.items():
            owner = slot.tensor.rpartition(".")[0]
            if owner in ignored and slot not in self._input_slots:
                self.flow.ledger.pin(labels, f"'{owner}' is in compression.ignored_scopes.")

    def pin_for_layers_not_run(self) -> None:
        """Other data may take another branch, whose layers would meet channels of their width."""
        for name, tensor in self.tensors.items():
            if name not in self.used and tensor.ndim > 1:
                reason = f"The model branches on its data, and '{name}' may meet these channels."
                for labels in self.flow.ledger.slots.values():
                    if len(labels) in tensor.shape[:2]:
                        self.flow.ledger.pin(labels, reason)
