"""Checks that a model with fixed inputs and outputs fits the data."""

import math
from collections.abc import Sequence

import torch

from prunery.models.network import Network
from prunery.models.refusals import MODEL_FAULTS, cause, refusal
from prunery.spec.errors import InputError
from prunery.spec.preprocessing import InputSpec, OutputSpec, Preprocessing, class_count


def misfit(message: str) -> InputError:
    return refusal(message, "model_data_mismatch")


def check_inputs(taken: Sequence[InputSpec], preprocessing: Preprocessing) -> None:
    given = preprocessing.inputs
    if len(taken) != len(given):
        raise misfit(
            f"The model's inputs are {_names(taken)}, but the data gives {_names(given)}. "
            "For several inputs, use an .npz with an array `x.NAME` for each."
        )
    for wanted, got in zip(taken, given, strict=True):
        if wanted.dtype != got.dtype:
            raise misfit(
                f"The model's input '{wanted.name}' takes {wanted.dtype}, but the data gives "
                f"{got.dtype}. Convert the data, or export the model with an example like it."
            )
        sizes = zip(wanted.shape, got.shape, strict=False)
        if len(wanted.shape) != len(got.shape) or any(a not in (None, b) for a, b in sizes):
            raise misfit(
                f"The model's input '{wanted.name}' takes {describe(wanted.shape)}, but the data "
                f"gives {describe(got.shape)}. {_remedy(preprocessing)}"
            )


def check_output(spec: OutputSpec, shape: Sequence[int]) -> None:
    """`shape` is that of one sample's output."""
    count = math.prod(shape)
    if spec.width is None or count == spec.width:
        return
    has = f"The model's output '{spec.name}' is {describe([None, *shape])}"
    if spec.kind == "values":
        if list(shape[-1:]) != [spec.width]:
            raise misfit(
                f"{has}, but the data has {spec.width} target(s) for each sample. If the model is "
                "a classifier, choose a classification metric."
            )
    elif sum(size > 1 for size in shape) > 1:
        raise misfit(
            f"{has}, which is not one score for each class. If the model does not "
            "classify, set task: segmentation or detection."
        )
    elif class_count(count) != spec.width or spec.kind == "multilabel":
        raise misfit(
            f"{has}, but the data has {spec.width} classes. List the model's classes, in order, "
            "in dataset.classes or, for regression, set budget.metric to mae, rmse or r2."
        )


def refuse_probabilities(spec: OutputSpec) -> None:
    """For a model that is known to end in a linear layer."""
    if spec.kind == "probabilities":
        raise misfit("The model gives logits, not the probabilities that model.outputs says.")


def describe(shape: Sequence[int | None]) -> str:
    return f"({', '.join(['batch', *('any' if n is None else str(n) for n in shape[1:])])})"


def _names(specs: Sequence[InputSpec]) -> str:
    return ", ".join(f"'{spec.name}'" for spec in specs)


def _remedy(preprocessing: Preprocessing) -> str:
    if preprocessing.image is not None:
        return "Set dataset.preprocessing.resize and .crop to the model's size."
    if preprocessing.table is not None:
        return "List other columns in dataset.ignore; a text column gives a feature per category."
    return "Reshape the data, or export the model with an example like it."


def try_out(network: Network, inputs: list[InputSpec]) -> None:
    """For a model that does not say which sizes it takes."""
    example = [
        torch.ones([1, *(size or 4 for size in spec.shape[1:])], dtype=getattr(torch, spec.dtype))
        for spec in inputs
    ]
    try:
        with torch.no_grad():
            network(*example)
    except MODEL_FAULTS as error:
        raise misfit(
            f"The model cannot run on '{inputs[0].name}' of {describe(inputs[0].shape)} "
            f"({cause(error)}). Leave out dataset.preprocessing to use the model's own."
        ) from error
