"""Follow channels through calls that only move elements, by making the same call on labels."""

import numpy as np
import torch
from torch import Tensor
from torch.utils import _pytree as pytree

from prunery.compressors.channels.calls import Call
from prunery.compressors.channels.flow import Attribute, Channels, Flow
from prunery.compressors.channels.ledger import FIXED
from prunery.models.network import tensors_in

RESHAPES = {"view", "reshape", "unflatten", "view_as", "reshape_as", "expand"}
SPLITS = {"chunk", "split", "split_with_sizes", "tensor_split", "narrow", "getitem"}
MOVES = (
    RESHAPES
    | SPLITS
    | {"flatten", "squeeze", "unsqueeze", "select", "unbind", "index_select", "unfold"}
    | {"permute", "transpose", "swapaxes", "swapdims", "movedim", "moveaxis", "t", "T", "mT"}
    | {"repeat", "repeat_interleave", "tile", "broadcast_to", "flip", "roll", "rot90"}
    | {"pixel_shuffle", "pixel_unshuffle", "channel_shuffle"}
)
HEAD_COUNTS = ("num_heads", "n_heads", "n_head", "nhead", "heads", "num_attention_heads")


def move(flow: Flow, call: Call, results: tuple[Tensor, ...]) -> None:
    data = call.arg(0, "input")
    channels = flow.channels(data)
    if channels is None or not all(result.numel() for result in results):
        return flow.refuse(call)
    if len(channels.labels) == 1:
        return None
    labels = torch.tensor(channels.labels, dtype=torch.float32, device=data.device)
    spread = labels.view(-1, *[1] * (-channels.axis - 1)).expand(data.shape).contiguous()
    moved = tensors_in(call.with_arg(0, "input", spread).run())
    sizes = pytree.tree_leaves((call.args[1:], call.kwargs))
    for result, grid in zip(results, moved, strict=True):
        varying = [dim for dim in range(-grid.ndim, 0) if _varies(grid, dim)]
        if not varying:
            flow.ledger.pin(_numbers(grid.flatten()[:1]), f"{flow.where} picks single channels.")
            continue
        axis = _axis_to_cut(flow, call, grid, varying, channels)
        # Only whole slices can go, so the labels within each slice are tied.
        core = grid[tuple(slice(None if dim in varying else 1) for dim in range(-grid.ndim, 0))]
        columns = _numbers(core.movedim(axis, -1).flatten())
        along = flow.ledger.tie_parts(columns, len(columns) // grid.shape[axis])
        flow.label(result, axis, along)
        if call.name in RESHAPES:
            flow.follow(_given_size(call, grid.ndim, axis), along)
            if len(varying) > 1:
                flow.follow_named(along, *HEAD_COUNTS)
                flow.follow_named(channels.labels, "all_head_size")
        elif call.name in SPLITS and len(along) < len(channels.labels):
            bounds = _literal_bounds(call, data, channels.axis)
            flow.slices |= bool(bounds)
            if flow.literal and bounds:
                for bound in bounds:
                    fixed = channels.labels[:bound] if bound >= 0 else channels.labels[bound:]
                    flow.ledger.pin(fixed, f"{flow.where} slices them by number.", by_number=True)
                continue
            if len(channels.labels) % len(along) == 0 and grid.ndim == data.ndim:
                flow.ledger.tie_parts(channels.labels, len(channels.labels) // len(along))
            for size in sizes:
                for bound in (size.start, size.stop) if isinstance(size, slice) else (size,):
                    if isinstance(bound, int) and bound == len(along) and call.name != "chunk":
                        flow.follow(bound, along)


def assign_part(flow: Flow, call: Call, results: tuple[Tensor, ...]) -> None:
    """`x[index] = value`: the value loses what that part of x does."""
    data, index, value = call.args
    if flow.channels(data) is None:
        return flow.refuse(call)
    move(flow, Call(Tensor.__getitem__, (data, index), {}), (part := data[index],))
    if (channels := flow.channels(part)) is None:
        return flow.refuse(call)
    if isinstance(value, Tensor):
        flow.align(value, channels.axis, channels.labels)


def pad(flow: Flow, call: Call, results: tuple[Tensor, ...]) -> None:
    """Added channels can go only if their number is an attribute."""
    channels, sizes = flow.channels(call.arg(0, "input")), call.arg(1, "pad")
    if channels is None:
        return flow.refuse(call)
    before, after = [*sizes[-2 * channels.axis - 2 :], 0, 0][:2]
    sides = [flow.ledger.fresh(size) for size in (before, after)]
    for size, added in zip((before, after), sides, strict=True):
        if isinstance(size, Attribute) and size:
            flow.follow(size, added)
        else:
            flow.ledger.pin(added, f"{flow.where} pads them by number.", by_number=True)
    flow.label(results[0], channels.axis, np.concatenate([sides[0], channels.labels, sides[1]]))


def _literal_bounds(call: Call, data: Tensor, axis: int) -> list[int]:
    if call.name == "narrow":
        start, length = call.arg(2, "start"), call.arg(3, "length")
        bounds = [start, start + length] if type(length) is int else []
    elif call.name == "getitem":
        index = call.args[1] if isinstance(call.args[1], tuple) else (call.args[1],)
        from_the_end = any(part is Ellipsis for part in index[: data.ndim + axis + 1])
        part = index[axis if from_the_end else data.ndim + axis]
        bounds = [part.start, part.stop] if isinstance(part, slice) else []
    else:
        return []
    return [bound for bound in bounds if type(bound) is int and bound]


def join(flow: Flow, call: Call, results: tuple[Tensor, ...]) -> None:
    """`cat` and `stack`."""
    parts, (result,) = [part for part in call.arg(0, "tensors") if part.numel()], results
    dim = call.arg(1, "dim", call.kwargs.get("axis", 0)) % result.ndim - result.ndim
    first = next(channels for part in parts if (channels := flow.channels(part)))
    if call.name != "stack" and first.axis == dim:
        return flow.label(result, dim, np.concatenate([flow.labels_along(p, dim) for p in parts]))
    for part in parts:
        flow.align(part, first.axis, first.labels)
    flow.label(result, first.axis - (call.name == "stack" and dim >= first.axis), first.labels)


def _axis_to_cut(flow: Flow, call: Call, grid: Tensor, varying: list[int], before: Channels) -> int:
    """Of the axes that the channels were spread over, the one that the code lets shrink."""
    if call.name not in RESHAPES:
        return before.axis if before.axis in varying else varying[0]
    counts = [vars(module).get(name) for _, module in flow.running[-1:] for name in HEAD_COUNTS]
    heads = [dim for dim in varying if grid.shape[dim] in [n for n in counts if isinstance(n, int)]]
    if heads:
        return -2 if -2 in heads else heads[0]
    return max(varying, key=lambda dim: (_given_size(call, grid.ndim, dim) == -1, grid.shape[dim]))


def _given_size(call: Call, ndim: int, axis: int) -> int | None:
    """What a reshape was told about one axis of its result."""
    given = [*call.args[1:], *call.kwargs.values()]
    if call.name == "unflatten":
        start, sizes = call.arg(1, "dim") % call.args[0].ndim, call.arg(2, "sizes")
    else:
        start, sizes = 0, given[0] if isinstance(given[0], tuple | list) else given
    at = ndim + axis - start
    return sizes[at] if 0 <= at < len(sizes) and isinstance(sizes[at], int) else None


def _varies(grid: Tensor, dim: int) -> bool:
    return not torch.equal(grid, grid.narrow(dim, 0, 1).expand_as(grid))


def _numbers(labels: Tensor) -> np.ndarray:
    return labels.cpu().numpy().astype(int).clip(min=FIXED)
