"""A Hugging Face model as a job's model."""

import json
import logging
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch import Tensor

from prunery.models.fit import check_inputs, describe, misfit
from prunery.models.hub.folders import CONFIG, model_folder, read_settings, refusal, require
from prunery.models.hub.labels import are_the_same, distinct_labels, new_head_notices, tag_names
from prunery.models.network import Asked, Blueprint, Model, Network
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
from prunery.spec.seams import READERS
from prunery.spec.text import TokenizerSteps

PIXEL_TOLERANCE = 2 / 255
"""For the mean difference, as resampling may round otherwise."""


def open_hub_model(path: Path, asked: Asked) -> Blueprint:
    """`path` is a folder that `save_pretrained` wrote, or a zip of one."""
    scratch = TemporaryDirectory(prefix="prunery-hub-")
    try:
        folder = model_folder(path, Path(scratch.name, "unpacked"))
        if "pretrained_cfg" in read_settings(folder / CONFIG):
            require("timm", "timm")
            from prunery.models.hub.from_timm import TimmBlueprint

            return TimmBlueprint(folder, asked)
        require("transformers", "hub")
        return HubBlueprint(folder, scratch, asked)
    except InputError:
        raise
    except Exception as error:
        raise refusal(
            f"Cannot load the Hugging Face model ({cause(error)}). Check that it loads with "
            "from_pretrained(), and save it again with save_pretrained()."
        ) from error


class HubBlueprint:
    def __init__(self, folder: Path, scratch: TemporaryDirectory[str], asked: Asked) -> None:
        # transformers imports torchao, which complains of GPU kernels that nothing here needs.
        for name in ("torchao", "torch.utils._pytree"):
            logging.getLogger(name).setLevel(logging.ERROR)
        from prunery.models.hub import heads, loading, processors

        self._scratch, self._warnings = scratch, list[Notice]()
        self._loaded = loaded = loading.load_module(folder, asked)
        head, copied = loaded.head, Path(scratch.name, "processor")
        processors.copy_processor_files(folder, copied)
        names, kinds = zip(*head.outputs, strict=True)
        labels = distinct_labels(loaded.labels)
        labels = tag_names(labels, asked.classes) if head.task == "token_classification" else labels
        says = Expectations(
            output_names=list(names),
            task=head.task if head.task in READERS else None,
            kinds=list(kinds) if all(kinds) else None,
            derived=heads.derivation(head, folder, loaded.module),
            classes=None if head.task == "question_answering" else labels,
        )
        reads_pairs = head.task == "question_answering" or (asked.reads_pairs and not says.derived)
        self.expectations = self._with_inputs(says, copied, reads_pairs)

    def _with_inputs(self, says: Expectations, folder: Path, reads_pairs: bool) -> Expectations:
        from prunery.models.hub import processors, tokenizing

        module, head = self._loaded.module, self._loaded.head
        if head.takes == "text":
            self._tokenizer = tokenizing.HubTokenizer(folder, module, says.derived, reads_pairs)
            names = self._tokenizer.input_names
            inputs = [InputSpec(name=name, dtype="int64", shape=[None, None]) for name in names]
            return replace(says, inputs=inputs, tokenizer=folder)
        if head.takes == "sound":
            waves = InputSpec(name="input_values", dtype="float32", shape=[None, None])
            return replace(says, inputs=[waves], sound=processors.sound_steps(folder))
        channels = getattr(module.config, "num_channels", 3)
        self._processor = processors.image_processor(folder)
        steps = self._processor and processors.image_steps(self._processor, channels)
        if steps is None:
            message = (
                "The model has no preprocessor_config.json, so its images are only divided by 255 "
                "unless dataset.preprocessing gives the steps that it was trained with."
            )
            self._warnings.append(Notice(code="no_image_processor", message=message))
        sides: list[Any] = _sides(steps, getattr(module.config, "image_size", 224))
        if head.task == "detection" and steps:
            steps, sides = processors.for_a_detector(steps, self._processor), [None, None]
        pixels = InputSpec(name="pixel_values", dtype="float32", shape=[None, channels, *sides])
        first = int(bool(getattr(self._processor, "do_reduce_labels", False)))
        return replace(says, inputs=[pixels], image=steps, first_mask_value=first)

    def build(self, preprocessing: Preprocessing, train_samples: int) -> Model:
        from prunery.models.hub.heads import HubCall

        taken, loaded = self.expectations.inputs or [], self._loaded
        # Many image models take other sizes than their own, so only running one tells.
        any_size = [s.model_copy(update={"shape": [*s.shape[:2], None, None]}) for s in taken]
        check_inputs(any_size if loaded.head.takes == "image" else taken, preprocessing)
        output, head, warnings = preprocessing.outputs[0], None, list(self._warnings)
        may_change = loaded.head.task in ("classification", "token_classification")
        if may_change and not self._has_head_for(output):
            head = loaded.replace_head(output.width or 1)
            warnings += new_head_notices(self.expectations.classes)
        names = [spec.name for spec in taken]
        network = HubCall(loaded.module, names, self.expectations.derived).eval()
        _try_out(network, preprocessing.inputs)
        confirm = partial(self._confirm, network, preprocessing)
        return Model(
            network,
            head is None,
            new_head=head,
            warnings=warnings,
            confirm_inputs=confirm,
            hub_settings=self._settings(output),
        )

    def _settings(self, output: OutputSpec) -> dict[str, Any]:
        files = Path(self._scratch.name, "processor").glob("*_config.json")
        config = json.loads(self._loaded.module.config.to_json_string(use_diff=False))
        if len(names := output.classes or []) == self._loaded.module.config.num_labels:
            config |= {
                "id2label": dict(enumerate(names)),
                "label2id": {n: at for at, n in enumerate(names)},
            }
        return {file.name: read_settings(file) for file in files} | {CONFIG: config}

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
            if not tokenizing.are_alike(tokenizing.for_each_text(network(*inputs)), theirs):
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
        problem = self._loaded.module.config.problem_type
        if output.kind == "values":
            return len(own) == (output.width or len(own)) and (
                len(own) == 1 or problem == "regression"
            )
        if len(own) == 1:
            return output.width == 2 and output.kind == "logits" and problem != "regression"
        return are_the_same(output.classes, own)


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
