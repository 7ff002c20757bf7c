"""Parallel clients against serial ones, and memory against the number of clients."""

import resource
import time
from collections.abc import Iterator
from statistics import median

import psutil
import torch
from torch.nn import functional as F

from benchmarks.federated.experiments import Experiment, rounds
from benchmarks.optimizers.samples import Samples
from prunery.data.dataset import Dataset
from prunery.models.networks import Perceptron

TIMED_ROUNDS = 20


def plain_rounds(dataset: Dataset) -> Iterator[object]:
    """The default experiment as anyone would write it in torch, with nothing of Prunery's."""
    train, network = Samples.of(dataset.train), Perceptron((1, 28, 28), 10, [200, 200])
    clients = torch.randperm(len(train.labels)).chunk(100)
    while True:
        server, updates = {name: w.clone() for name, w in network.state_dict().items()}, []
        for number in torch.randperm(100)[:10].tolist():
            network.load_state_dict(server)
            optimizer = torch.optim.SGD(network.parameters(), lr=0.1)
            for rows in clients[number][torch.randperm(len(clients[number]))].split(10):
                optimizer.zero_grad()
                F.cross_entropy(network(train.inputs[rows]), train.labels[rows]).backward()
                optimizer.step()
            updates.append({name: w.clone() for name, w in network.state_dict().items()})
        yield network.load_state_dict({n: sum(u[n] for u in updates) / 10 for n in server})


def print_speed(dataset: Dataset, workers: int) -> None:
    """The ways take turns, so that a change in the machine's load meets them all."""
    ways = {
        "plain serial loop": plain_rounds(dataset),
        "1 worker": rounds(Experiment(), dataset, 1),
        f"{workers} workers": rounds(Experiment(), dataset, workers),
    }
    seconds: dict[str, list[float]] = {name: [] for name in ways}
    for _ in range(TIMED_ROUNDS):
        for name, way in ways.items():
            started = time.perf_counter()
            next(way)
            seconds[name].append(time.perf_counter() - started)
    plain, serial, *_ = map(median, seconds.values())
    print("\n| Clients run by | Seconds a round | Speed over the plain loop | Over 1 worker |")
    print("| --- | --- | --- | --- |")
    for name, times in seconds.items():
        took = median(times)
        print(f"| {name} | {took:.3f} | {plain / took:.2f} | {serial / took:.2f} |")


def print_memory(dataset: Dataset, workers: int) -> None:
    print("| Clients, all in one round | Peak MB, with the workers |\n| --- | --- |")
    for clients in (20, 100, 1000):
        way = rounds(Experiment(clients=clients, fraction=1), dataset, workers)
        next(way)
        # A high-water mark sees what was held in the middle of the round.
        print(f"| {clients} | {_peak_megabytes():.0f} |")
        del way


def _peak_megabytes() -> float:
    """This process's peak, and the pages that each worker does not share with it."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return peak + sum(child.memory_full_info().uss for child in psutil.Process().children()) / 2**20
