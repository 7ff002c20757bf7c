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

from prunery.models.fit import check_inputs, refuse_probabilities, try_out
from prunery.models.hub.folders import CONFIG, model_folder, read_settings, require
from prunery.models.hub.labels import distinct_labels, head_serves, new_head_notices, tag_names
from prunery.models.network import Asked, Blueprint, Model, Network
from prunery.models.refusals import cause, refusal
from prunery.spec.errors import InputError
from prunery.spec.preprocessing import (
    Expectations,
    ImageSteps,
    InputSpec,
    OutputSpec,
    Preprocessing,
)
from prunery.spec.report import Notice
from prunery.spec.seams import TASK_FACTS, task_of_a_model
from prunery.spec.text import TokenizerSteps

PIXEL_TOLERANCE = 2 / 255
"""For the mean difference, as resampling may round otherwise."""
PROBLEMS = {"multilabel": "multi_label_classification", "values": "regression"}
"""transformers' names for what a head's numbers are, where they are not one class's logits."""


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
        from prunery.models.hub import loading, processors

        self._scratch, self._warnings = scratch, list[Notice]()
        self._loaded = loaded = loading.load_module(folder, asked)
        head, copied = loaded.head, Path(scratch.name, "processor")
        processors.copy_processor_files(folder, copied)
        names, kinds = zip(*head.outputs, strict=True)
        labels = distinct_labels(loaded.labels)
        labels = tag_names(labels, asked.classes) if head.has_tags else labels
        says = Expectations(
            output_names=list(names),
            task=task_of_a_model(head.task),
            kinds=list(kinds) if all(kinds) else None,
            derived=head.derivation(folder, loaded.module),
            classes=labels,
            usual_kind="multilabel" if labels and self._problem == PROBLEMS["multilabel"] else None,
        )
        reads_pairs = head.reads_pairs or (asked.reads_pairs and not says.derived)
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
        if TASK_FACTS[head.task].letterboxes and steps:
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
        refuse_probabilities(output)
        is_kept = head_serves(self.expectations.classes, output, self._problem == "regression")
        if loaded.head.labels == "replaceable" and not is_kept:
            head = loaded.replace_head(output.width or 1)
            loaded.module.config.problem_type = PROBLEMS.get(output.kind)
            warnings += new_head_notices(self.expectations.classes)
        names = [spec.name for spec in taken]
        network = HubCall(loaded.module, names, self.expectations.derived).eval()
        try_out(network, preprocessing.inputs)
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
            if not tokenizing.agree(tokenizing.for_each_text(network(*inputs)), theirs):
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

    @property
    def _problem(self) -> str | None:
        return self._loaded.module.config.problem_type


def _sides(steps: ImageSteps | None, fallback: int | list[int]) -> list[int]:
    size = (steps and (steps.crop or steps.resize)) or fallback
    return [size, size] if isinstance(size, int) else list(size)
