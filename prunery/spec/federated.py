"""The `training.federated` section of a job."""

from typing import Literal, Self

from pydantic import Field, model_validator

from prunery.spec.base import Section, refusal


class Federation(Section):
    """Federated averaging over clients that are simulated on the worker's machine."""

    clients: int | None = Field(default=None, ge=1)
    """How many clients share the training split. Null: 100, or those that the data names."""
    fraction: float = Field(default=0.1, ge=1e-6, le=1)
    """The fraction of clients drawn for each round."""
    local_epochs: int = Field(default=1, ge=1, le=1_000_000)
    """Epochs that a client trains in a round."""
    batch_size: int = Field(default=10, ge=1)
    """Samples in a client's batch."""
    partition: Literal["iid", "shards", "dirichlet", "natural"] = "iid"
    """How the samples are dealt to the clients."""
    alpha: float | None = Field(default=None, gt=0, le=1e6)
    """The `dirichlet` partition's concentration: smaller is more skewed. Null: 0.5."""
    rounds_per_epoch: int | None = Field(default=None, ge=1, le=1_000_000)
    """Rounds that stand for one epoch. Null: 1 / fraction, rounded up."""

    @model_validator(mode="after")
    def _alpha_has_a_use(self) -> Self:
        if self.alpha is not None and self.partition != "dirichlet":
            raise refusal("alpha", f"It is for the dirichlet partition, not {self.partition}.")
        return self
