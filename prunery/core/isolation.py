"""Keeps a job from leaving traces in the process that runs it, which may be the user's own."""

import io
import logging
import random
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout

import numpy as np
import torch
from threadpoolctl import threadpool_limits

logger = logging.getLogger(__name__)


@contextmanager
def silenced() -> Iterator[None]:
    """Sends what libraries print to the debug log, and puts the random generators back."""
    chatter = io.StringIO()
    python_state, numpy_state = random.getstate(), np.random.get_state()
    disabled, fast_path = logging.root.manager.disable, torch.backends.mha.get_fastpath_enabled()
    logging.disable(logging.CRITICAL)
    # The fast path runs a transformer layer as one operator, which no converter knows.
    torch.backends.mha.set_fastpath_enabled(False)
    try:
        with (
            torch.random.fork_rng(devices=[]),
            warnings.catch_warnings(action="ignore"),
            redirect_stdout(chatter),
            redirect_stderr(chatter),
        ):
            yield
    finally:
        torch.backends.mha.set_fastpath_enabled(fast_path)
        logging.disable(disabled)
        random.setstate(python_state)
        np.random.set_state(numpy_state)
        if printed := chatter.getvalue().strip():
            logger.debug("%s", printed)


@contextmanager
def without_side_effects(device: torch.device) -> Iterator[None]:
    """No gradients, and random numbers that neither depend on the caller's nor consume them."""
    gpus = [device] if device.type == "cuda" else []
    with torch.random.fork_rng(gpus), torch.inference_mode(False), torch.no_grad():
        torch.default_generator.manual_seed(0)
        if gpus:
            with torch.cuda.device(device):
                torch.cuda.manual_seed(0)
        yield


@contextmanager
def limited_to(threads: int) -> Iterator[None]:
    """Cap the threads, and give the caller's random state and thread count back afterwards."""
    # A GPU may be visible and yet unusable, as with an old driver.
    gpus = range(torch.cuda.device_count() if torch.cuda.is_available() else 0)
    with torch_threads(threads), threadpool_limits(threads), torch.random.fork_rng(gpus):
        yield


@contextmanager
def torch_threads(threads: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def without_cudnn() -> Iterator[None]:
    """Not through `cudnn.flags`, which raises once a user has set `fp32_precision`."""
    before, torch.backends.cudnn.enabled = torch.backends.cudnn.enabled, False
    try:
        yield
    finally:
        torch.backends.cudnn.enabled = before
