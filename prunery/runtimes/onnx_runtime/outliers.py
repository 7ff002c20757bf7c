"""A few very large inputs leave a layer's usual ones few of INT8's levels."""

from collections import Counter
from collections.abc import Callable, Sequence
from copy import deepcopy

import numpy as np
import onnx
from onnx import helper, numpy_helper

from prunery.inference.onnx_session import OnnxSession
from prunery.runtimes.constants import NOTABLE_PEAK

Feeds = list[dict[str, np.ndarray]]
LAYERS = ("Conv", "Gemm", "MatMul")


def smoothed(model: onnx.ModelProto, feeds: Feeds, threads: int) -> onnx.ModelProto:
    """The same function, with each large input channel's size shared with its weights.

    This is SmoothQuant (Xiao et al., 2023), on only the channels above the median.
    """
    model = deepcopy(model)
    graph = model.graph
    uses = Counter(name for node in graph.node for name in node.input)
    weights = {at.name: at for at in graph.initializer if len(at.dims) == 2 and uses[at.name] == 1}
    layers = [node for node in graph.node if node.op_type == "MatMul" and node.input[1] in weights]
    sources = list(dict.fromkeys(layer.input[0] for layer in layers))
    if not sources:
        return model
    peaks = _measured(
        model, sources, feeds, threads, lambda sizes: sizes.reshape(-1, sizes.shape[-1]).max(0)
    )
    for source, peak in zip(sources, peaks, strict=True):
        usual = np.median(peak)
        if not 0 < NOTABLE_PEAK * usual < peak.max() < np.inf:
            continue
        scale = np.sqrt(np.maximum(peak / usual, 1))
        factor, scaled = f"{source}/smoothing", f"{source}/smoothed"
        readers = [layer for layer in layers if layer.input[0] == source]
        first = next(at for at, node in enumerate(graph.node) if node == readers[0])
        for layer in readers:
            weight = weights[layer.input[1]]
            values = numpy_helper.to_array(weight) * scale[:, None]
            weight.CopyFrom(numpy_helper.from_array(values, weight.name))
            layer.input[0] = scaled
        graph.initializer.append(numpy_helper.from_array(1 / scale, factor))
        graph.node.insert(first, helper.make_node("Mul", [source, factor], [scaled], scaled))
    return model


def input_sizes(model: onnx.ModelProto, feeds: Feeds, threads: int) -> dict[str, list[float]]:
    """For each layer with weights, its largest input and its mean one."""
    weights = {each.name for each in model.graph.initializer}
    layers = [
        node for node in model.graph.node if node.op_type in LAYERS and node.input[1] in weights
    ]
    sources = list(dict.fromkeys(layer.input[0] for layer in layers))
    if not sources:
        return {}
    both = _measured(
        model, sources, feeds, threads, lambda sizes: np.array([sizes.max(), sizes.mean()])
    )
    return {layer.name: both[sources.index(layer.input[0])].tolist() for layer in layers}


def with_their_sources(model: onnx.ModelProto, layers: Sequence[str]) -> list[str]:
    """With what feeds each, back to a layer or a join: static INT8 rounds those nodes' outputs."""
    makers = {name: node for node in model.graph.node for name in node.output}
    names = list(layers)
    for node in (each for each in model.graph.node if each.name in layers):
        sources = [makers[name] for name in node.input if name in makers]
        while len(sources) == 1:
            names.append((source := sources[0]).name)
            inputs = () if source.op_type in LAYERS else source.input
            sources = [makers[name] for name in inputs if name in makers]
    return names


def _measured(
    model: onnx.ModelProto,
    names: Sequence[str],
    feeds: Feeds,
    threads: int,
    measure: Callable[[np.ndarray], np.ndarray],
) -> list[np.ndarray]:
    """Of each named tensor's absolute values, the largest that any batch gives."""
    watched = deepcopy(model)
    del watched.graph.output[:]
    watched.graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    session = OnnxSession(watched.SerializeToString(), threads)
    batches = [[measure(np.abs(each)) for each in session(*feed.values())] for feed in feeds]
    return [np.max(each, axis=0) for each in zip(*batches, strict=True)]
