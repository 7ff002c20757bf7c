"""What every tuner answers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn

from prunery.core.accelerator import Accelerator
from prunery.core.candidate import Candidate
from prunery.core.evaluation import Objective, Predictor, Shareable
from prunery.core.feed import Batch
from prunery.core.team import Team
from prunery.models.network import Network


def no_penalty(network: Network) -> Tensor | None:
    return None


@dataclass(frozen=True)
class Window:
    """A run of epochs on one candidate."""

    objective: Objective | None
    """None when the user's own function trains."""
    epochs: float | None
    """How long it may last, for annealing. None for a baseline that trains until it levels off."""
    lr_scale: float = 1.0
    """Multiplies the learning rate of an optimizer that has one."""
    penalty: Callable[[Network], Tensor | None] = no_penalty
    """The compressor's own term of the loss."""
    has_teacher: bool = True
    """Without one, samples that have no labels are passed over."""
    can_be_shared: bool = True
    """False if other processes could not rebuild the model, or its loss, from its cuts."""
    copies_features: bool = False
    """Whether the model learns to repeat what goes on inside its teacher."""

    def loss(self, network: Network, batch: Batch, accelerator: Accelerator) -> Tensor:
        assert self.objective is not None
        with accelerator.mixed_precision():
            loss = self.objective(network, batch)
        return loss if (penalty := self.penalty(network)) is None else loss + penalty

    def prepare(self, team: Team) -> None:
        """Every rank of a team calls this before it trains."""
        if isinstance(self.objective, Shareable):
            self.objective.prepare(team)


@dataclass(frozen=True)
class Exchange:
    """What happened in one federated round."""

    clients: list[int]
    left_out: dict[int, str]
    bytes_sent: int
    loss: float | None


@dataclass(frozen=True)
class Pause:
    """A point in an epoch at which the candidate's network can be scored."""

    fraction: float
    """How much of the epoch is done. The last is 1."""
    loss: float | None
    """The mean training loss so far in this epoch, if it is known."""
    step_size: float | None = None
    exchange: Exchange | None = None


class Session(ABC):
    """The training of one candidate, whose network it updates in place."""

    resumes = True
    """Whether its state can be checkpointed between two epochs."""

    @abstractmethod
    def train_epoch(
        self, epoch: float, seed: int, interrupted: Callable[[], bool]
    ) -> Iterator[Pause]:
        """Train the window's `epoch`, counted from 0, pausing wherever scoring is worthwhile.

        The caller has seeded torch with `seed`, which is all the randomness an epoch may use. It
        may switch the network to eval mode at a pause, and may abandon the epoch there. Once
        `interrupted()` is true, the session should pause soon.
        """

    def predictor(self, alone: Predictor) -> Predictor:
        """What scores the candidate at a pause. `alone` is its network in this process."""
        return alone

    def scored(self, value: float, higher_is_better: bool) -> None:  # noqa: B027
        """Hears the validation score at each pause that was scored."""

    def state_dict(self) -> dict[str, Any]:
        """What the next epoch needs besides the network: nested tensors and plain values."""
        raise NotImplementedError

    def load_state_dict(self, state: dict[str, Any]) -> None:
        raise NotImplementedError


class Tuner(ABC):
    pauses_part_way = True
    """Whether it can train for a part of an epoch."""

    @abstractmethod
    def start(self, candidate: Candidate, window: Window) -> Session: ...

    def close(self) -> None:  # noqa: B027
        """Free whatever lives for the whole job."""

    def chosen(self) -> dict[str, Any]:
        """The open settings that it has settled, by dotted key."""
        return {}

    def bytes_per_round(self, candidate: Candidate) -> int | None:
        """What a round sends between machines, if it has rounds."""
        return None


def can_be_averaged(tensor: Tensor) -> bool:
    """A tensor that holds infinities is a constant mask."""
    return tensor.is_floating_point() and bool(tensor.isfinite().all())


def turn_dropout_off(network: nn.Module) -> None:
    """For a window that copies features, which dropout would only blur."""
    for module in network.modules():
        if isinstance(module, nn.Dropout):
            module.p = 0.0
