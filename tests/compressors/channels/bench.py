"""A `FilterPruning` for any module, calibrated on given tensors."""

from copy import deepcopy
from functools import reduce

import torch
from torch import nn

from prunery.compressors.base import CutContext
from prunery.compressors.filter_pruning import FilterPruning
from prunery.core.candidate import Candidate
from prunery.core.feed import Batch
from prunery.costs.macs import Macs
from prunery.models.network import Network
from prunery.spec.preprocessing import Preprocessing
from prunery.spec.settings import Settings


class TensorFeed:
    """Like a user's loader if it has a `batch_size` of its own."""

    def __init__(self, inputs, batch_size=None):
        self.inputs, self.batch_size = inputs, batch_size

    def __len__(self):
        return len(self.inputs[0])

    def sample(self, preprocessing, samples, size):
        size = self.batch_size or size
        for start in range(0, min(samples, len(self)), size):
            yield Batch(tuple(tensor[start : start + size] for tensor in self.inputs), None)


def candidate(module):
    return Candidate(Network(module).eval(), Preprocessing(inputs=[]))


def pruner(module, inputs, *, multiple=8, ignored=(), feed=None, device="cpu"):
    """The compressor and its baseline."""
    settings = Settings.model_validate({"compression": {"ignored_scopes": list(ignored)}})
    baseline, feed = candidate(module), feed or TensorFeed(inputs)
    context = CutContext(settings, baseline, feed, torch.device(device), multiple, Macs())
    return FilterPruning(context), baseline


def replayed(module, cuts):
    """A copy of `module` with the cuts' structure and its own weights: nothing is refitted."""
    return reduce(FilterPruning.replay, cuts, candidate(deepcopy(module)))


@torch.no_grad()
def masked(module, cut):
    """A copy of `module` in which the weights that read the cut's channels are zero."""
    module = deepcopy(module)
    for removal in cut.details["removals"]:
        for name, dim in removal["dimensions"]:
            path, _, key = name.rpartition(".")
            layer = module.get_submodule(path)
            reads = 0 if isinstance(layer, nn.ConvTranspose2d) else 1
            if key == "weight" and layer.weight.ndim > 1 and dim == reads:
                layer.weight.index_fill_(dim, torch.tensor(removal["removed"]), 0)
    return module
