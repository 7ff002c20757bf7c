"""Fine-tuning in several processes, which each take a part of every batch.

Rank 0 runs the job, and makes every decision. The others only follow its orders to train. All see
the whole batch's loss and gradient, so their optimizers take the same steps, trials included.
"""

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeGuard

import torch
from torch import Tensor

from prunery.core.batch_norm import batch_norms
from prunery.core.candidate import Candidate
from prunery.core.evaluation import Predictor
from prunery.core.feed import Batch, SplitFeed, Tensors
from prunery.core.team import Team
from prunery.tuning.base import Pause, Session, Tuner, Window
from prunery.tuning.central import CentralSession, CentralTuner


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


def shared(tuner: Tuner, team: Team | None, describe: Callable[[Candidate, Window], Any]) -> Tuner:
    """The tuner itself, if there is no team or its batches cannot be divided."""
    return SharedTuner(tuner, team, describe) if team and _is_plain(tuner) else tuner


def _is_plain(tuner: Tuner) -> TypeGuard[CentralTuner]:
    """The sessions below would bypass a subclass's own."""
    return type(tuner) is CentralTuner


class _Sharing(CentralSession):
    def __init__(self, tuner: CentralTuner, candidate: Candidate, window: Window, team: Team):
        super().__init__(tuner, candidate, window)
        self._team = team
        window.prepare(team)

    def copy_buffers(self) -> None:
        """Each rank's batch norms have seen other samples."""
        for buffer in self._candidate.network.buffers():
            self._team.copy(buffer)

    @torch.no_grad()
    def answer(self, mixed: bool, parts: list[Tensors] | None = None) -> list[Tensors]:
        """Every rank's outputs for its part of a batch."""
        accelerator, own = self._tuner.accelerator, self._team.dealt(parts)
        with accelerator.mixed_precision() if mixed else nullcontext():
            outputs = accelerator.predictor(self._candidate.network)(*own)
        return self._team.gathered(tuple(output.cpu() for output in outputs))

    def _step(self, batch: Batch, progress: float | None) -> float:
        own = self._own_part(batch)
        share = 1 / self._team.size if own is batch else len(own) / len(batch)
        loss = partial(self._loss, own.to(self._tuner.accelerator.device))
        return self._stepper.step(loss, progress, partial(self._team.combine, share))

    def _own_part(self, batch: Batch) -> Batch:
        """Batch norm needs two samples, so a very small batch is taken whole by all. A user's
        loader gives each rank batches of its own."""
        team = self._team
        if len(batch) >= 2 * team.size and isinstance(self._tuner.train, SplitFeed):
            return batch.part(slice(team.rank, None, team.size))
        return batch

    def _refresh_batch_norms(self) -> None:
        super()._refresh_batch_norms()
        norms = batch_norms(self._candidate.network)
        pairs = ((norm.running_mean, norm.running_var) for norm in norms)
        self._team.average([each for pair in pairs for each in pair if each is not None])


class _Leading(_Sharing):
    def train_epoch(
        self, epoch: float, seed: int, interrupted: Callable[[], bool]
    ) -> Iterator[Pause]:
        self._team.order("epoch", epoch, seed)
        self._team.is_in_a_step = True
        for pause in super().train_epoch(epoch, seed, lambda: self._team.agreed(interrupted())):
            self._team.is_in_a_step = False
            yield pause
            self._team.order("go on")
            self._team.is_in_a_step = pause.fraction < 1

    def predictor(self, alone: Predictor) -> Predictor:
        self._team.order("buffers")
        self.copy_buffers()
        size = self._team.size

        def together(*inputs: Tensor) -> Tensors:
            if len(inputs[0]) < size:
                return alone(*inputs)
            # A view would be sent with the whole batch behind it.
            pieces = ([part.clone() for part in each.tensor_split(size)] for each in inputs)
            mixed = torch.is_autocast_enabled(self._tuner.accelerator.device.type)
            self._team.order("answer", mixed)
            answers = self.answer(mixed, list(zip(*pieces, strict=True)))
            return tuple(map(torch.cat, zip(*answers, strict=True)))

        # An output of no known kind may not have a row for each sample.
        kinds = {output.kind for output in self._candidate.preprocessing.outputs}
        return alone if "values" in kinds else together

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._team.order("load", state)
        super().load_state_dict(state)


def follow(
    tuner: Tuner, team: Team, rebuild: Callable[[Any], tuple[Candidate, Window]]
) -> tuple[Any, ...]:
    """Until rank 0 says that it is done. Returns its last words."""
    if not _is_plain(tuner):
        return team.order()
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
            case ("buffers",):
                session.copy_buffers()
            case ("answer", mixed):
                session.answer(mixed)
            case last:
                return last
