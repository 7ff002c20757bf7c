import os
import signal
import subprocess
import sys
from contextlib import closing

import psutil
import pytest
import torch

from prunery.tuning.federated.client import Instructions, Update
from prunery.tuning.federated.cohort import ForkedCohort

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Workers are forked on Linux only.")


class Adder:
    """Adds its number to the weights, and gives its process id as the loss."""

    def __init__(self, number):
        self.number = number

    def fit(self, weights, instructions):
        return Update(weights + self.number, samples=1, loss=os.getpid())


class Crasher:
    def fit(self, weights, instructions):
        os.kill(os.getpid(), signal.SIGKILL)


def answers(cohort, numbers):
    return cohort.fit(torch.zeros(3), [(number, Instructions(0, None)) for number in numbers])


def test_the_same_two_processes_serve_every_round_until_closed():
    with closing(ForkedCohort([Adder(n) for n in range(5)], workers=2)) as cohort:
        rounds = [{int(update.loss) for _, update in answers(cohort, range(5))} for _ in range(3)]
    assert rounds[0] == rounds[1] == rounds[2]
    assert len(rounds[0] - {os.getpid()}) == 2
    assert not any(map(psutil.pid_exists, rounds[0]))


def test_a_crash_costs_only_the_client_that_caused_it():
    with closing(ForkedCohort([Adder(0), Crasher(), Adder(2), Adder(3)], workers=2)) as cohort:
        results = [
            update if isinstance(update, str) else update.weights[0].item()
            for _, update in answers(cohort, range(4))
        ]
    assert results == [0, "Its process ended with exit code -9.", 2, 3]


def test_an_abandoned_round_leaves_no_answer_for_the_next():
    with closing(ForkedCohort([Adder(n) for n in range(5)], workers=2)) as cohort:
        with closing(answers(cohort, [0, 1, 2])) as abandoned:
            next(abandoned)
        assert [update.weights[0].item() for _, update in answers(cohort, [3, 4])] == [3, 4]


def test_workers_end_when_their_server_is_killed():
    script = (
        "from tests.tuning.federated.test_cohort import *\n"
        "cohort = ForkedCohort([Adder(0), Adder(1)], workers=2)\n"
        "print(*(int(update.loss) for _, update in answers(cohort, [0, 1])), flush=True)\n"
        "os.kill(os.getpid(), signal.SIGKILL)"
    )
    # The workers inherit the output pipe, so this returns only once they have let go of it.
    server = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=300)
    assert server.returncode == -signal.SIGKILL
    assert len(set(server.stdout.split())) == 2
