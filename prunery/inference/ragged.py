"""Padding for rows of different lengths that are stored end to end."""

import numpy as np


def padded(starts: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which places of a padded batch are filled, and where each of their values is stored.

    Row i lies from `starts[i]` to `starts[i + 1]`. A batch is at least one place wide.
    """
    lengths = starts[rows + 1] - starts[rows]
    steps = np.arange(lengths.max(initial=1))
    filled = steps < lengths[:, None]
    return filled, (starts[rows][:, None] + steps)[filled]
