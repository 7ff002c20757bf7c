"""Built-in networks, sized from the data and optionally given the user's weights."""

import re
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from prunery.models.network import Model, Network
from prunery.models.networks import BuiltinNetwork, MnistCnn, Perceptron, ResNet8, TargetUnits
from prunery.spec.errors import InputError
from prunery.spec.model import ModelSource
from prunery.spec.preprocessing import Expectations, OutputSpec, Preprocessing
from prunery.spec.sources import Locate

SMALLEST_IMAGE_SIDE = 4


class BuiltinBlueprint:
    def __init__(self, source: ModelSource, locate: Locate) -> None:
        self._source = source
        self._weights = None if source.weights is None else _read(locate(source.weights))

    @property
    def expectations(self) -> Expectations:
        return Expectations()

    def build(self, preprocessing: Preprocessing, train_samples: int) -> Model:
        shape, output = self._one_input_and_output(preprocessing)
        body = self._sized(shape, len(output.classes or ()) or output.width or 1, train_samples)
        if output.mean and output.std and (self._weights is None or "units.std" in self._weights):
            body.units = TargetUnits(output.mean, output.std)
        if self._weights is not None:
            _load(body, self._weights, str(self._source.builtin))
        return Model(Network(body).eval(), trained=self._weights is not None)

    def _one_input_and_output(self, preprocessing: Preprocessing) -> tuple[list[int], OutputSpec]:
        inputs, outputs = preprocessing.inputs, preprocessing.outputs
        if len(inputs) != 1 or len(outputs) != 1:
            raise self._misfit(
                f"has one input and one output, but the data has {len(inputs)} and {len(outputs)}"
            )
        if outputs[0].kind == "probabilities":
            raise self._misfit("gives logits, not the probabilities that model.outputs says")
        return [size or 0 for size in inputs[0].shape[1:]], outputs[0]

    def _sized(self, shape: list[int], outputs: int, train_samples: int) -> BuiltinNetwork:
        name = self._source.builtin
        if name == "mnist_2nn":
            return Perceptron(shape, outputs, [200, 200])
        if name == "mlp":
            return Perceptron(shape, outputs, self._hidden_widths(train_samples))
        if len(shape) != 3 or min(shape[1:]) < SMALLEST_IMAGE_SIDE:
            raise self._misfit(
                f"takes images (channels, height, width) of at least {SMALLEST_IMAGE_SIDE} pixels "
                f"a side, but a sample has the shape {tuple(shape)}"
            )
        return (MnistCnn if name == "mnist_cnn" else ResNet8)(shape, outputs)

    def _hidden_widths(self, train_samples: int) -> list[int]:
        if self._source.hidden is not None:
            return self._source.hidden
        if self._weights is None:
            return [256, 256] if train_samples >= 2000 else [128, 128]
        layers = {
            int(found[1]): len(tensor)
            for name, tensor in self._weights.items()
            if (found := re.fullmatch(r"fc(\d+)\.weight", name)) and tensor.ndim == 2
        }
        return [layers[number] for number in sorted(layers)[:-1]]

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
