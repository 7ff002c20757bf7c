"""Built-in networks, sized from the data and optionally given the user's weights."""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from prunery.models.fit import refuse_probabilities
from prunery.models.linear import fit_svm, shifted_logistic, squared_hinge
from prunery.models.network import Model, Network
from prunery.models.networks import BuiltinNetwork, MnistCnn, Perceptron, ResNet8, TargetUnits
from prunery.models.term_networks import TermPerceptron
from prunery.spec.errors import InputError
from prunery.spec.model import ModelSource
from prunery.spec.preprocessing import Expectations, OutputSpec, Preprocessing
from prunery.spec.sources import Locate
from prunery.spec.text import TermSteps

SMALLEST_IMAGE_SIDE = 4
LINEAR_MODELS = ("logistic_regression", "linear_svm")


class BuiltinBlueprint:
    """`locate` is needed only for a source that has weights."""

    def __init__(self, source: ModelSource, locate: Locate | None) -> None:
        self._source = source
        self._weights = _read(locate(source.weights)) if source.weights and locate else None

    @property
    def expectations(self) -> Expectations:
        """Given weights fix the number of classes, even if the data lacks one of them."""
        layers = self._widths_in_weights()
        return Expectations(output_widths=[layers[-1]] if layers else None)

    def build(self, preprocessing: Preprocessing, train_samples: int) -> Model:
        source, output = self._source, self._one_output(preprocessing)
        body = self._sized(
            preprocessing, len(output.classes or ()) or output.width or 1, train_samples
        )
        if output.mean and output.std and (self._weights is None or "units.std" in self._weights):
            body.units = TargetUnits(output.mean, output.std)
        if self._weights is not None:
            _load(body, self._weights, str(source.builtin))
        model = Model(Network(body).eval(), trained=self._weights is not None)
        if source.builtin == "linear_svm":
            return replace(model, margin_loss=squared_hinge, fit=None if model.trained else fit_svm)
        if source.builtin == "logistic_regression":
            loss = partial(shifted_logistic, source.shift or 0.0)
            return replace(model, margin_loss=loss, stratified=source.stratified)
        return model

    def _one_output(self, preprocessing: Preprocessing) -> OutputSpec:
        inputs, outputs = preprocessing.inputs, preprocessing.outputs
        if (len(inputs) != 1 and preprocessing.text is None) or len(outputs) != 1:
            raise self._misfit(
                f"has one input and one output, but the data has {len(inputs)} and {len(outputs)}"
            )
        refuse_probabilities(outputs[0])
        if self._source.builtin in LINEAR_MODELS and outputs[0].kind != "logits":
            raise self._misfit(f"chooses one class, and cannot predict {outputs[0].kind}")
        return outputs[0]

    def _sized(self, preprocessing: Preprocessing, outputs: int, samples: int) -> BuiltinNetwork:
        name, text = self._source.builtin, preprocessing.text
        shape = [size or 0 for size in preprocessing.inputs[0].shape[1:]]
        if name in ("mnist_cnn", "resnet8"):
            if len(shape) != 3 or min(shape[1:]) < SMALLEST_IMAGE_SIDE:
                raise self._misfit(
                    f"takes images (channels, height, width) of at least {SMALLEST_IMAGE_SIDE} "
                    f"pixels a side, but a sample has the shape {tuple(shape)}"
                )
            return (MnistCnn if name == "mnist_cnn" else ResNet8)(shape, outputs)
        if isinstance(text, TermSteps):
            return TermPerceptron(len(text.vocabulary), outputs, self._hidden_widths([64]))
        return Perceptron(
            shape, outputs, self._hidden_widths([256 if samples >= 2000 else 128] * 2)
        )

    def _hidden_widths(self, default: list[int]) -> list[int]:
        if self._source.builtin != "mlp":
            return [] if self._source.builtin in LINEAR_MODELS else [200, 200]
        if self._source.hidden is None and self._weights is not None:
            return self._widths_in_weights()[:-1]
        return self._source.hidden or default

    def _widths_in_weights(self) -> list[int]:
        """The outputs of each fully connected layer, in order."""
        layers = {
            int(found[1] or 0): tensor.numel()
            for name, tensor in (self._weights or {}).items()
            if (found := re.fullmatch(r"(?:terms|fc(\d*))\.bias", name))
        }
        return [layers[number] for number in sorted(layers)]

    def _misfit(self, cause: str) -> InputError:
        return InputError(
            f"The built-in {self._source.builtin} {cause}. Use mlp for plain features, or bring "
            "your own model as a .pt2 file.",
            code="model_does_not_fit",
            field="model.builtin",
        )


def _read(path: Path) -> dict[str, Tensor]:
    try:
        return load_file(path)
    except (SafetensorError, OSError) as error:
        raise _bad_weights(
            f"{path.name} is not a safetensors file ({error}). Pickled weights are never opened. "
            "Write one with safetensors.torch.save_file(model.state_dict(), 'weights.safetensors')."
        ) from None


def _load(body: nn.Module, weights: dict[str, Tensor], model: str) -> None:
    wanted = body.state_dict()
    for name, tensor in weights.items():
        if name not in wanted:
            raise _bad_weights(
                f"The weights hold '{name}', which {model} lacks. Its tensors are "
                f"{', '.join(list(wanted)[:8])}{', ...' if len(wanted) > 8 else ''}."
            )
        if tensor.shape != wanted[name].shape:
            raise _bad_weights(
                f"The tensor '{name}' has the shape {tuple(tensor.shape)}, but {model} needs "
                f"{tuple(wanted[name].shape)} for this data. Use the data that it was trained on."
            )
        if not torch.isfinite(tensor.float()).all():
            raise _bad_weights(f"The tensor '{name}' holds NaN or infinity.")
    for name in wanted:
        if name not in weights and not name.endswith("num_batches_tracked"):
            raise _bad_weights(f"The weights lack the tensor '{name}', which {model} needs.")
    body.load_state_dict(weights, strict=False)


def _bad_weights(message: str) -> InputError:
    return InputError(message, code="invalid_weights", field="model.weights")
