"""Recognise the `torch.nn` layer behind an operator."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from prunery.models.network import GATES
from prunery.models.pt2.canonical import option
from prunery.models.pt2.graph import Graph, Node, Ref, Stored, refs_in
from prunery.models.pt2.refusals import in_layer, unsupported

DROPOUTS: dict[str, type[nn.Module]] = {
    "dropout": nn.Dropout,
    "alpha_dropout": nn.AlphaDropout,
    "feature_alpha_dropout": nn.FeatureAlphaDropout,
}
_TENSORS = ("weight", "bias", "running_mean", "running_var")


class ChannelDropout(nn.Dropout):
    """`Dropout1d`, `Dropout2d` and `Dropout3d`, which export as one operator."""

    def forward(self, input: Tensor) -> Tensor:
        return torch.feature_dropout(input, self.p, self.training)


@dataclass(frozen=True)
class Layer:
    module: nn.Module
    """On the meta device: its tensors are still to be put in."""
    tensors: dict[str, Ref]
    """By the module's attribute names."""
    inputs: tuple[Any, ...]


def recognise(node: Node, graph: Graph) -> Layer | None:
    """None unless the node is just what a layer with these stored tensors would do."""
    first, stored = next(iter(node.args.values()), None), graph.stored
    if "dropout" in node.op:
        kind = DROPOUTS.get(node.op.removesuffix("_"), ChannelDropout)
        return Layer(kind(node.args["p"]), {}, (first,))
    if node.op in GATES:
        return _recurrent(node, stored)
    tensors = {name: node.args[name] for name in _TENSORS if node.args.get(name) is not None}
    if (build := _BUILDERS.get(node.op)) is None or not all(r in stored for r in tensors.values()):
        return None
    x: Any = node.args["indices"] if node.op == "embedding" else first
    if not set(refs_in(node.args)) <= {x, *tensors.values()}:
        return None
    shapes = {name: stored[ref].tensor.shape for name, ref in tensors.items()}
    with torch.device("meta"):
        module = build(node, shapes, len(graph.shapes.get(x, ())))
    return Layer(module, tensors, (x,)) if module is not None and _holds(module, shapes) else None


Shapes = dict[str, torch.Size]


def _holds(module: nn.Module, shapes: Shapes) -> bool:
    own = {name: tensor.shape for name, tensor in module.state_dict().items()}
    own.pop("num_batches_tracked", None)
    return own == shapes


def _linear(node: Node, shapes: Shapes, rank: int) -> nn.Module | None:
    weight = shapes["weight"]
    return nn.Linear(weight[1], weight[0], "bias" in shapes) if len(weight) == 2 else None


def _convolution(node: Node, shapes: Shapes, rank: int) -> nn.Module | None:
    (first, second, *kernel), groups = shapes["weight"], option(node, "groups")

    def spread(name: str) -> Any:
        value = option(node, name)
        return value if isinstance(value, str) else tuple(value * (len(kernel) // len(value)))

    options = {name: spread(name) for name in ("stride", "padding", "dilation")}
    options |= {"kernel_size": tuple(kernel), "groups": groups, "bias": "bias" in shapes}
    if "transpose" in node.op:
        kind = getattr(nn, f"ConvTranspose{len(kernel)}d")
        return kind(first, second * groups, output_padding=spread("output_padding"), **options)
    return getattr(nn, f"Conv{len(kernel)}d")(second * groups, first, **options)


def _channel_norm(node: Node, shapes: Shapes, rank: int) -> nn.Module | None:
    if not shapes:
        return None
    if node.op == "batch_norm":
        kind = getattr(nn, f"BatchNorm{max(rank - 2, 1)}d", None)
    else:
        kind = getattr(nn, f"InstanceNorm{rank - 2}d", None)
    (channels, *_), *_ = shapes.values()
    eps, momentum = node.args["eps"], node.args["momentum"] or 0.1
    return kind and kind(channels, eps, momentum, "weight" in shapes, "running_mean" in shapes)


def _layer_norm(node: Node, shapes: Shapes, rank: int) -> nn.Module | None:
    shape, eps = node.args["normalized_shape"], option(node, "eps")
    if node.op == "rms_norm":
        return nn.RMSNorm(shape, eps, "weight" in shapes)
    return nn.LayerNorm(shape, eps, "weight" in shapes, "bias" in shapes)


def _group_norm(node: Node, shapes: Shapes, rank: int) -> nn.Module | None:
    if "weight" not in shapes:
        return None
    return nn.GroupNorm(node.args["num_groups"], shapes["weight"][0], option(node, "eps"))


def _embedding(node: Node, shapes: Shapes, rank: int) -> nn.Module | None:
    (rows, width), padding = shapes["weight"], option(node, "padding_idx")
    return nn.Embedding(rows, width, padding if padding >= 0 else None)


def _recurrent(node: Node, stored: dict[Ref, Stored]) -> Layer:
    args = node.args
    if "batch_sizes" in args or not all(ref in stored for ref in args["params"]):
        raise unsupported(
            f"The {node.op} {in_layer(node.scope)} takes a packed sequence or computed weights."
        )
    weights = [stored[ref].tensor for ref in args["params"]]
    if args["num_layers"] > len(weights):
        raise ValueError("a recurrent layer lacks weights")
    hidden = len(weights[0]) // GATES[node.op]
    options = {name: args[name] for name in ("num_layers", "bidirectional", "batch_first")}
    options |= {"bias": args["has_biases"], "device": "meta"}
    if args["num_layers"] > 1:
        options["dropout"] = args["dropout"]
    if node.op == "lstm" and weights[1].shape[1] != hidden:
        options["proj_size"] = weights[1].shape[1]
    if node.op.startswith("rnn"):
        options["nonlinearity"] = node.op.removeprefix("rnn_")
    kind: Any = {"lstm": nn.LSTM, "gru": nn.GRU}.get(node.op, nn.RNN)
    module = kind(weights[0].shape[1], hidden, **options)
    tensors = dict(zip(module.state_dict(), args["params"], strict=True))
    if not _holds(module, {name: stored[ref].tensor.shape for name, ref in tensors.items()}):
        raise ValueError("a recurrent layer's weights do not fit together")
    return Layer(module, tensors, (args["input"], args["hx"]))


_BUILDERS: dict[str, Callable[[Node, Shapes, int], nn.Module | None]] = {
    "linear": _linear,
    **{f"conv{kind}{n}d": _convolution for kind in ("", "_transpose") for n in (1, 2, 3)},
    "batch_norm": _channel_norm,
    "instance_norm": _channel_norm,
    "layer_norm": _layer_norm,
    "rms_norm": _layer_norm,
    "group_norm": _group_norm,
    "prelu": lambda node, shapes, rank: nn.PReLU(shapes["weight"].numel()),
    "embedding": _embedding,
}
