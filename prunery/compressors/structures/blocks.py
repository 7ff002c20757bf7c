"""`blocks`: residual branches, and a transformer's attention and feed-forward sublayers."""

import operator
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn

from prunery.compressors.channels.channel_map import ChannelMap
from prunery.compressors.drift import drift, outputs_of
from prunery.compressors.structures.base import Harm, Piece, Structure
from prunery.compressors.structures.residuals import Branch, find_branches
from prunery.core.candidate import Candidate
from prunery.core.feed import Tensors
from prunery.models.absent import Removed
from prunery.models.network import Network
from prunery.models.refusals import MODEL_FAULTS
from prunery.spec.report import LayerWidth


class Blocks(Structure):
    key = "blocks"
    removes_modules = True

    def __init__(
        self, network: Network, channels: ChannelMap, branches: list[Branch], probe: Tensors
    ) -> None:
        self.branches = _removable(network, branches, probe, channels.trains)
        self.pieces = [_piece(channels, branch) for branch in self.branches]

    def levels(self, details: Sequence[Any]) -> list[int]:
        gone = {path for cut in details for path in cut}
        return [int(gone.isdisjoint(branch.modules)) for branch in self.branches]

    def harms(self, parent: Candidate, levels: Sequence[int], inputs: Tensors) -> dict[int, Harm]:
        before, harms = outputs_of(parent.network, inputs), dict[int, Harm]()
        for at in np.flatnonzero(levels).tolist():
            with _without(parent.network.body, self.branches[at]):
                harms[at] = partial(operator.mul, drift(before, outputs_of(parent.network, inputs)))
        return harms

    def details(self, before: Sequence[int], after: Sequence[int]) -> dict[str, int]:
        gone = (
            each for each, old, new in zip(self.branches, before, after, strict=True) if new < old
        )
        return {path: results for branch in gone for path, results in branch.modules.items()}

    @classmethod
    def replay(cls, candidate: Candidate, details: dict[str, int]) -> Candidate:
        body = candidate.network.body
        for path, results in details.items():
            body.set_submodule(path, Removed(body.get_submodule(path), results))
        return candidate

    @classmethod
    def retrace(cls, candidate: Candidate, cuts: Sequence[Any], inputs: Tensors) -> None:
        gone = tuple(f"{path}." for details in cuts for path in details)
        for branch in find_branches(candidate.network, inputs):
            if branch.last_layer.startswith(gone):
                cls.replay(candidate, branch.modules)

    def widths(self, levels: Sequence[int]) -> Iterator[LayerWidth]:
        for branch, level in zip(self.branches, levels, strict=True):
            first, *others = branch.modules
            name = f"{first} to {others[-1].rpartition('.')[2]}" if others else first
            yield LayerWidth(layer=name, before=1, after=level, unit="blocks")


def _piece(channels: ChannelMap, branch: Branch) -> Piece:
    inside = np.array([each.weight in branch.weights for each in channels.operations])
    outside = [layer for layer in channels.layers if layer.weight not in branch.weights]
    is_inner = channels.without(axis for layer in outside for axis in (layer.inputs, layer.outputs))
    covers = [at for at, group in enumerate(channels.groups) if is_inner[group.units].all()]
    owned = ~channels.without(
        layer.outputs for layer in channels.layers if layer.weight in branch.weights
    )
    covers = [at for at in covers if owned[channels.groups[at].units].all()]
    return Piece([1, 0], np.column_stack([inside, inside]), covers)


@contextmanager
def _without(body: nn.Module, branch: Branch) -> Iterator[None]:
    originals = {path: body.get_submodule(path) for path in branch.modules}
    for path, results in branch.modules.items():
        body.set_submodule(path, Removed(originals[path], results))
    try:
        yield
    finally:
        for path, module in originals.items():
            body.set_submodule(path, module)


def _removable(
    network: Network, branches: list[Branch], probe: Tensors, trains: bool
) -> list[Branch]:
    """Not one whose result something else reads, or that the model's code cannot do without."""

    def shapes(branch: Branch | None) -> list[torch.Size] | None:
        try:
            with _without(network.body, branch) if branch else nullcontext():
                return [output.shape for output in network(*(tensor.clone() for tensor in probe))]
        except MODEL_FAULTS:
            return None

    for training in (False, True) if trains and branches else (False,):
        network.train(training)
        expected = shapes(None)
        branches = [each for each in branches if expected and shapes(each) == expected]
    network.eval()
    return branches
