"""Keeps the converters from leaving traces in the process that calls them."""

import io
import logging
import random
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from unittest.mock import patch

import numpy as np
import torch

logger = logging.getLogger(__name__)


@contextmanager
def secluded() -> Iterator[None]:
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
            # ONNX's tracer prints the whole graph when it fails, from C++, past any redirection.
            patch("torch._C._jit_onnx_log", print, create=True),
        ):
            yield
    finally:
        torch.backends.mha.set_fastpath_enabled(fast_path)
        logging.disable(disabled)
        random.setstate(python_state)
        np.random.set_state(numpy_state)
        if printed := chatter.getvalue().strip():
            logger.debug("%s", printed)
