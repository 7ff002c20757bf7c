"""The `training.optimizer` section of a job."""

import reprlib
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, ValidationError, model_validator

from prunery.spec.base import Section, refusal
from prunery.spec.errors import InputError, suggestion

LARGEST_BATCH = 1_000_000


class AdaptiveSgdOptions(Section):
    """Backtracking SGD with momentum. It needs no learning rate."""

    name: Literal["adaptive_sgd"] = "adaptive_sgd"
    """The optimizer."""
    momentum: float = Field(default=0.9, ge=0, lt=1)
    """How much of the last direction is kept, as a fraction."""
    backtrack_every: int = Field(default=32, ge=1)
    """Steps between two searches for the Lipschitz constant, each of which costs forward passes."""
    whiten: bool | None = None
    """Whether to whiten small layers' gradients. Null: in convolutional networks only."""


class Backtracking(Section):
    """What the variants of Spokoiny's method share."""

    name: str
    """The optimizer."""
    lipschitz: float = Field(default=10.0, gt=0)
    """L: the first guess of the gradient's Lipschitz constant."""
    tolerance: float = Field(default=1e-3, gt=0)
    """eps: the accuracy sought, in the loss's units. It must be below variance / lipschitz."""
    variance: float = Field(default=0.5, gt=0)
    """D0: a lower estimate of the variance of one sample's gradient."""
    min_batch_size: int = Field(default=32, ge=1, le=LARGEST_BATCH)
    """The fewest samples in a batch. The method sizes its own, in place of training.batch_size."""
    max_batch_size: int = Field(default=1024, ge=1, le=LARGEST_BATCH)
    """The most samples in a batch."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.tolerance >= (bound := self.variance / self.lipschitz):
            raise refusal("tolerance", f"It must be below variance / lipschitz, {bound:g}.")
        if self.min_batch_size > self.max_batch_size:
            raise refusal(
                "min_batch_size", f"It must not exceed max_batch_size, {self.max_batch_size}."
            )
        return self


class SpokoinyOptions(Backtracking):
    """Spokoiny's adaptive stochastic gradient method, which finds its own step and batch size."""

    name: Literal["spokoiny"] = "spokoiny"
    """The optimizer."""


class RestartedSpokoinyOptions(Backtracking):
    """Spokoiny's method in stages, for strongly convex losses."""

    name: Literal["spokoiny_restarts"] = "spokoiny_restarts"
    """The optimizer."""
    stage_steps: int = Field(default=100, ge=1)
    """Steps in a stage. The next starts from their average, with half the tolerance."""


class MirrorSpokoinyOptions(Backtracking):
    """Spokoiny's method as mirror descent in a p-norm."""

    name: Literal["spokoiny_mirror"] = "spokoiny_mirror"
    """The optimizer."""
    p: float = Field(default=1.5, ge=1.1, le=2)
    """The norm's order. 2 is the plain method, and lower favours sparse weights."""


class Accelerated(Section):
    """What the variants of A2Grad share."""

    name: str
    """The optimizer."""
    beta: float = Field(default=10.0, ge=0)
    """How strongly the gradients' noise shortens the step."""
    lipschitz: float = Field(default=10.0, gt=0)
    """L: the gradient's Lipschitz constant."""


class A2GradOptions(Accelerated):
    """Adaptive and accelerated stochastic gradient (arXiv:1810.00553)."""

    name: Literal["a2grad_uniform", "a2grad_incremental"] = "a2grad_uniform"
    """The optimizer, with its way of weighing past gradients."""


class ExponentialA2GradOptions(Accelerated):
    """A2Grad with an exponential moving average of the gradients' noise."""

    name: Literal["a2grad_exponential"] = "a2grad_exponential"
    """The optimizer."""
    rho: float = Field(default=0.5, ge=0, lt=1)
    """How much of the moving average is kept at each step, as a fraction."""


class SgdOptions(Section):
    """Stochastic gradient descent with heavy-ball momentum."""

    name: Literal["sgd"] = "sgd"
    """The optimizer."""
    lr: float = Field(default=0.01, gt=0)
    """The learning rate."""
    momentum: float = Field(default=0.9, ge=0, lt=1)
    """How much of the last direction is kept, as a fraction."""
    nesterov: bool = False
    """Whether to use Nesterov's form of momentum."""

    @model_validator(mode="after")
    def _nesterov_has_momentum(self) -> Self:
        if self.nesterov and not self.momentum:
            raise refusal("nesterov", "It needs a momentum above 0.")
        return self


class AdagradOptions(Section):
    """AdaGrad."""

    name: Literal["adagrad"] = "adagrad"
    """The optimizer."""
    lr: float = Field(default=0.01, gt=0)
    """The learning rate."""
    eps: float = Field(default=1e-10, gt=0)
    """Added to the denominator."""


Decay = Annotated[float, Field(ge=0, lt=1)]


class AdamOptions(Section):
    """Adam, AMSGrad, or AdamW, which decouples `training.weight_decay` from the gradient."""

    name: Literal["adam", "amsgrad", "adamw"] = "adam"
    """The optimizer."""
    lr: float = Field(default=0.001, gt=0)
    """The learning rate."""
    betas: tuple[Decay, Decay] = (0.9, 0.999)
    """How much of the running gradient and of its square is kept at each step, as fractions."""
    eps: float = Field(default=1e-8, gt=0)
    """Added to the denominator."""


AnyOptions = (
    AdaptiveSgdOptions
    | SpokoinyOptions
    | RestartedSpokoinyOptions
    | MirrorSpokoinyOptions
    | A2GradOptions
    | ExponentialA2GradOptions
    | SgdOptions
    | AdagradOptions
    | AdamOptions
)
OPTIONS_BY_NAME: dict[str, type[AnyOptions]] = {
    name: options
    for options in get_args(AnyOptions)
    for name in get_args(options.model_fields["name"].annotation)
}


def parse_optimizer(given: Any) -> AnyOptions:
    """Picks the section by name. Left to pydantic, the name would appear in errors' locations."""
    if isinstance(given, AnyOptions):
        return given
    if not isinstance(given, dict):
        raise ValueError("It must be a mapping, such as {name: adam, lr: 0.001}.")
    name = given.get("name", "adaptive_sgd")
    name = name[:80] if isinstance(name, str) else reprlib.repr(name)
    if name not in OPTIONS_BY_NAME:
        nearest = suggestion(name.lower(), OPTIONS_BY_NAME)
        raise refusal("name", f"Unknown optimizer '{name}'. {nearest}")
    options = OPTIONS_BY_NAME[name]
    if "lr" in given and "lr" not in options.model_fields:
        raise refusal("lr", f"{name} has no learning rate. Remove it, or name sgd or adam.")
    return options.model_validate(given)


OptimizerOptions = Annotated[
    AnyOptions, Field(discriminator="name"), BeforeValidator(parse_optimizer)
]


def check_options(kind: type[AnyOptions], **given: float) -> None:
    """For an optimizer that is built in Python, with no job around it."""
    try:
        kind.model_validate(given)
    except ValidationError as error:
        raise InputError.from_validation(error) from None
