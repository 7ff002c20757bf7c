"""A Hugging Face image or text classifier as a job's model."""

import logging
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch import Tensor

from prunery.models.example_call import ExampleCall
from prunery.models.fit import check_inputs, describe, misfit
from prunery.models.hub.folders import model_folder, refusal, require_transformers
from prunery.models.network import Model, Network
from prunery.models.pt2.refusals import cause
from prunery.spec.errors import InputError
from prunery.spec.preprocessing import (
    Expectations,
    ImageSteps,
    InputSpec,
    OutputSpec,
    Preprocessing,
)
from prunery.spec.report import Notice
from prunery.spec.text import TokenizerSteps

PIXEL_TOLERANCE = 2 / 255
"""For the mean difference, as resampling may round otherwise."""


class HubBlueprint:
    """`path` is a folder that `save_pretrained` wrote, or a zip of one."""

    def __init__(self, path: Path) -> None:
        require_transformers()
        self._scratch = TemporaryDirectory(prefix="prunery-hub-")
        self._warnings: list[Notice] = []
        try:
            self.expectations = self._open(path, Path(self._scratch.name))
        except InputError:
            raise
        except Exception as error:
            raise refusal(
                f"Cannot load the Hugging Face model ({cause(error)}). Check that it loads with "
                "from_pretrained(), and save it again with save_pretrained()."
            ) from error

    def _open(self, path: Path, scratch: Path) -> Expectations:
        # transformers imports torchao, which complains of GPU kernels that nothing here needs.
        for name in ("torchao", "torch.utils._pytree"):
            logging.getLogger(name).setLevel(logging.ERROR)
        from prunery.models.hub import classifier, processors, tokenizing

        folder, copied = model_folder(path, scratch / "unpacked"), scratch / "processor"
        self._classifier = classifier.load_classifier(folder)
        config, labels = self._classifier.module.config, self._classifier.labels
        # Classes must be distinct, and ImageNet has two called 'crane'.
        first: dict[str, int] = {}
        classes = labels and [
            label if first.setdefault(label, index) == index else f"{label} ({index})"
            for index, label in enumerate(labels)
        ]
        processors.copy_processor_files(folder, copied)
        if self._classifier.reads_text:
            self._tokenizer = tokenizing.HubTokenizer(copied, self._classifier.module)
            names = self._tokenizer.input_names
            inputs = [InputSpec(name=name, dtype="int64", shape=[None, None]) for name in names]
            return Expectations(inputs, ["logits"], classes=classes, tokenizer=copied)
        channels = getattr(config, "num_channels", 3)
        self._processor = processors.image_processor(copied)
        steps = self._processor and processors.image_steps(self._processor, channels)
        if steps is None:
            message = (
                "The model has no preprocessor_config.json, so its images are only divided by 255 "
                "unless dataset.preprocessing gives the steps that it was trained with."
            )
            self._warnings.append(Notice(code="no_image_processor", message=message))
        sides = _sides(steps, getattr(config, "image_size", 224))
        pixels = InputSpec(name="pixel_values", dtype="float32", shape=[None, channels, *sides])
        return Expectations([pixels], ["logits"], image=steps, classes=classes)

    def build(self, preprocessing: Preprocessing, train_samples: int) -> Model:
        taken = self.expectations.inputs or []
        # Many image models take other sizes than their own, so only running one tells.
        any_size = [s.model_copy(update={"shape": [*s.shape[:2], None, None]}) for s in taken]
        check_inputs(taken if self._classifier.reads_text else any_size, preprocessing)
        (output,) = preprocessing.outputs
        head, warnings = None, list(self._warnings)
        if not self._has_head_for(output):
            head = self._classifier.replace_head(output.width or 1)
            if own := self.expectations.classes:
                shown = ", ".join(map(repr, own[:2])) + ", ..." * (len(own) > 2)
                message = (
                    f"The model's labels ({shown}) are not "
                    "the data's, so it gets a new head and is trained first. To keep its "
                    "head, label the data with the model's names, or their positions from 0."
                )
                warnings.append(Notice(code="new_head", message=message))
        keywords = {spec.name: torch.empty(0) for spec in taken}
        network = ExampleCall(self._classifier.module, keywords).eval()
        _try_out(network, preprocessing.inputs)
        confirm = partial(self._confirm, network, preprocessing)
        return Model(
            network, head is None, new_head=head, warnings=warnings, confirm_inputs=confirm
        )

    @torch.no_grad()
    def _confirm(
        self,
        network: Network,
        steps: Preprocessing,
        originals: list[Any],
        inputs: tuple[Tensor, ...],
    ) -> None:
        from prunery.models.hub import processors, tokenizing

        if isinstance(steps.text, TokenizerSteps):
            theirs = self._tokenizer.logits(
                originals, steps.text.tokenizer["truncation"]["max_length"]
            )
            if not tokenizing.are_alike(network(*inputs)[0], theirs):
                raise refusal(
                    "On texts of the data, the model's tokenizer.json gives other answers than "
                    "transformers does. Tokenize them yourself, and use prunery.compress.",
                    "unsupported_model",
                )
        elif steps.image is not None and steps.image == self.expectations.image:
            scale = torch.tensor(steps.image.std).view(-1, 1, 1)
            for image, ours in zip(originals, inputs[0], strict=True):
                theirs = torch.as_tensor(self._processor(image)["pixel_values"][0])
                if (
                    ours.shape != theirs.shape
                    or ((ours - theirs) * scale).abs().mean() > PIXEL_TOLERANCE
                ):
                    raise processors.unlike_processor(self._processor, "it gives other pixels")

    def _has_head_for(self, output: OutputSpec) -> bool:
        own = self.expectations.classes
        if own is None:
            return False
        problem = self._classifier.module.config.problem_type
        if output.kind == "values":
            return len(own) == output.width and (len(own) == 1 or problem == "regression")
        if len(own) == 1:
            return output.width == 2 and output.kind == "logits" and problem != "regression"
        return _folded(output.classes or []) == _folded(own)


def _folded(labels: list[str]) -> list[str]:
    return [label.strip().casefold() for label in labels]


def _sides(steps: ImageSteps | None, fallback: int | list[int]) -> list[int]:
    size = (steps and (steps.crop or steps.resize)) or fallback
    return [size, size] if isinstance(size, int) else list(size)


def _try_out(network: Network, inputs: list[InputSpec]) -> None:
    example = [
        torch.ones([1, *(size or 4 for size in spec.shape[1:])], dtype=getattr(torch, spec.dtype))
        for spec in inputs
    ]
    try:
        with torch.no_grad():
            network(*example)
    except (RuntimeError, ValueError, IndexError) as error:
        raise misfit(
            f"The model cannot run on '{inputs[0].name}' of {describe(inputs[0].shape)} "
            f"({cause(error)}). Leave out dataset.preprocessing to use the model's own."
        ) from error
