"""One calling convention for every model: flat tensors in, a tuple of tensors out."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from torch import Tensor, nn
from torch.utils import _pytree as pytree

from prunery.spec.errors import InputError
from prunery.spec.preprocessing import Expectations, Preprocessing
from prunery.spec.report import Notice

GATES = {"lstm": 4, "gru": 3, "rnn_tanh": 1, "rnn_relu": 1}
"""By torch's recurrent function."""


class Network(nn.Module):
    """Wraps `body`, the user's own module, whose layer names are the ones in cuts and reports."""

    def __init__(self, body: nn.Module) -> None:
        super().__init__()
        self.body = body

    def call_body(self, *inputs: Tensor) -> Any:
        """The body's outputs in their own structure."""
        return self.body(*inputs)

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        try:
            outputs = self.call_body(*inputs)
        except IndexError as error:
            raise InputError(
                f"The model cannot take a sample of the data: {error}. Check that every id in the "
                "inputs is from the vocabulary that the model was trained with.",
                code="model_does_not_fit",
                field="dataset",
            ) from error
        return (outputs,) if isinstance(outputs, Tensor) else tensors_in(outputs)


def tensors_in(structure: Any) -> tuple[Tensor, ...]:
    return tuple(leaf for leaf in pytree.tree_leaves(structure) if isinstance(leaf, Tensor))


@dataclass(frozen=True)
class Model:
    """A network that fits a dataset, in eval mode."""

    network: Network
    trained: bool
    """False when a baseline has to be trained first."""
    new_head: str | None = None
    """The name of a fresh `nn.Linear` output layer on a trained body."""
    earlier_job: Path | None = None
    """The artifacts of the job that this one continues."""
    warnings: list[Notice] = field(default_factory=list)
    margin_loss: Callable[[Tensor], Tensor] | None = None
    """For a model that sets each class against the rest: the loss of each signed margin."""
    is_users_code: bool = False
    """Whether it is the user's own code, whose path through a trace may depend on the input."""
    stratified: bool = False
    """Whether each training batch should hold as many samples of every class."""
    fit: Callable[[nn.Module, Any, np.ndarray, bool], None] | None = None
    """Trains the body with no epochs: from features, labels and whether to balance the classes."""
    confirm_inputs: Callable[[list[Any], tuple[Tensor, ...]], None] | None = None
    """Refuses unless these inputs are what the model's own code makes of these texts or images."""
    hub_settings: dict[str, Any] = field(default_factory=dict)
    """A transformers model's config and its processors', by file name."""


@dataclass(frozen=True)
class Asked:
    """What a job says of a model's use, before the model has had its say."""

    task: str | None = None
    implied: str | None = None
    """By its metric or its labels."""
    reads_pairs: bool = False
    classes: list[str] | None = None


class Blueprint(Protocol):
    """A model that has been opened, but not yet fitted to the data's shape and labels."""

    @property
    def expectations(self) -> Expectations: ...

    def build(self, preprocessing: Preprocessing, train_samples: int) -> Model:
        """Raises `InputError` when the model and the data do not fit."""


def are_alike(got: Tensor, wanted: Tensor, tolerance: float, floor: float = 0.0) -> bool:
    """To within a share of the largest finite value. A NaN equals a NaN."""
    got, wanted = got.double(), wanted.double()
    largest = float(wanted.nan_to_num(0, 0, 0).abs().max()) if wanted.numel() else 0
    return got.shape == wanted.shape and got.allclose(wanted, 0, tolerance * largest + floor, True)


@contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    """Eval mode for a while; then each layer gets its own mode back."""
    modes = {layer: layer.training for layer in module.modules()}
    module.eval()
    try:
        yield
    finally:
        for layer, training in modes.items():
            layer.training = training
