"""The benchmarks' data, held in memory as tensors."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from torch import Tensor, nn

from prunery.data.dataset import Dataset, Split
from prunery.data.loading import load_dataset
from prunery.spec.dataset import DatasetSource
from prunery.spec.preprocessing import Expectations

SCORING_BATCH = 250


def read_images(path: Path) -> Dataset:
    """With the splits that a job would have."""
    with TemporaryDirectory() as scratch:
        return load_dataset(
            DatasetSource(path=str(path)),
            lambda source: path,
            expects=Expectations(),
            kinds="logits",
            seed=0,
            scratch=Path(scratch),
        )


def thinned(split: Split, samples: int | None) -> Split:
    """The same random selection each time. None keeps them all."""
    return split.subset(np.random.default_rng(0).permutation(len(split))[:samples])


@dataclass(frozen=True)
class Samples:
    inputs: Tensor
    labels: Tensor

    @classmethod
    def of(cls, split: Split | None) -> "Samples":
        assert split is not None
        (inputs,) = split.inputs(np.arange(len(split)))
        return cls(torch.from_numpy(inputs), torch.from_numpy(split.labels["output"]))

    @torch.no_grad()
    def logits(self, network: nn.Module) -> Tensor:
        return torch.cat([network.eval()(batch) for batch in self.inputs.split(SCORING_BATCH)])

    def accuracy(self, network: nn.Module) -> float:
        return int((self.logits(network).argmax(1) == self.labels).sum()) / len(self.labels)
