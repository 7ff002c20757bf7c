"""The `model` section of a job."""

import re
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, field_validator, model_validator

from prunery.spec.base import refusal
from prunery.spec.comparison import NO_NETWORKS
from prunery.spec.errors import InputError, suggestion
from prunery.spec.preprocessing import OutputKind
from prunery.spec.sources import Source

BuiltinModel = Literal[
    "mnist_2nn", "mnist_cnn", "resnet8", "mlp", "logistic_regression", "linear_svm"
]

HUB_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*", re.ASCII)


class ModelSource(Source):
    """The model to compress."""

    ORIGINS: ClassVar[tuple[str, ...]] = ("builtin", "id", "path", "hub", "job")

    builtin: BuiltinModel | None = None
    """A built-in model, sized from the data."""
    hub: str | None = Field(default=None, min_length=1, max_length=4096)
    """A Hugging Face model's name or, without a server, its folder."""
    job: str | None = Field(default=None, min_length=1, max_length=4096)
    """An earlier job whose result to compress further: its id or, without a server, its folder."""
    weights: Source | None = None
    """A safetensors file for a built-in model. Without it, the baseline is trained first."""
    hidden: list[Annotated[int, Field(ge=1, le=16384)]] | None = Field(
        default=None, min_length=1, max_length=32
    )
    """The widths of `mlp`'s hidden layers, in units. Null: from the weights or the data."""
    shift: float | None = Field(default=None, ge=0, le=100)
    """For `logistic_regression`: c in its loss ln(1 + exp(c - margin)). Null: 0."""
    stratified: bool = False
    """For `logistic_regression`: draw as many samples of each class for every batch."""
    outputs: OutputKind | list[OutputKind] | dict[str, OutputKind] | None = None
    """What each output holds, in order or by name. Required when there are several."""
    new_head: bool = False
    """Replace a `.pt2`'s last linear layer with one for the data's classes, and train it first."""

    @field_validator("builtin", mode="before")
    @classmethod
    def _can_be_delivered(cls, name: Any) -> Any:
        if name in NO_NETWORKS:
            raise ValueError(
                f"{name} cannot be compressed or exported. List it under compare.models, and run "
                "`prunery compare`."
            )
        return name

    @model_validator(mode="after")
    def _options_fit_the_origin(self) -> Self:
        if self.weights is not None and self.builtin is None:
            raise refusal("weights", "Only a built-in model takes separate weights.")
        if self.new_head and (self.builtin or self.hub or self.job):
            raise refusal("new_head", "Only a .pt2 takes it. A hub model gets one when needed.")
        if self.hidden is not None and self.builtin != "mlp":
            raise refusal("hidden", "Only the built-in mlp takes hidden widths.")
        for key, given in (("shift", self.shift is not None), ("stratified", self.stratified)):
            if given and self.builtin != "logistic_regression":
                raise refusal(key, "Only the built-in logistic_regression takes it.")
        return self


def kinds_by_name(
    kinds: OutputKind | list[OutputKind] | dict[str, OutputKind], names: list[str], field: str
) -> dict[str, OutputKind]:
    """In the order of `names`, without the outputs that `kinds` leaves out."""
    listed = [kinds] if isinstance(kinds, str) else kinds
    by_name = listed if isinstance(listed, dict) else dict(zip(names, listed, strict=False))
    if unknown := [name for name in by_name if name not in names]:
        cause = f"There is no output '{unknown[0]}'. {suggestion(unknown[0], names)}"
        raise InputError(cause, code="invalid_job", field=field)
    if len(by_name) < len(listed):
        raise InputError(
            f"The outputs are only {', '.join(names)}.", code="invalid_job", field=field
        )
    return {name: by_name[name] for name in names if name in by_name}
