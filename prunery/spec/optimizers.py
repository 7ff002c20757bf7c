"""The `training.optimizer` section of a job."""

from typing import Literal

from prunery.spec.base import Section


class AdaptiveSgdOptions(Section):
    """Backtracking SGD with momentum. It needs no learning rate."""

    name: Literal["adaptive_sgd"] = "adaptive_sgd"
    """The optimizer."""


OptimizerOptions = AdaptiveSgdOptions
