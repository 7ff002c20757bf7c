"""Fine-tuning in several processes, which each take a part of every batch.

Rank 0 runs the job, and makes every decision. The others only follow its orders to train. All see
the whole batch's loss and gradient, so their optimizers take the same steps, trials included.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, distributed

from prunery.core.candidate import Candidate
from prunery.core.feed import Batch
from prunery.tuning.base import Pause, Session, Tuner, Window
from prunery.tuning.central import CentralSession, CentralTuner


@dataclass(frozen=True)
class Team:
    group: Any

    @property
    def rank(self) -> int:
        return distributed.get_rank(self.group)

    @property
    def size(self) -> int:
        return distributed.get_world_size(self.group)

    def order(self, *words: Any) -> tuple[Any, ...]:
        """Rank 0's words, on every rank."""
        message = [words]
        distributed.broadcast_object_list(message, 0, self.group, torch.device("cpu"))
        return message[0]

    def agreed(self, opinion: bool) -> bool:
        distributed.broadcast(flag := torch.tensor(int(opinion)), 0, self.group)
        return bool(flag)

    def combine(self, share: float, loss: Tensor, weights: list[Tensor]) -> Tensor:
        """In one message. DistributedDataParallel would not cover a trial's loss, which has no
        backward pass."""
        used = loss.new_tensor([each.grad is not None for each in weights])
        grads = (torch.zeros_like(w) if w.grad is None else w.grad.to_dense() for w in weights)
        flat = share * torch.cat([each.flatten().float() for each in (loss.detach(), used, *grads)])
        distributed.all_reduce(flat, group=self.group)
        total, used, *sums = flat.split([1, len(weights), *map(Tensor.numel, weights)])
        for each, is_used, gradient in zip(weights, used.tolist(), sums, strict=True):
            each.grad = torch.empty_like(each).copy_(gradient.view(each.shape)) if is_used else None
        return total[0].clone()


@dataclass(frozen=True)
class SharedTuner(Tuner):
    alone: CentralTuner
    team: Team
    describe: Callable[[Candidate, Window], Any]
    """What the others need to rebuild both. None if they cannot."""

    def start(self, candidate: Candidate, window: Window) -> Session:
        if (described := self.describe(candidate, window)) is None:
            return self.alone.start(candidate, window)
        self.team.order("start", described)
        return _Leading(self.alone, candidate, window, self.team)


class _Sharing(CentralSession):
    def __init__(self, tuner: CentralTuner, candidate: Candidate, window: Window, team: Team):
        super().__init__(tuner, candidate, window)
        self._team = team

    def _step(self, batch: Batch, progress: float | None) -> float:
        team, share = self._team, 1 / self._team.size
        # Batch norm needs two samples, so a very small batch is taken whole by all.
        if len(batch) >= 2 * team.size:
            own = batch.part(slice(team.rank, None, team.size))
            batch, share = own, len(own) / len(batch)
        loss = partial(self._loss, batch.to(self._tuner.accelerator.device))
        return self._stepper.step(loss, progress, partial(team.combine, share))


class _Leading(_Sharing):
    def train_epoch(
        self, epoch: float, seed: int, interrupted: Callable[[], bool]
    ) -> Iterator[Pause]:
        self._team.order("epoch", epoch, seed)
        for pause in super().train_epoch(epoch, seed, lambda: self._team.agreed(interrupted())):
            yield pause
            self._team.order("go on")

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._team.order("load", state)
        super().load_state_dict(state)


def follow(
    tuner: CentralTuner, team: Team, rebuild: Callable[[Any], tuple[Candidate, Window]]
) -> None:
    """Until rank 0 says that it is done."""
    pauses: Iterator[Pause] = iter(())
    while True:
        match team.order():
            case ("start", described):
                session = _Sharing(tuner, *rebuild(described), team)
            case ("load", state):
                session.load_state_dict(state)
            case ("epoch", epoch, seed):
                torch.manual_seed(seed + team.rank)
                next(pauses := session.train_epoch(epoch, seed, lambda: team.agreed(False)))
            case ("go on",):
                next(pauses, None)
            case _:
                return
