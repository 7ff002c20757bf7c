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
    def of(
        cls, samples: np.ndarray, statistic: Callable[[np.ndarray], float] | None = None
    ) -> "Score":
        value = samples.mean(dtype=np.float64) if statistic is None else statistic(samples)
        return cls(float(value), samples, statistic)

    @property
    def rows(self) -> np.ndarray:
        if self.samples is None:
            raise ValueError("This score has no per-sample values.")
        return self.samples

    @property
    def is_a_proportion(self) -> bool:
        """Whether each sample is simply right or wrong."""
        return self.statistic is None and bool(np.isin(self.rows, (0, 1)).all())

    def on(self, selection: np.ndarray) -> "Score":
        return Score.of(self.rows[selection], self.statistic)
