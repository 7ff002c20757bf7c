"""Times operators by OpenVINO's own counters, which leave out the cost of the call."""

import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from time import perf_counter

import numpy as np
import openvino as ov
import openvino.opset13 as ops

from prunery.inference.running import core
from prunery.runtimes.base import LayerShape, Profile
from prunery.runtimes.constants import CONVOLUTIONS, FEWEST_CALLS, LEAST_ROUNDS, ROUND_SECONDS
from prunery.spec.seams import Precision

KERNELS = {*CONVOLUTIONS, "FullyConnected", "MatMul"}
MODULE = re.compile(r"__module\.body\.([^/]+)/")
BETWEEN_LAYERS = "Between layers"

NodeTimes = dict[tuple[str, str], float]
"""Mean milliseconds, by name and kind."""


def time_by_operator(
    model: ov.Model | Path, inputs: list[np.ndarray], threads: int
) -> dict[str, float]:
    return _summed(_time_nodes(model, inputs, threads), lambda name, kind: kind)


def profile(path: Path, inputs: list[np.ndarray], threads: int) -> Profile:
    times, layers = _time_nodes(path, inputs, threads), _layers(core(threads).read_model(path))

    def layer(name: str, kind: str) -> str:
        # A node that compiling rewrites gets a suffix.
        return layers.get(name) or layers.get(name.rpartition("/")[0], BETWEEN_LAYERS)

    return Profile(_summed(times, lambda name, kind: kind), _summed(times, layer))


def _time_nodes(model: ov.Model | Path, inputs: list[np.ndarray], threads: int) -> NodeTimes:
    """The counters give the mean of all calls so far, and the least of those is kept."""
    request = core(threads).compile_model(model, "CPU", {"PERF_COUNT": True}).create_infer_request()
    request.infer(inputs)
    rounds = []
    for _ in range(LEAST_ROUNDS):
        began, calls = perf_counter(), 0
        while (calls := calls + 1) < FEWEST_CALLS or perf_counter() < began + ROUND_SECONDS:
            request.infer(share_outputs=True)
        nodes = request.profiling_info
        rounds.append(
            {(at.node_name, at.node_type): 1000 * at.real_time.total_seconds() for at in nodes}
        )
    return min(rounds, key=lambda times: sum(times.values()))


def _summed(times: NodeTimes, key: Callable[[str, str], str]) -> dict[str, float]:
    sums: dict[str, float] = defaultdict(float)
    for node, ms in times.items():
        sums[key(*node)] += ms
    return {name: ms for name, ms in sums.items() if ms}


def _layers(model: ov.Model) -> dict[str, str]:
    """Each node's layer: the last convolution or product before it, by its module's name.

    One that has been folded with its batch norm has only the norm's name left.
    """
    layers, current = {}, BETWEEN_LAYERS
    for node in model.get_ordered_ops():
        if node.get_type_name() in KERNELS:
            readers = (each.get_node() for each in node.output(0).get_target_inputs())
            names = (MODULE.match(each.get_friendly_name()) for each in (node, *readers))
            current = next((found[1] for found in names if found), current)
        layers[node.get_friendly_name()] = current
    return layers


def time_layer(shape: LayerShape, precision: Precision, batch: int, threads: int) -> float:
    sizes = (shape.inputs, *shape.positions) if shape.kernel else (*shape.positions, shape.inputs)
    given = ops.parameter([batch, *sizes], np.float32)
    x, weights = given, _weights(shape, precision)
    x = _quantized(x) if precision == "int8" else x
    if shape.kernel:
        before, after = [(k - 1) // 2 for k in shape.kernel], [k // 2 for k in shape.kernel]
        convolve = ops.group_convolution if shape.groups > 1 else ops.convolution
        y = ops.relu(convolve(x, weights, list(shape.stride), before, after, [1] * len(before)))
    else:
        y = ops.relu(ops.matmul(x, weights, False, True))
    model = ov.Model([_quantized(y) if precision == "int8" else y], [given])
    times = time_by_operator(model, [np.ones((batch, *sizes), np.float32)], threads)
    return sum(ms for kind, ms in times.items() if kind in KERNELS)


def _weights(shape: LayerShape, precision: Precision) -> ov.Node:
    sizes = [shape.outputs // shape.groups, shape.inputs // shape.groups, *shape.kernel]
    sizes = [shape.groups, *sizes] if shape.groups > 1 else sizes
    values = np.random.default_rng(0).integers(-64, 64, sizes, np.int8)
    if precision != "int8":
        return ops.constant(values.astype(np.float32))
    scales = np.full(
        [*sizes[: 1 + (shape.groups > 1)], *[1] * (1 + len(shape.kernel))], 0.01, np.float32
    )
    return ops.multiply(ops.convert(ops.constant(values), np.float32), scales)


def _quantized(x: ov.Node) -> ov.Node:
    low, high = np.float32(0), np.float32(2.55)
    return ops.fake_quantize(x, low, high, low, high, 256)
