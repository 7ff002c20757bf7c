"""From a job's `training.optimizer` to the optimizer itself."""

from collections.abc import Callable
from functools import partial
from typing import Any

from torch import Tensor, optim

from prunery.optimizers.a2grad import A2Grad
from prunery.optimizers.adaptive_sgd import AdaptiveSGD
from prunery.optimizers.geometry import PNorm
from prunery.optimizers.spokoiny import RestartedSpokoiny, Spokoiny
from prunery.spec.optimizers import OptimizerOptions


def _mirror_spokoiny(params: list[Tensor], *, p: float, **options: Any) -> Spokoiny:
    return Spokoiny(params, geometry=PNorm(p), **options)


FACTORIES: dict[str, Callable[..., optim.Optimizer]] = {
    "adaptive_sgd": AdaptiveSGD,
    "spokoiny": Spokoiny,
    "spokoiny_restarts": RestartedSpokoiny,
    "spokoiny_mirror": _mirror_spokoiny,
    "a2grad_uniform": partial(A2Grad, weighting="uniform"),
    "a2grad_incremental": partial(A2Grad, weighting="incremental"),
    "a2grad_exponential": partial(A2Grad, weighting="exponential"),
    "sgd": partial(optim.SGD, foreach=True),
    "adagrad": partial(optim.Adagrad, foreach=True),
    "adam": partial(optim.Adam, foreach=True),
    "amsgrad": partial(optim.Adam, amsgrad=True, foreach=True),
    "adamw": partial(optim.AdamW, foreach=True),
}


def build_optimizer(
    parameters: list[Tensor], options: OptimizerOptions, weight_decay: float = 0.0
) -> optim.Optimizer:
    """Each option is the constructor's keyword of the same name."""
    keywords = options.model_dump(exclude={"name"})
    return FACTORIES[options.name](parameters, weight_decay=weight_decay, **keywords)
