"""How each kind of call carries channels from its operands to its results.

A call with no rule is taken to treat each channel on its own. That guess is safe because every
cut is checked against the same channels masked.
"""

from collections.abc import Callable
from string import ascii_uppercase

import numpy as np
from torch import Tensor

from prunery.compressors.channels.calls import CONVOLUTIONS, TRANSPOSED, Call, LayerCall
from prunery.compressors.channels.channel_map import Layer, Slot
from prunery.compressors.channels.flow import Flow
from prunery.compressors.channels.ledger import Labels
from prunery.compressors.channels.movement import MOVES, assign_part, join, move, pad
from prunery.models.network import GATES, tensors_in

Results = tuple[Tensor, ...]

NORM_WEIGHTS = {"layer_norm": (2, 3), "group_norm": (2, 3), "rms_norm": (2,), "normalize": ()}
"""Norms over channels, and where they take their weight and bias."""
REDUCTIONS = {
    **dict.fromkeys(["mean", "sum", "amax", "amin", "max", "min", "logsumexp", "prod"], 1),
    **dict.fromkeys(["var", "std", "var_mean", "std_mean", "median"], 1),
    **dict.fromkeys(["norm", "linalg_norm", "linalg_vector_norm"], 2),
}
"""Where each takes `dim`."""
STATISTICS = NORM_WEIGHTS.keys() | REDUCTIONS.keys()
"""Calls whose masked reference must see the kept channels only."""


def through_layer(flow: Flow, layer: LayerCall, result: Tensor) -> Layer:
    ledger, groups, width = flow.ledger, layer.groups, result.shape[layer.axis]
    inputs = flow.labels_along(layer.data, layer.axis)
    depthwise = layer.is_depthwise
    outputs = np.repeat(inputs, width // groups) if depthwise else ledger.fresh(width)
    whole, part = (inputs, outputs) if layer.input_dim == 0 else (outputs, inputs)
    ledger.attach(Slot(layer.name, 0), whole)
    if depthwise:
        flow.follow(groups, inputs)
    else:
        ledger.tie_parts(whole, groups)
        ledger.attach(Slot(layer.name, 1), ledger.tie_parts(part, groups))
    for name in layer.sources:
        for dim, length in enumerate(flow.tensors[name].shape[:2]):
            if length == layer.weight.shape[dim] and Slot(layer.name, dim) in ledger.slots:
                ledger.attach(Slot(name, dim), ledger.slots[Slot(layer.name, dim)])
    flow.align(layer.bias, -1, outputs)
    if flow.running and getattr(flow.running[-1][1], "weight", None) is layer.weight:
        flow.follow_named(inputs, "in_features", "in_channels", "nx")
        flow.follow_named(outputs, "out_features", "out_channels", "nf")
    flow.label(result, layer.axis, outputs)
    return Layer(layer.name, inputs, outputs, mixes=not depthwise)


def through_recurrent(flow: Flow, layer: LayerCall, results: Results) -> tuple[Layer, Labels]:
    """Its stacked layers and directions share their states' shape, so all lose the same units.

    Returns the layer that reads the input, and the hidden units.
    """
    ledger, inputs = flow.ledger, flow.labels_along(layer.data, -1)
    matrices = [name for name in layer.sources if flow.tensors[name].ndim == 2]
    hidden = ledger.fresh(flow.tensors[matrices[1]].shape[1])
    directions = results[0].shape[-1] // len(hidden)
    for name in layer.sources:
        ledger.attach(Slot(name, 0), np.tile(hidden, len(layer.weight) // len(hidden)))
    for at, name in enumerate(matrices):
        below = inputs if at < 2 * directions else np.tile(hidden, directions)
        ledger.attach(Slot(name, 1), hidden if at % 2 else below)
    for state in tensors_in(layer.call.args[1:]):
        if state.is_floating_point() and not any(state is flow.tensors[n] for n in layer.sources):
            flow.align(state, -1, hidden)
            flow.follow(flow.made_with.get(state), hidden)
    flow.follow_named(inputs, "input_size")
    flow.follow_named(hidden, "hidden_size")
    for result in results:
        flow.label(result, -1, np.tile(hidden, result.shape[-1] // len(hidden)))
    return Layer(layer.name, inputs, np.tile(hidden, directions), mixes=True), hidden


def embedding(flow: Flow, call: Call, name: str, result: Tensor) -> Layer:
    outputs = flow.ledger.fresh(result.shape[-1])
    flow.refuse(call)
    flow.ledger.attach(Slot(name, 1), outputs)
    flow.follow_named(outputs, "embedding_dim")
    flow.label(result, -1, outputs)
    return Layer(name, outputs[:0], outputs, mixes=False)


def channelwise(flow: Flow, call: Call, results: Results) -> None:
    operands = tensors_in((call.args, call.kwargs))
    labelled = [channels for operand in operands if (channels := flow.channels(operand))]
    lead = max(labelled, key=lambda channels: len(channels.labels) > 1)
    if any(-lead.axis > r.ndim or r.shape[lead.axis] != len(lead.labels) for r in results):
        return flow.refuse(call)
    for operand in operands:
        flow.align(operand, lead.axis, lead.labels)
    for result in results:
        flow.label(result, lead.axis, lead.labels)


def refused(flow: Flow, call: Call, results: Results) -> None:
    flow.refuse(call)


def along_one_axis(flow: Flow, call: Call, results: Results) -> None:
    """Softmax and the like: harmless along any axis but the channels'."""
    data, dim = call.arg(0, "input"), call.arg(1, "dim")
    channels = flow.channels(data)
    across = channels is None or dim is None or (dim - channels.axis) % data.ndim == 0
    (refused if across else channelwise)(flow, call, results)


def gated_linear_unit(flow: Flow, call: Call, results: Results) -> None:
    data, dim = call.arg(0, "input"), call.arg(1, "dim", -1)
    flow.label(results[0], dim, flow.ledger.tie_parts(flow.labels_along(data, dim), 2))


def per_channel(flow: Flow, call: Call, results: Results) -> None:
    """Batch, instance and group norms and PReLU, whose vectors lie along the second axis."""
    data, *vectors = tensors_in((call.args, call.kwargs))
    channels = flow.channels(data)
    if channels is not None and channels.axis != 1 - data.ndim and call.name != "group_norm":
        return flow.label(results[0], channels.axis, channels.labels)
    labels = flow.labels_along(data, 1)
    for vector in vectors:
        flow.align(vector, -1, labels)
    flow.follow_named(labels, "num_features", "num_channels", "num_parameters")
    flow.label(results[0], 1, labels)
    if call.name == "group_norm":
        groups = call.arg(1, "num_groups")
        if groups == len(labels):
            flow.follow(groups, labels)
        else:
            flow.ledger.tie_parts(labels, groups)
        flow.ledger.statistics[-1] = (1, labels)


def trailing_norm(flow: Flow, call: Call, results: Results) -> None:
    channelwise(flow, call, results)
    channels, shape = flow.channels(results[0]), call.arg(1, "normalized_shape")
    if channels is not None and -channels.axis <= len(shape):
        flow.follow(shape[channels.axis], channels.labels)
        flow.ledger.statistics[-1] = (channels.axis, channels.labels)


def normalize(flow: Flow, call: Call, results: Results) -> None:
    channelwise(flow, call, results)
    if channels := flow.channels(results[0]):
        flow.ledger.statistics[-1] = (channels.axis, channels.labels)


def reduction(flow: Flow, call: Call, results: Results) -> None:
    data = call.arg(0, "input")
    dims = call.arg(REDUCTIONS[call.name], "dim", call.kwargs.get("axis"))
    if isinstance(dims, Tensor) or "other" in call.kwargs:
        return channelwise(flow, call, results)
    channels = flow.channels(data)
    if channels is None or dims is None or isinstance(dims, bool):
        return flow.refuse(call)
    reduced = np.atleast_1d(dims) % data.ndim - data.ndim
    keeps_axes = results[0].ndim == data.ndim
    if channels.axis not in reduced:
        gone = 0 if keeps_axes else int((reduced > channels.axis).sum())
        for result in results:
            flow.label(result, channels.axis + gone, channels.labels)
    elif keeps_axes:
        flow.ledger.statistics[-1] = (channels.axis, channels.labels)
    else:
        flow.refuse(call)


def product(flow: Flow, call: Call, results: Results) -> None:
    """Matrix products and einsum. Channels pass along an axis that is not summed over."""
    operands, (result,) = tensors_in(call.args), results
    equation = call.args[0] if call.name == "einsum" else "...ij,...jk->...ik"
    if not isinstance(equation, str) or "->" not in equation or min(o.ndim for o in operands) < 2:
        return flow.refuse(call)
    *terms, output = (
        _spelled_out(term, tensor.ndim)
        for term, tensor in zip(
            equation.replace(" ", "").replace("->", ",").split(","),
            (*operands, result),
            strict=True,
        )
    )
    pairs = list(zip(terms, operands, strict=True))
    carried = {}
    for term, operand in pairs:
        if (channels := flow.channels(operand)) is None:
            continue
        if term[channels.axis] in output:
            carried[term[channels.axis]] = channels.labels
        else:
            flow.ledger.pin(channels.labels, f"{flow.where} sums over its channels in {call.name}.")
    if len(carried) != 1:
        return flow.refuse(call)
    ((letter, labels),) = carried.items()
    for term, operand in pairs:
        if letter in term:
            flow.align(operand, term.index(letter) - len(term), labels)
    if all(letter in term for term in terms) and output.index(letter) < len(output) - 2:
        flow.ledger.heads.append(labels)
    flow.label(result, output.index(letter), labels)


def _spelled_out(term: str, ndim: int) -> str:
    return term.replace("...", ascii_uppercase[26 - (ndim - len(term) + 3) :])


def attention(flow: Flow, call: Call, results: Results) -> None:
    query, key, value = (call.arg(at, name) for at, name in enumerate(("query", "key", "value")))
    if query.ndim < 3:
        return flow.refuse(call)
    heads = flow.labels_along(query, -3)
    for shared in (key, value):
        if shared.shape[-3] > 1:
            sharing = len(heads) // shared.shape[-3]
            flow.ledger.tie(heads, np.repeat(flow.labels_along(shared, -3), sharing))
        else:
            flow.labels_along(shared, -3)
    flow.align(call.arg(3, "attn_mask"), -3, heads)
    flow.ledger.heads.append(heads)
    flow.label(results[0], -3, heads)


_NEEDS_EVERY_CHANNEL = [
    *("linear", "bilinear", "addmm", "multi_head_attention_forward", "embedding"),
    *(name + form for name in GATES for form in ("", "_cell")),
    *CONVOLUTIONS,
    *TRANSPOSED,
]
RULES: dict[str, Callable[[Flow, Call, Results], None]] = {
    **dict.fromkeys(MOVES, move),
    **dict.fromkeys(["cat", "concat", "concatenate", "stack"], join),
    **dict.fromkeys(REDUCTIONS, reduction),
    **dict.fromkeys(["batch_norm", "instance_norm", "group_norm", "prelu"], per_channel),
    **dict.fromkeys(["layer_norm", "rms_norm"], trailing_norm),
    **dict.fromkeys(["softmax", "log_softmax", "softmin", "cumsum", "cumprod"], along_one_axis),
    **dict.fromkeys(["matmul", "mm", "bmm", "einsum"], product),
    **dict.fromkeys(_NEEDS_EVERY_CHANNEL, refused),
    "pad": pad,
    "constant_pad_nd": pad,
    "setitem": assign_part,
    "glu": gated_linear_unit,
    "normalize": normalize,
    "scaled_dot_product_attention": attention,
}
