"""Everything that the method works on, whether it came from a job or from `compress`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch import Tensor

from prunery.models.network import Model
from prunery.spec.errors import InputError
from prunery.spec.preprocessing import Preprocessing
from prunery.spec.report import Notice, SplitInfo
from prunery.spec.settings import Settings
from prunery.trainer.accelerator import Accelerator
from prunery.trainer.candidate import Candidate
from prunery.trainer.feed import Feed
from prunery.trainer.macs import count_macs
from prunery.trainer.pruning.batch_norm import batch_norms
from prunery.trainer.tasks.base import Task
from prunery.trainer.tuners.base import FineTuner
from prunery.trainer.tuners.central import CentralTuner


@dataclass(frozen=True)
class Workload:
    settings: Settings
    """With every open choice made."""
    model: Model
    preprocessing: Preprocessing
    task: Task
    tuner: FineTuner
    pooled: Feed | None
    """The training samples, unless they stay with clients or with the user's function."""
    calibration: Feed
    accelerator: Accelerator
    splits: dict[str, SplitInfo]
    warnings: list[Notice] = field(default_factory=list)
    sha256: dict[str, str] = field(default_factory=dict)
    bytes_per_round: Callable[[Candidate], int] | None = None
    """What a federated round sends."""

    def __post_init__(self) -> None:
        trains_centrally = (
            isinstance(self.tuner, CentralTuner) and not self.tuner.freezes_batch_norms
        )
        single = self.settings.training.batch_size == 1
        if trains_centrally and single and batch_norms(self.model.network):
            raise InputError(
                "This model has batch norms, which cannot train on batches of one sample. Use a "
                "batch size of 2 or more.",
                field="training.batch_size",
            )

    @property
    def original(self) -> Candidate:
        return Candidate(self.model.network, self.preprocessing)

    @property
    def trains_baseline(self) -> bool:
        return not self.model.trained or self.settings.training.epochs is not None

    @property
    def earlier_job(self) -> Path | None:
        return self.model.earlier_job

    @property
    def threads(self) -> int:
        return self.settings.training.threads or 1

    @property
    def scored_classes(self) -> list[str]:
        """Those of the output that the main budget scores."""
        named, outputs = self.settings.budget.output, self.preprocessing.outputs
        return next((o.classes for o in outputs if o.classes and named in (None, o.name)), [])

    def example(self, preprocessing: Preprocessing, size: int) -> tuple[Tensor, ...]:
        return example_batch(self.calibration, preprocessing, size)

    def macs(self, candidate: Candidate) -> int:
        example = self.example(candidate.preprocessing, 2)
        device = next(candidate.network.parameters()).device
        return count_macs(candidate.network, tuple(tensor.to(device) for tensor in example))


def example_batch(feed: Feed, preprocessing: Preprocessing, size: int) -> tuple[Tensor, ...]:
    """The same real samples each time, repeated if there are fewer than `size`."""
    batch = next(feed.sample(preprocessing, size, size))
    return tuple(tensor[torch.arange(size) % len(batch)] for tensor in batch.inputs)


def count_parameters(candidate: Candidate) -> int:
    return sum(weights.numel() for weights in candidate.network.parameters())
