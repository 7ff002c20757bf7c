"""Fine-tuning on pooled data."""

import math
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from prunery.core.accelerator import Accelerator
from prunery.core.batch_norm import batch_norms, reestimate_batch_norms
from prunery.core.candidate import Candidate
from prunery.core.feed import Batch, Feed
from prunery.optimizers.stepper import Stepper
from prunery.spec.settings import Training
from prunery.tuning.base import Pause, Session, Tuner, Window, can_be_averaged, turn_dropout_off
from prunery.tuning.constants import (
    AVERAGE_EVERY,
    AVERAGE_RECENCY,
    BATCH_NORM_BATCHES,
    FEWEST_SAMPLES_FOR_BATCH_NORMS,
    FEWEST_STEPS,
    LARGE_TABLE,
)


@dataclass(frozen=True)
class CentralTuner(Tuner):
    """`pauses` is how many times an epoch offers its model for scoring.

    A `pretrained` model keeps its batch-norm statistics when there are too few samples to improve
    on them.
    """

    train: Feed
    training: Training
    batch_size: int
    accelerator: Accelerator
    pauses: int
    pretrained: bool

    @property
    def freezes_batch_norms(self) -> bool:
        return self.pretrained and len(self.train) < FEWEST_SAMPLES_FOR_BATCH_NORMS

    def start(self, candidate: Candidate, window: Window) -> "CentralSession":
        return CentralSession(self, candidate, window)


class CentralSession(Session):
    """Trains a copy, and gives the candidate the running average of the copy's weights.

    The average is about as good as an annealed model at any moment, so a rate can pass long
    before its window ends.
    """

    def __init__(self, tuner: CentralTuner, candidate: Candidate, window: Window) -> None:
        if window.objective is None:
            raise ValueError("Central training needs a loss.")
        self._tuner, self._candidate, self._window = tuner, candidate, window
        self._live = deepcopy(candidate.network).train()
        if window.copies_features:
            _for_copying(self._live)
        self._steps = self._averaged = 0
        self._is_averaged = list(map(can_be_averaged, _tensors(self._live)))
        norms = batch_norms(self._live)
        for norm in norms:
            norm.train(not tuner.freezes_batch_norms)
        self._trains_batch_norms = bool(norms) and not tuner.freezes_batch_norms
        self._stepper = Stepper(
            self._live,
            tuner.training.optimizer,
            weight_decay=tuner.training.weight_decay,
            lr_scale=window.lr_scale,
            batch_size=tuner.batch_size,
            samples=len(tuner.train),
        )

    def train_epoch(
        self, epoch: float, seed: int, interrupted: Callable[[], bool]
    ) -> Iterator[Pause]:
        tuner, epochs, total = self._tuner, self._window.epochs, len(self._tuner.train)
        batches = tuner.train.shuffled(
            self._candidate.preprocessing, self._stepper.batch_size, seed
        )
        seen, losses, step_sizes, pauses = 0, 0.0, 0.0, self._pauses((epochs or 0) - epoch)

        def pause(fraction: float) -> Pause:
            self._average()
            if self._trains_batch_norms:
                self._refresh_batch_norms()
            return Pause(fraction, losses / max(seen, 1), step_sizes / max(seen, 1))

        for batch in batches:
            if len(batch) == 1 and self._trains_batch_norms:
                continue
            if not (batch.is_labelled or self._window.has_teacher):
                seen += len(batch)
                continue
            progress = (epoch + min(seen / total, 1)) / epochs if epochs else None
            loss = self._step(batch, progress)
            seen, self._steps = seen + len(batch), self._steps + 1
            losses += loss * len(batch)
            step_sizes += self._stepper.step_size * len(batch)
            if seen < total and (interrupted() or not math.isfinite(loss)):
                yield pause(seen / total)
            elif pauses and pauses[0] <= seen / total < 1:
                yield pause(pauses.pop(0))
            elif self._steps % AVERAGE_EVERY == 0:
                self._average()
        yield pause(1.0)

    def state_dict(self) -> dict[str, Any]:
        return {
            "live": dict(self._live.state_dict()),
            "stepper": self._stepper.state_dict(),
            "steps": self._steps,
            "averaged": self._averaged,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._live.load_state_dict(state["live"])
        self._stepper.load_state_dict(state["stepper"])
        self._steps, self._averaged = state["steps"], state["averaged"]

    def _step(self, batch: Batch, progress: float | None) -> float:
        return self._stepper.step(
            partial(self._loss, batch.to(self._tuner.accelerator.device)), progress
        )

    def _pauses(self, window_end: float) -> list[float]:
        """Fractions of this epoch. A light cut heals in a few steps, so the first come sooner."""
        tuner = self._tuner
        even = [number / tuner.pauses for number in range(1, tuner.pauses)]
        steps = len(tuner.train) / tuner.pauses / self._stepper.batch_size()
        sooner = [part / tuner.pauses for part in (1 / 4, 1 / 2) if part * steps >= FEWEST_STEPS]
        end = [window_end] if 0 < window_end < 1 else []
        return sorted({*even, *end, *([] if self._steps else sooner)})

    def _refresh_batch_norms(self) -> None:
        """Averaged weights have statistics of their own, which are not the average statistics."""
        tuner, size = self._tuner, self._tuner.batch_size
        batches = tuner.train.sample(self._candidate.preprocessing, BATCH_NORM_BATCHES * size, size)
        inputs = (self._own_part(batch).to(tuner.accelerator.device).inputs for batch in batches)
        reestimate_batch_norms(self._candidate.network, inputs)

    def _own_part(self, batch: Batch) -> Batch:
        return batch

    def _loss(self, batch: Batch) -> Tensor:
        return self._window.loss(self._live, batch, self._tuner.accelerator)

    @torch.no_grad()
    def _average(self) -> None:
        share = (AVERAGE_RECENCY + 1) / (self._averaged + AVERAGE_RECENCY + 1)
        self._averaged += 1
        average, live = self._candidate.network, self._live
        with self._stepper.evaluated():
            each = zip(_tensors(average), _tensors(live), self._is_averaged, strict=True)
            for old, new, is_averaged in each:
                old.lerp_(new, share) if is_averaged else old.copy_(new)


def _for_copying(network: nn.Module) -> None:
    """A word's vector is the teacher's own already, and moving those that the data holds would
    part them from those that it lacks."""
    turn_dropout_off(network)
    for module in network.modules():
        if isinstance(module, nn.Embedding) and module.num_embeddings >= LARGE_TABLE:
            module.weight.requires_grad_(False)


def _tensors(network: nn.Module) -> list[Tensor]:
    return [*network.parameters(), *network.buffers()]


def pauses_for(train_samples: int, scored_samples: int, batch_size: int) -> int:
    """As many as keep scoring well below the cost of the training between two of them."""
    affordable = round(0.75 * train_samples / scored_samples)
    return max(1, min(affordable, train_samples // (FEWEST_STEPS * batch_size), 8))
