"""A metric's value, with the samples behind it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Score:
    value: float
    samples: np.ndarray | None = None
    """One row for each sample, in a fixed order. None when only the value is known."""
    statistic: Callable[[np.ndarray], float] | None = None
    """Computes the metric from any selection of rows. None when it is their mean."""

    @classmethod
    def mean_of(cls, samples: np.ndarray) -> "Score":
        samples = samples.astype(np.float64)
        return cls(float(samples.mean()), samples)

    @classmethod
    def of(cls, samples: np.ndarray, statistic: Callable[[np.ndarray], float]) -> "Score":
        return cls(float(statistic(samples)), samples, statistic)
