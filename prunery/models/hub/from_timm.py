"""A timm model as a job's model, with its own preprocessing."""

import re
from functools import partial
from pathlib import Path
from typing import Any

import timm
import torch
from safetensors.torch import load_file
from timm.data import ImageNetInfo, infer_imagenet_subset

from prunery.models.fit import check_inputs, refuse_probabilities, try_out
from prunery.models.hub.folders import CONFIG, read_settings, shards
from prunery.models.hub.labels import distinct_labels, head_serves, new_head_notices, silenced_head
from prunery.models.network import Asked, Model, Network
from prunery.models.refusals import refusal
from prunery.spec.limits import MAX_PARAMETERS, check_limit
from prunery.spec.preprocessing import Expectations, ImageSteps, InputSpec, Preprocessing
from prunery.spec.seams import READERS, TASK_FACTS

NOT_ARCHITECTURE = ("pretrained", "checkpoint", "cache")
"""Arguments that start so would make timm read other files."""


class TimmBlueprint:
    def __init__(self, folder: Path, asked: Asked) -> None:
        settings, task = read_settings(folder / CONFIG), asked.task or asked.implied
        name, own = settings["architecture"], settings["pretrained_cfg"]
        if not re.fullmatch(r"\w+", name) or not timm.is_model(name):
            raise refusal(f"timm {timm.__version__} has no model {name!r}.", "unsupported_model")
        embeds = task is not None and TASK_FACTS[task].is_a_bare_body
        if task in READERS and not embeds:
            raise refusal(f"A timm model classifies or embeds, and does not do {task}.")
        given, count = (
            settings.get("model_args", {}),
            settings.get("num_classes", own["num_classes"]),
        )
        options = {key: given[key] for key in given if not key.startswith(NOT_ARCHITECTURE)}
        make = partial(timm.create_model, name, **options | {"num_classes": count})
        with torch.device("meta"):
            size = sum(weights.numel() for weights in make().parameters())
        check_limit("The model", size, MAX_PARAMETERS, "parameters")
        self._module: Any = make().eval()
        self._module.load_state_dict(
            {k: v for file in shards(folder) for k, v in load_file(file).items()}
        )
        if embeds:
            self._module.reset_classifier(0)
        channels, height, width = own["input_size"]
        side = int(height / own.get("crop_pct", 1))
        steps = ImageSteps(
            resize=side if own.get("crop_mode", "center") == "center" else (side, side),
            crop=(height, width),
            crop_rounding="even",
            interpolation=own.get("interpolation", "bicubic"),
            mean=own["mean"],
            std=own["std"],
        )
        self.expectations = Expectations(
            [InputSpec(name="x", dtype="float32", shape=[None, channels, None, None])],
            ["embedding" if embeds else "logits"],
            task=task if embeds else None,
            image=steps,
            classes=None if embeds else distinct_labels(self._labels(settings, count)),
        )

    def build(self, preprocessing: Preprocessing, train_samples: int) -> Model:
        check_inputs(self.expectations.inputs or [], preprocessing)
        (output,), own = preprocessing.outputs, self.expectations.classes
        network = Network(self._module).eval()
        refuse_probabilities(output)
        try_out(network, preprocessing.inputs)
        if output.kind == "embedding" or head_serves(own, output):
            return Model(network, True)
        self._module.reset_classifier(output.width or 1)
        found = self._module.get_classifier()
        *twins, last = found if isinstance(found, tuple) else (found,)
        for twin in twins:
            silenced_head(twin)
        head = next(name for name, layer in self._module.named_modules() if layer is last)
        return Model(network.eval(), False, new_head=head, warnings=new_head_notices(own))

    def _labels(self, settings: dict[str, Any], count: int) -> list[str] | None:
        if names := settings.get("label_names"):
            return list(map(str, names))
        if subset := infer_imagenet_subset(self._module):
            describe = ImageNetInfo(subset).index_to_description
            return [describe(at).partition(",")[0] for at in range(count)]
        return [str(at) for at in range(count)] or None
