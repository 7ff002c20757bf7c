"""Build a transformers classifier from a config and safetensors files."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import load_file
from torch import nn

from prunery.models.hub.folders import CONFIG, read_settings, refusal
from prunery.spec.limits import check_limit

MAX_PARAMETERS = 2 * 10**9
MAX_LAYERS = 1000
REUSABLE_HEADS = (
    *("SequenceClassification", "ImageClassification"),
    *("MaskedLM", "CausalLM", "PreTraining", "MaskedImageModeling", "ConditionalGeneration"),
)
"""A classifier's, and those of pre-training, which nobody deploys in place of a classifier."""
HEAD_NAMES = ("classifier", "pre_classifier", "score", "head", "classification_head")


@dataclass(frozen=True)
class Classifier:
    module: Any
    """A `PreTrainedModel` that returns its logits alone."""
    reads_text: bool
    labels: list[str] | None
    """None when its head is not trained."""

    def replace_head(self, width: int) -> str:
        """Puts in a fresh output layer, and returns its name."""
        linear = [item for item in self.module.named_modules() if isinstance(item[1], nn.Linear)]
        name, old = linear[-1]
        self.module.set_submodule(name, nn.Linear(old.in_features, width))
        self.module.config.num_labels = self.module.num_labels = width
        return name


def load_classifier(folder: Path) -> Classifier:
    # What it would print about missing weights is checked below.
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    config = _config(folder)
    _refuse_other_tasks(config)
    reads_text = type(config) not in transformers.MODEL_FOR_IMAGE_CLASSIFICATION_MAPPING
    kind = _class_for(config, reads_text)
    with torch.device("meta"):
        check_limit("The model", kind(config).num_parameters(), MAX_PARAMETERS, "parameters")
    # Given a folder, transformers could be led to a pickle, an adapter's base or a kernel's code.
    weights = {name: tensor for file in _shards(folder) for name, tensor in load_file(file).items()}
    module, found = kind.from_pretrained(
        None, config=config, state_dict=weights, dtype=torch.float32, output_loading_info=True
    )
    missing = sorted(found["missing_keys"])
    body = f"{module.base_model_prefix}."
    if lacking := [key for key in missing if key.startswith(body) and ".pooler." not in key]:
        raise refusal(f"The model's weights lack {lacking[0]}. Save it again, whole.")
    unused = [key for key in found["unexpected_keys"] if key.split(".")[0] in HEAD_NAMES]
    if unused and kind.__name__ in (config.architectures or ()):
        raise refusal(
            f"The model's head has weights, such as {min(unused)}, that {kind.__name__} has no "
            "place for. Load it with its own class, and use prunery.compress.",
            "unsupported_model",
        )
    labels = [str(config.id2label[index]) for index in range(config.num_labels)]
    return Classifier(module.eval(), reads_text, None if missing else labels)


def _refuse_other_tasks(config: Any) -> None:
    """A head that was trained for another task would be thrown away."""
    for name in config.architectures or ():
        task = re.search(r"For([A-Z]\w*)", name)
        if task and not task[1].startswith(REUSABLE_HEADS):
            raise refusal(
                f"The model is a {name}, whose trained head does not classify whole texts or "
                "images. Use prunery.compress with your own loss and metric or, to train a "
                "classifier on its body, save that alone: AutoModel.from_pretrained().",
                "unsupported_model",
            )


def _config(folder: Path) -> Any:
    settings = read_settings(folder / CONFIG)
    model_type = settings.get("model_type")
    if model_type not in transformers.CONFIG_MAPPING or model_type == "timm_wrapper":
        raise refusal(
            f"The model's type, {model_type!r}, is not built into transformers, and remote code "
            "is never run. Load it yourself, and use prunery.export_model or prunery.compress.",
            "unsupported_model",
        )
    if settings.get("quantization_config"):
        raise refusal("The model is already quantized. Start from its float weights.")
    # These are counted before the model is built, since building takes time for each.
    layers = [value for key, value in settings.items() if "layer" in key or "depth" in key]
    counts = [n for value in layers for n in (value if isinstance(value, list) else [value])]
    check_limit("The model", max([0, *(n for n in counts if type(n) is int)]), MAX_LAYERS, "layers")
    check_limit("The model", settings.get("num_labels") or 0, MAX_LAYERS**2, "labels")
    quiet = dict.fromkeys(("output_hidden_states", "output_attentions", "use_cache"), False)
    config = transformers.CONFIG_MAPPING[model_type].from_dict(settings | quiet)
    config.return_dict = True
    # A backbone may have been saved with no labels, and its head is replaced anyway.
    config.num_labels = config.num_labels or 2
    return config


def _class_for(config: Any, reads_text: bool) -> Any:
    classes = (
        transformers.MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING
        if reads_text
        else transformers.MODEL_FOR_IMAGE_CLASSIFICATION_MAPPING
    )
    if type(config) not in classes:
        raise refusal(
            f"A {config.model_type} model does not classify images or texts. Load it yourself, "
            "and use prunery.compress with your own loss and metric.",
            "unsupported_model",
        )
    found = classes[type(config)]
    choices = found if isinstance(found, tuple) else (found,)
    return next((c for c in choices if c.__name__ in (config.architectures or ())), choices[0])


def _shards(folder: Path) -> list[Path]:
    files = [*folder.glob("model.safetensors")] or sorted(folder.glob("model-*.safetensors"))
    if not files:
        raise refusal(
            "The model has no model.safetensors, and pickled weights are never opened. Load it "
            "yourself, and save it again with save_pretrained().",
            "wrong_model_format",
        )
    return files
