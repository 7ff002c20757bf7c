import os
import tempfile

# Tests run side by side, so each process, and each that it starts, keeps to one core.
os.environ["OMP_NUM_THREADS"] = "1"

# Timings that a test takes must not stay on the machine.
os.environ["XDG_CACHE_HOME"] = (CACHE := tempfile.TemporaryDirectory()).name

import random

import numpy as np
import pytest
import torch

import prunery  # noqa: F401  (turns telemetry off before any test imports OpenVINO)

SEED = int(os.environ.get("TEST_SEED", "0"))


def reseed():
    random.seed(SEED)
    np.random.seed(SEED)
    torch.manual_seed(SEED)


# What a module, a fixture or a test draws must not depend on which of them ran before it.
def pytest_collectstart():
    reseed()


@pytest.hookimpl(tryfirst=True)
def pytest_fixture_setup():
    reseed()


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_call():
    reseed()
