"""A `FilterPruning` for any module, calibrated on given tensors."""

import torch

from prunery.models.network import Network
from prunery.spec.preprocessing import Preprocessing
from prunery.spec.settings import Settings
from prunery.trainer.candidate import Candidate
from prunery.trainer.compressors.base import Workbench
from prunery.trainer.compressors.filter_pruning import FilterPruning
from prunery.trainer.feed import Batch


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
    settings = Settings.model_validate(
        {"target": {"channel_multiple": multiple}, "compression": {"ignored_scopes": list(ignored)}}
    )
    baseline, feed = candidate(module), feed or TensorFeed(inputs)
    return FilterPruning(Workbench(settings, baseline, feed, None, torch.device(device))), baseline
