"""Build a transformers model from a config and safetensors files."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import load_file
from torch import nn

from prunery.models.hub.folders import CONFIG, read_settings, require, shards
from prunery.models.hub.heads import HubHead, head_for
from prunery.models.hub.labels import silenced_head
from prunery.models.network import Asked
from prunery.models.refusals import refusal
from prunery.spec.limits import MAX_PARAMETERS, check_limit
from prunery.spec.seams import TASK_FACTS

MAX_LAYERS = 1000
TIMM_BACKBONES = ("detr", "conditional_detr", "deformable_detr", "table-transformer")
HEAD_NAMES = ("classifier", "pre_classifier", "score", "head", "classification_head")


@dataclass(frozen=True)
class Loaded:
    module: Any
    """A `PreTrainedModel`."""
    head: HubHead
    labels: list[str] | None
    """None when its head is not trained, or has no classes."""

    def replace_head(self, width: int) -> str:
        """Puts in a fresh output layer, and returns its name."""
        linear = [item for item in self.module.named_modules() if isinstance(item[1], nn.Linear)]
        name, old = linear[-1]
        body = set(self.module.base_model.modules())
        for path, layer in linear[:-1]:
            is_twin = layer.weight.shape == old.weight.shape and old.in_features != old.out_features
            if is_twin and layer not in body:
                self.module.set_submodule(path, silenced_head(nn.Linear(old.in_features, width)))
        self.module.set_submodule(name, nn.Linear(old.in_features, width))
        self.module.config.num_labels = self.module.num_labels = width
        return name


def load_module(folder: Path, asked: Asked) -> Loaded:
    # What it would print about missing weights is checked below.
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    config = _config(folder)
    head, kind = head_for(config, folder, asked)
    with torch.device("meta"):
        check_limit("The model", kind(config).num_parameters(), MAX_PARAMETERS, "parameters")
    # Given a folder, transformers could be led to a pickle, an adapter's base or a kernel's code.
    weights = {name: tensor for file in shards(folder) for name, tensor in load_file(file).items()}
    module, found = kind.from_pretrained(
        None, config=config, state_dict=weights, dtype=torch.float32, output_loading_info=True
    )
    missing = sorted(found["missing_keys"])
    body = f"{module.base_model_prefix}."
    in_body = [key for key in missing if key.startswith(body) or module.base_model is module]
    if lacking := [key for key in in_body if "pooler." not in key]:
        raise refusal(f"The model's weights lack {lacking[0]}. Save it again, whole.")
    unused = [key for key in found["unexpected_keys"] if key.split(".")[0] in HEAD_NAMES]
    if unused and kind.__name__ in (config.architectures or ()):
        raise refusal(
            f"The model's head has weights, such as {min(unused)}, that {kind.__name__} has no "
            "place for. Load it with its own class, and use prunery.compress.",
            "unsupported_model",
        )
    labels = [str(config.id2label[index]) for index in range(config.num_labels)]
    is_bare = TASK_FACTS[head.task].is_a_bare_body
    # A classifier's body is saved with no pooler, and a fresh one would be a random projection.
    if is_bare and (head.takes == "text" or in_body) and hasattr(module, "pooler"):
        module.pooler = None
    if missing and not is_bare and head.labels != "replaceable":
        raise refusal(f"The model has no trained head for {head.task}. Train it first.")
    return Loaded(module.eval(), head, labels if head.labels and not missing else None)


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
    if not settings.get("use_timm_backbone", model_type in TIMM_BACKBONES):
        settings.pop("backbone", None)
    quiet |= dict.fromkeys({"use_pretrained_backbone", "auxiliary_loss"} & settings.keys(), False)
    config = transformers.CONFIG_MAPPING[model_type].from_dict(settings | quiet)
    config.return_dict = True
    if "timm" in getattr(getattr(config, "backbone_config", None), "model_type", ""):
        require("timm", "timm")
    # A backbone may have been saved with no labels, and its head is replaced anyway.
    config.num_labels = config.num_labels or 2
    return config
