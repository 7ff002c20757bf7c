"""Fine-tuning with the user's own optimizer, and perhaps their own loop."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

import torch
from torch.optim import Optimizer
from torch.optim.lr_scheduler import ReduceLROnPlateau

from prunery.core.accelerator import Accelerator
from prunery.core.candidate import Candidate
from prunery.core.feed import Feed
from prunery.core.workload import ConfigureOptimizers, TrainEpoch
from prunery.spec.errors import InputError
from prunery.tuning.base import Pause, Session, Tuner, Window


@dataclass(frozen=True)
class UserTuner(Tuner):
    """Runs `train_epoch` or, without one, a plain loop over `train`."""

    configure_optimizers: ConfigureOptimizers
    train_epoch: TrainEpoch | None
    train: Feed | None
    accelerator: Accelerator
    pauses_part_way = False

    def start(self, candidate: Candidate, window: Window) -> "UserSession":
        return UserSession(self, candidate, window)


class UserSession(Session):
    """Steps the scheduler once an epoch. A killed call starts its trial again."""

    resumes = False

    def __init__(self, tuner: UserTuner, candidate: Candidate, window: Window) -> None:
        self._tuner, self._candidate, self._window = tuner, candidate, window
        self._epoch = 0
        self._loss: float | None = None
        made = tuner.configure_optimizers(candidate.network.body)
        parts: list[Any] = [*made, None] if isinstance(made, tuple | list) else [made, None]
        self._optimizer: Any = parts[0]
        self._scheduler: Any = parts[1]
        if len(parts) > 3 or isinstance(self._scheduler, Optimizer):
            raise InputError(
                "configure_optimizers_fn may return one optimizer and one scheduler. Join several "
                "as parameter groups, or in a SequentialLR.",
                field="configure_optimizers_fn",
            )
        self._refuse_foreign_parameters()
        for group in self._optimizer.param_groups:
            for key in group.keys() & {"lr", "initial_lr", "max_lr", "min_lr"}:
                group[key] *= window.lr_scale
        if hasattr(self._scheduler, "base_lrs"):
            self._scheduler.base_lrs = [lr * window.lr_scale for lr in self._scheduler.base_lrs]

    def train_epoch(
        self, epoch: float, seed: int, interrupted: Callable[[], bool]
    ) -> Iterator[Pause]:
        body, rate = self._candidate.network.train().body, self._optimizer.param_groups[0]["lr"]
        theirs = self._tuner.train_epoch
        if theirs:
            loss, fraction = theirs(body, self._optimizer, self._epoch), 1.0
        else:
            loss, fraction = self._plain_epoch(seed, interrupted)
        loss = None if loss is None else float(torch.as_tensor(loss).detach())
        self._epoch += 1
        self._loss = loss
        if self._scheduler is not None and not isinstance(self._scheduler, ReduceLROnPlateau):
            self._scheduler.step()
        yield Pause(fraction, loss, float(rate))

    def scored(self, value: float, higher_is_better: bool) -> None:
        """A plateau is judged by the loss, if it should fall and is known, or else by the score."""
        if isinstance(plateau := self._scheduler, ReduceLROnPlateau):
            if plateau.mode == "min" and self._loss is not None:
                plateau.step(self._loss)
            else:
                plateau.step(value if (plateau.mode == "max") == higher_is_better else -value)

    def _plain_epoch(self, seed: int, interrupted: Callable[[], bool]) -> tuple[float, float]:
        """The mean loss, and the fraction of the epoch that was trained."""
        network, train = self._candidate.network, self._tuner.train
        accelerator = replace(self._tuner.accelerator, bf16=False)
        if self._window.objective is None or train is None:
            raise ValueError("Training needs a loader and a loss, or the user's own loop.")
        losses, seen = [], 0
        for batch in train.shuffled(self._candidate.preprocessing, lambda: 0, seed):
            self._optimizer.zero_grad()
            loss = self._window.loss(network, batch.to(accelerator.device), accelerator)
            loss.backward()
            self._optimizer.step()
            losses.append(loss.item())
            if (seen := seen + len(batch)) < len(train) and interrupted():
                return fmean(losses), seen / len(train)
        return fmean(losses), 1.0

    def _refuse_foreign_parameters(self) -> None:
        """An optimizer of the original module would train that, and never the cut one."""
        groups = self._optimizer.param_groups if isinstance(self._optimizer, Optimizer) else []
        ours = set(map(id, self._candidate.network.parameters()))
        if not any(id(weights) in ours for group in groups for weights in group["params"]):
            raise InputError(
                "configure_optimizers_fn must return an optimizer, or an optimizer and a "
                "scheduler, for the parameters of the module that it is given.",
                field="configure_optimizers_fn",
            )
