"""The client's side of a round: weights in, weights and a count out."""

from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from prunery.core.accelerator import Accelerator
from prunery.core.candidate import Candidate
from prunery.core.feed import Batch, SplitFeed
from prunery.data.dataset import Split
from prunery.optimizers.stepper import Stepper
from prunery.spec.federated import Federation
from prunery.spec.settings import Training
from prunery.tuning.base import Window, turn_dropout_off
from prunery.tuning.federated.weights import SharedWeights


@dataclass(frozen=True)
class Instructions:
    """What the server sends beside the weights."""

    seed: int
    progress: float | None
    """How far the round is through its annealing window, 0..1. None keeps the full step."""


@dataclass(frozen=True)
class Update:
    weights: Tensor
    samples: int
    """The client's number of training samples, which is its weight in the average."""
    loss: float


class Client(Protocol):
    """One holder of data. Whatever it raises leaves it out of that round."""

    def fit(self, weights: Tensor, instructions: Instructions) -> Update:
        """Train from the server's `weights`, a flat vector that must not be changed."""


class LocalTraining:
    """One working copy of the network, on which any number of simulated clients take turns."""

    def __init__(
        self,
        candidate: Candidate,
        window: Window,
        training: Training,
        federation: Federation,
        accelerator: Accelerator,
    ) -> None:
        self._network, self._preprocessing = deepcopy(candidate.network), candidate.preprocessing
        if window.copies_features:
            turn_dropout_off(self._network)
        self._weights = SharedWeights(self._network)
        self._window, self._training, self._federation = window, training, federation
        self._accelerator = accelerator

    def fit(self, samples: Split, weights: Tensor, instructions: Instructions) -> Update:
        self._weights.write(weights)
        self._network.train()
        size = self._federation.batch_size
        stepper = Stepper(
            self._network,
            self._training.optimizer,
            weight_decay=self._training.weight_decay,
            lr_scale=self._window.lr_scale,
            batch_size=size,
            samples=len(samples),
        )
        total, epochs = 0.0, self._federation.local_epochs
        with torch.random.fork_rng([]):
            torch.manual_seed(instructions.seed)
            for seed in range(instructions.seed, instructions.seed + epochs):
                for batch in SplitFeed(samples).shuffled(self._preprocessing, lambda: size, seed):
                    total += self._step(stepper, batch, instructions.progress) * len(batch)
        with stepper.evaluated():
            return Update(self._weights.read(), len(samples), total / (epochs * len(samples)))

    def _step(self, stepper: Stepper, batch: Batch, progress: float | None) -> float:
        loss = partial(self._window.loss, self._network, batch, self._accelerator)
        return stepper.step(loss, progress)


@dataclass(frozen=True)
class SimulatedClient:
    """Some rows of the training split, trained on this machine."""

    train: Split
    indices: np.ndarray
    local: LocalTraining

    def fit(self, weights: Tensor, instructions: Instructions) -> Update:
        return self.local.fit(self.train.subset(self.indices), weights, instructions)
