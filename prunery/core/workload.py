"""Everything that the method works on, whether it came from a job file or from `compress`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from torch import Tensor, nn
from torch.optim.optimizer import Optimizer

from prunery.core.accelerator import Accelerator
from prunery.core.candidate import Candidate
from prunery.core.evaluation import Scorer
from prunery.core.feed import Feed, OrderedFeed, example_batch
from prunery.core.mac_counter import count_macs
from prunery.models.network import Model
from prunery.spec.preprocessing import Preprocessing
from prunery.spec.report import Notice, SplitInfo
from prunery.spec.settings import Settings

ScoredOn = OrderedFeed | Scorer
"""Labelled batches, or the user's function, which brings samples of its own."""
TrainEpoch = Callable[[nn.Module, Optimizer, int], Any]
ConfigureOptimizers = Callable[[nn.Module], Any]


@dataclass(frozen=True)
class Choices:
    """What the job left open. It is chosen once, and a resumed job keeps it."""

    threads: int
    device: str
    batch_size: int
    target_threads: int
    cost: str = "auto"
    """Open until the model has been measured."""

    def by_key(self) -> dict[str, Any]:
        return {
            "compression.cost": self.cost,
            "training.threads": self.threads,
            "training.device": self.device,
            "training.batch_size": self.batch_size,
            "target.threads": self.target_threads,
        }


@dataclass(frozen=True)
class HeldOut:
    """What models are scored on."""

    validation: ScoredOn
    halves: tuple[ScoredOn, ScoredOn] | None
    """For a certified budget: the half that steers the search, and the half that certifies."""
    test: ScoredOn | None
    size: int | None
    """How many samples steer the search, if that is known."""
    labels: Mapping[str, np.ndarray | None]
    """Of those samples, for each output that has labels. None where they are too many to hold."""


@dataclass(frozen=True)
class UserCode:
    """What a caller of `compress` does in their own way."""

    loss: Callable[[Any, Any], Tensor] | None = None
    train_epoch: TrainEpoch | None = None
    configure_optimizers: ConfigureOptimizers | None = None
    higher_is_better: bool = True
    """Of the score that their function gives."""


@dataclass(frozen=True)
class Workload:
    settings: Settings
    """As they were submitted."""
    choices: Choices
    accelerator: Accelerator
    model: Model
    preprocessing: Preprocessing
    train: Feed | None
    """None if only the user's own loop has the samples."""
    calibration: Feed
    """Training samples or, when those must stay with federated clients, validation samples."""
    held_out: HeldOut
    labelled: frozenset[str]
    """The outputs that are trained on labels. The others only follow the teacher."""
    splits: dict[str, SplitInfo]
    user: UserCode = field(default_factory=UserCode)
    warnings: Sequence[Notice] = ()
    learns_labels: bool = True
    """False if the teacher is all that there is to learn from."""
    sha256: dict[str, str] = field(default_factory=dict)

    @property
    def original(self) -> Candidate:
        return Candidate(self.model.network, self.preprocessing)

    @property
    def pooled(self) -> Feed | None:
        """The training samples, unless they stay with clients or with the user's function."""
        return None if self.settings.training.federated else self.train

    @property
    def trains_baseline(self) -> bool:
        return not self.model.trained or self.settings.training.epochs is not None

    @property
    def taught(self) -> frozenset[str]:
        """The outputs whose own loss learns the teacher's answers. The others only follow."""
        first = (each.name for each in self.preprocessing.outputs[:1] if each.classes)
        return self.labelled or frozenset(first)

    @property
    def scored_classes(self) -> list[str]:
        """Those of the output that the main budget scores."""
        return self.settings.budget.scored_classes(self.preprocessing.outputs, self.held_out.labels)

    def macs(self, candidate: Candidate) -> int:
        example = example_batch(self.calibration, candidate.preprocessing, 2)
        device = next(candidate.network.parameters()).device
        return count_macs(candidate.network, tuple(tensor.to(device) for tensor in example))
