"""Running one round's clients, one after another or in worker processes."""

import gc
import json
import math
import mmap
import multiprocessing
import signal
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import astuple
from multiprocessing.connection import Connection
from typing import Protocol

import torch
from torch import Tensor

from prunery.tuning.federated.client import Client, Instructions, Update

Call = tuple[int, Instructions]
"""A client's number, and what to tell it."""
Answer = tuple[int, Update | str]
"""A client's number, and its update or why it has none."""

LONGEST_CAUSE = 300


class Cohort(Protocol):
    def fit(self, weights: Tensor, calls: Iterable[Call]) -> Iterator[Answer]:
        """Answers in the order of the calls. Use each update before asking for the next."""

    def close(self) -> None: ...


def gather(clients: Sequence[Client], workers: int) -> Cohort:
    """Forking is what lets workers share the data and the teacher without copying either.

    It is safe only on Linux, and autograd refuses it wherever it has started a GPU's threads.
    """
    if workers > 1 and sys.platform == "linux" and not torch.accelerator.is_available():
        return ForkedCohort(clients, workers)
    return SerialCohort(clients)


def _attempt(client: Client, weights: Tensor, instructions: Instructions) -> Update | str:
    try:
        update = client.fit(weights, instructions)
    except Exception as error:
        return f"{type(error).__name__}: {error}"[:LONGEST_CAUSE]
    if update.weights.shape != weights.shape or update.samples < 1:
        return "It returned the wrong number of weights, or no samples."
    if not update.weights.isfinite().all():
        return "It returned non-finite weights."
    return update if math.isfinite(update.loss) else "Its loss was not finite."


class SerialCohort:
    def __init__(self, clients: Sequence[Client]) -> None:
        self._clients = clients

    def fit(self, weights: Tensor, calls: Iterable[Call]) -> Iterator[Answer]:
        for number, instructions in calls:
            yield number, _attempt(self._clients[number], weights, instructions)

    def close(self) -> None:
        """Nothing is held."""


class ForkedCohort:
    """Workers are forked when first needed, use one thread each, and last until `close`."""

    def __init__(self, clients: Sequence[Client], workers: int) -> None:
        self._clients, self._size = clients, workers
        self._workers: list[_Worker] = []

    def fit(self, weights: Tensor, calls: Iterable[Call]) -> Iterator[Answer]:
        busy: deque[tuple[int, _Worker]] = deque()
        try:
            for turn, (number, instructions) in enumerate(calls):
                if len(busy) == self._size:
                    yield self._oldest(busy)
                worker = self._ready(turn % self._size, weights)
                worker.send(number, weights, instructions)
                busy.append((number, worker))
            while busy:
                yield self._oldest(busy)
        finally:
            if busy:  # Abandoned half way: the answers still to come belong to no round.
                self.close()

    def close(self) -> None:
        while self._workers:
            self._workers.pop().stop()

    def _oldest(self, busy: "deque[tuple[int, _Worker]]") -> Answer:
        answer = busy[0][1].receive()
        return busy.popleft()[0], answer

    def _ready(self, place: int, weights: Tensor) -> "_Worker":
        if place == len(self._workers) or not self._workers[place].alive:
            self._workers[place : place + 1] = [_Worker(self._clients, weights, self._workers)]
        return self._workers[place]


class _Worker:
    """A process, a pipe for short messages, and shared memory for one vector of weights."""

    def __init__(self, clients: Sequence[Client], like: Tensor, others: "list[_Worker]") -> None:
        self._weights = torch.frombuffer(mmap.mmap(-1, like.nbytes), dtype=like.dtype)
        context = multiprocessing.get_context("fork")
        self._pipe, far_end = context.Pipe()
        inherited = [worker._pipe for worker in (self, *others)]
        self._process = context.Process(
            target=_serve, args=(clients, self._weights, far_end, inherited), daemon=True
        )
        self._process.start()
        far_end.close()

    @property
    def alive(self) -> bool:
        return self._process.is_alive()

    def send(self, number: int, weights: Tensor, instructions: Instructions) -> None:
        self._weights.copy_(weights)
        with suppress(ConnectionError):  # `receive` reports the death.
            self._pipe.send_bytes(json.dumps([number, *astuple(instructions)]).encode())

    def receive(self) -> Update | str:
        try:
            answer = json.loads(self._pipe.recv_bytes())
        except (EOFError, ConnectionError):
            self._process.join()
            return f"Its process ended with exit code {self._process.exitcode}."
        return answer if isinstance(answer, str) else Update(self._weights, *answer)

    def stop(self) -> None:
        self._process.kill()
        self._process.join()
        self._pipe.close()


def _serve(
    clients: Sequence[Client], weights: Tensor, pipe: Connection, inherited: list[Connection]
) -> None:
    # Holding no end of the server's, the worker sees its pipe close if the server is killed.
    for end in inherited:
        end.close()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    gc.freeze()  # A collection would touch, and so copy, every inherited page.
    torch.set_num_threads(1)
    with suppress(EOFError, ConnectionError):
        while True:
            number, *instructions = json.loads(pipe.recv_bytes())
            update = _attempt(clients[number], weights, Instructions(*instructions))
            if isinstance(update, str):
                pipe.send_bytes(json.dumps(update).encode())
            else:
                weights.copy_(update.weights)
                pipe.send_bytes(json.dumps([update.samples, update.loss]).encode())
