"""Fine-tuning by federated averaging, over clients simulated on this machine."""

import math
from collections.abc import Callable, Iterator
from statistics import fmean
from typing import Any

import numpy as np

from prunery.core.accelerator import ON_THE_CPU, Accelerator
from prunery.core.candidate import Candidate
from prunery.data.dataset import Split
from prunery.spec.errors import InputError
from prunery.spec.settings import Training
from prunery.tuning.base import Exchange, Pause, Session, Tuner, Window
from prunery.tuning.constants import HOPELESS_CLIENTS
from prunery.tuning.federated.client import Instructions, LocalTraining, SimulatedClient
from prunery.tuning.federated.cohort import Call, Cohort, gather
from prunery.tuning.federated.partitions import partition
from prunery.tuning.federated.server import run_round
from prunery.tuning.federated.weights import SharedWeights


class FederatedTuner(Tuner):
    """Raises `InputError` if the split cannot be dealt as `training.federated` asks.

    Up to `threads` clients train at once. The result does not depend on how many.
    """

    def __init__(
        self, train: Split, training: Training, threads: int, accelerator: Accelerator = ON_THE_CPU
    ) -> None:
        self._accelerator = accelerator
        self._train, self._training, self._threads = train, training, threads
        assert training.federated is not None
        self._federation = training.federated
        self._parts = partition(train, self._federation, training.seed)
        self._cohort: Cohort | None = None

    @property
    def clients(self) -> int:
        return len(self._parts)

    @property
    def clients_per_round(self) -> int:
        return max(1, round(self._federation.fraction * self.clients))

    @property
    def rounds_per_epoch(self) -> int:
        chosen = self._federation.rounds_per_epoch
        return chosen or math.ceil(round(1 / self._federation.fraction, 9))

    def chosen(self) -> dict[str, Any]:
        return {
            "training.federated.clients": self.clients,
            "training.federated.rounds_per_epoch": self.rounds_per_epoch,
        }

    def bytes_per_round(self, candidate: Candidate) -> int:
        """Sent to and from the clients in a round that none fails."""
        return 2 * self.clients_per_round * SharedWeights(candidate.network).bytes

    def start(self, candidate: Candidate, window: Window) -> "FederatedSession":
        self.close()
        local = LocalTraining(
            candidate, window, self._training, self._federation, self._accelerator
        )
        clients = [SimulatedClient(self._train, part, local) for part in self._parts]
        self._cohort = gather(clients, min(self._threads, self.clients_per_round))
        return FederatedSession(self, self._cohort, candidate, window.epochs)

    def draw(self, rng: np.random.Generator, progress: float | None) -> list[Call]:
        """One round's clients, largest first, so that those who train together end together."""
        drawn = rng.choice(self.clients, self.clients_per_round, replace=False).tolist()
        drawn.sort(key=lambda number: -len(self._parts[number]))
        return [(number, Instructions(int(rng.integers(2**32)), progress)) for number in drawn]

    def close(self) -> None:
        if self._cohort is not None:
            self._cohort.close()


class FederatedSession(Session):
    """Pauses after each round. Clients start their optimizers afresh, so little is kept."""

    def __init__(
        self, tuner: FederatedTuner, cohort: Cohort, candidate: Candidate, epochs: float | None
    ) -> None:
        self._tuner, self._cohort = tuner, cohort
        self._network, self._epochs = candidate.network, epochs
        self._failed: set[int] | None = set()
        """The clients that have failed, until the first one succeeds."""

    def train_epoch(
        self, epoch: float, seed: int, interrupted: Callable[[], bool]
    ) -> Iterator[Pause]:
        rng, rounds = np.random.default_rng(seed), self._tuner.rounds_per_epoch
        losses = []
        for done in range(rounds):
            progress = (epoch + done / rounds) / self._epochs if self._epochs else None
            first, *others = self._tuner.draw(rng, progress)
            calls = (call for call in (first, *others) if call is first or not interrupted())
            exchange = run_round(SharedWeights(self._network), self._cohort, calls)
            self._refuse_if_hopeless(exchange)
            if exchange.loss is not None:
                losses.append(exchange.loss)
            loss = fmean(losses) if losses else math.nan
            yield Pause((done + 1) / rounds, loss, exchange=exchange)

    def state_dict(self) -> dict[str, Any]:
        return {"failed": None if self._failed is None else sorted(self._failed)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._failed = None if state["failed"] is None else set(state["failed"])

    def _refuse_if_hopeless(self, exchange: Exchange) -> None:
        if exchange.clients or self._failed is None:
            self._failed = None
            return
        self._failed.update(exchange.left_out)
        if len(self._failed) >= min(self._tuner.clients, HOPELESS_CLIENTS):
            number, cause = next(iter(exchange.left_out.items()))
            raise InputError(
                f"All {len(self._failed)} clients that were drawn failed. Client {number}: {cause} "
                "If they diverge, lower training.optimizer.lr.",
                code="all_clients_failed",
                field="training.federated",
            )
