"""What is varied, and one run of it."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import count, islice

import torch
from pydantic import BaseModel
from torch import Tensor
from torch.nn import functional as F

from benchmarks.optimizers.samples import Samples, thinned
from prunery.core.candidate import Candidate
from prunery.core.feed import Batch
from prunery.data.dataset import Dataset
from prunery.models.network import Network
from prunery.models.networks import MnistCnn, Perceptron
from prunery.spec.settings import Training
from prunery.tuning.base import Window
from prunery.tuning.federated.tuner import FederatedTuner

FRACTIONS = (0.1, 0.2, 0.5, 1.0)
QUICK_SAMPLES = 6000


@dataclass(frozen=True)
class Experiment:
    """The defaults are those of McMahan et al.: one local epoch of plain SGD at batch 10."""

    model: str = "mnist_2nn"
    partition: str = "iid"
    clients: int = 100
    fraction: float = 0.1
    lr: float = 0.1
    rounds: int = 50
    samples: int | None = None
    """None for the whole training split."""

    @property
    def name(self) -> str:
        return "-".join(map(str, vars(self).values()))


class Curve(BaseModel):
    validation: list[float]
    """Accuracy after each round."""
    test: float
    """Accuracy after the last."""

    def rounds_to(self, accuracy: float) -> int | None:
        return next((n for n, got in enumerate(self.validation, 1) if got >= accuracy), None)


@dataclass(frozen=True)
class Sweep:
    title: str
    goal: float
    """The accuracy whose first round is reported."""
    experiments: dict[str, Experiment]


def sweeps(full: bool) -> list[Sweep]:
    """The quick size runs all but the first two on a sample of the training split."""
    iid = Experiment(rounds=200) if full else Experiment(samples=QUICK_SAMPLES)
    shards, few = replace(iid, partition="shards"), replace(iid, clients=20)
    brief = iid if full else replace(iid, rounds=10)
    high, low = (0.97, 0.95) if full else (0.85, 0.7)
    return [
        Sweep("All of MNIST, IID", 0.97, {"mnist_2nn": Experiment(rounds=100)}),
        Sweep(
            "All of MNIST, shards", 0.95, {"mnist_2nn": Experiment(partition="shards", rounds=200)}
        ),
        Sweep(
            "Client fraction, IID", high, {f"{c:g}": replace(iid, fraction=c) for c in FRACTIONS}
        ),
        Sweep(
            "Client fraction, shards",
            low,
            {f"{c:g}": replace(shards, fraction=c) for c in FRACTIONS},
        ),
        Sweep("Clients", high, {f"{k}": replace(iid, clients=k) for k in (20, 100, 1000)}),
        Sweep(
            "Learning rate, 20 clients, IID",
            high,
            {f"{r}": replace(few, lr=r) for r in (0.1, 0.01)},
        ),
        Sweep(
            "Learning rate, 20 clients, shards",
            low,
            {f"{r}": replace(few, partition="shards", lr=r) for r in (0.1, 0.01)},
        ),
        Sweep("Network", high, {m: replace(brief, model=m) for m in ("mnist_2nn", "mnist_cnn")}),
    ]


def rounds(experiment: Experiment, dataset: Dataset, workers: int) -> Iterator[Network]:
    """The server's network after each round, without end."""
    torch.manual_seed(0)
    shape = (1, 28, 28)
    body = (
        MnistCnn(shape, 10) if experiment.model == "mnist_cnn" else Perceptron(shape, 10, [200] * 2)
    )
    candidate = Candidate(Network(body), dataset.preprocessing)
    training = Training.model_validate(
        {
            "optimizer": {"name": "sgd", "lr": experiment.lr, "momentum": 0},
            "threads": workers,
            "federated": {
                "clients": experiment.clients,
                "fraction": experiment.fraction,
                "partition": experiment.partition,
            },
        }
    )
    train = thinned(dataset.train, experiment.samples)
    with closing(FederatedTuner(train, training, workers)) as tuner:
        session = tuner.start(candidate, Window(_cross_entropy, epochs=None))
        for epoch in count():
            for _ in session.train_epoch(epoch, epoch, lambda: False):
                yield candidate.network


def run(experiment: Experiment, dataset: Dataset, workers: int) -> Curve:
    validation = Samples.of(thinned(dataset.validation, experiment.samples and 2000))
    scores = []
    for network in islice(rounds(experiment, dataset, workers), experiment.rounds):
        scores.append(validation.accuracy(network.body))
    return Curve(validation=scores, test=Samples.of(dataset.test).accuracy(network.body))


def _cross_entropy(network: Network, batch: Batch) -> Tensor:
    return F.cross_entropy(network(*batch.inputs)[0], batch.targets["output"])
