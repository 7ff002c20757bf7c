"""Write a module as the `.pt2` file that a job takes."""

import traceback
from collections.abc import Iterable, Mapping
from contextlib import suppress
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from pydantic import ValidationError
from torch import nn
from torch.export import ExportedProgram

from prunery.models.example_call import (
    ExampleCall,
    register_dataclasses,
    require_batch,
    require_module,
    tensors_and_places,
)
from prunery.models.names import leaf_names, output_names
from prunery.models.network import Network, evaluating, tensors_in
from prunery.models.pt2.embedded import Embedded, save_program
from prunery.models.pt2.reader import read_pt2
from prunery.models.refusals import cause
from prunery.models.tracing import capture, export_program
from prunery.models.unwrapping import unwrapped_copy
from prunery.spec.errors import InputError
from prunery.spec.preprocessing import ImageSteps, InputSpec, SoundSteps, class_count


def export_model(
    module: nn.Module,
    example_input: Any,
    path: str | PathLike[str],
    *,
    preprocessing: ImageSteps | Mapping[str, Any] | None = None,
    classes: Iterable[Any] | None = None,
) -> Path:
    """Export `module` in eval mode with a dynamic batch, and leave it as it was.

    `example_input` is a batch of any size: a tensor, a tuple of arguments, or a dict of keyword
    arguments (or the one dict that `forward` takes). `preprocessing` has the keys of a job's
    `dataset.preprocessing`, and `classes` are the labels in the order of the outputs, or a mapping
    between labels and their positions. A job uses both unless it gives its own.
    """
    require_module(module)
    image, sound = raw_steps(preprocessing)
    labels = None if classes is None else labels_in_order(classes)

    with suppress(TypeError, RuntimeError):  # What cannot be copied is exported as it is.
        module = unwrapped_copy(module)
    network = ExampleCall(module, example_input)
    tensors, places = tensors_and_places(network.arguments.arguments)
    require_batch(tensors)
    if image and all(tensor.ndim < 3 for tensor in tensors):
        cause = "preprocessing holds steps for images, and the module takes none. Scale the values"
        raise InputError(f"{cause} inside the module instead.", field="preprocessing")
    inputs = [
        InputSpec(name=name, dtype="", shape=[None, *tensor.shape[1:]])
        for name, tensor in zip(leaf_names(places), tensors, strict=True)
    ]
    input_names = [spec.name for spec in inputs]
    try:
        with evaluating(module), torch.no_grad():
            outputs = network.call_body(*(tensor.clone() for tensor in tensors))
        register_dataclasses(outputs)
        names = output_names(tensors_and_places(outputs)[1])
        if not names:
            raise TypeError("it returns no tensor, nor a tuple or dict of tensors")
        try:
            program = export_program(network, tensors, inputs, names)
        except Exception:
            # `len(x)` or `view(1, -1)` ties a model to its batch, from which lifting frees it.
            lifted = _lifted(capture(network, tensors, input_names, names))
            program = export_program(lifted, tensors, inputs, names)
    except Exception as error:
        raise InputError(
            f"Cannot export {type(module).__name__} for a batch of any size ({_why(error)}). "
            "Check that it runs on the example, which needs a batch axis first, and neither packs "
            "sequences nor branches on a tensor's values. prunery.compress(...) takes a module "
            "that branches.",
            code="export_failed",
        ) from error
    if labels and len(sizes := tensors_in(outputs)[0].shape) == 2:
        fits = len(labels) in (sizes[1], class_count(sizes[1]))
        if len(names) == 1 and not fits:
            cause = f"The module has {sizes[1]} outputs, but classes lists {len(labels)}."
            raise InputError(cause, field="classes")
    embedded = Embedded(
        input_names=input_names, output_names=names, image=image, sound=sound, classes=labels
    )
    save_program(program, Path(path), embedded)
    return Path(path)


def raw_steps(given: Any) -> tuple[ImageSteps | None, SoundSteps | None]:
    """A `preprocessing` argument is for images unless it has a `sample_rate`."""
    try:
        if isinstance(given, Mapping) and "sample_rate" in given:
            return None, SoundSteps.model_validate(given)
        return None if given is None else ImageSteps.model_validate(given), None
    except ValidationError as error:
        raise InputError.from_validation(error) from None


def labels_in_order(classes: Any) -> list[str]:
    if isinstance(classes, Mapping):
        # Both torchvision's `class_to_idx` and transformers' `id2label`.
        positions = range(len(classes))
        names = classes if set(classes) == set(positions) else {v: k for k, v in classes.items()}
        classes = [names[at] for at in positions] if set(names) == set(positions) else None
    if classes is None or isinstance(classes, str | set | frozenset):
        raise InputError(
            "`classes` must give the order of the outputs: as a list, or as a dict between "
            "labels and their positions from 0.",
            field="classes",
        )
    labels = list(map(str, classes.tolist() if isinstance(classes, torch.Tensor) else classes))
    if len(set(labels)) < len(labels):
        raise InputError("A class is listed twice in `classes`.", field="classes")
    return labels


def _why(error: Exception) -> str:
    """The cause, and the line of the user's own code that met it."""
    if isinstance(error, InputError):
        tied = error.code == "fixed_batch"
        return "its answers depend on the size of the batch" if tied else str(error)
    libraries = (Path(torch.__file__).parent, Path(__file__).parents[1])
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        file = Path(frame.filename)
        if frame.name == "forward" and not any(map(file.is_relative_to, libraries)):
            return f"{cause(error)}, at line {frame.lineno} of {file.name}"
    return cause(error)


def _lifted(program: ExportedProgram) -> Network:
    with TemporaryDirectory() as folder:
        save_program(program, path := Path(folder, "model.pt2"), Embedded())
        return Network(read_pt2(path).body)
