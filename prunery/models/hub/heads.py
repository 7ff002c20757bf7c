"""Which transformers class serves each task, and how its outputs become that task's."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import torch
import transformers
from torch import Tensor, nn
from torch.nn import functional as F

from prunery.models.example_call import ExampleCall
from prunery.models.hub.folders import CONFIG, read_settings
from prunery.models.network import Asked
from prunery.models.refusals import refusal
from prunery.spec.preprocessing import OutputKind
from prunery.spec.seams import READERS, TASK_FACTS

PRETRAINING = (
    "MaskedLM",
    "CausalLM",
    "PreTraining",
    "MaskedImageModeling",
    "ConditionalGeneration",
)
"""Heads that nobody deploys in place of another, and that may therefore be thrown away."""
POOLINGS = {"cls_token": "cls", "mean_tokens": "mean", "max_tokens": "max", "lasttoken": "last"}


@dataclass(frozen=True)
class HubHead:
    task: str
    takes: Literal["text", "image", "sound"]
    classes: str
    """The name of transformers' mapping."""
    endings: tuple[str, ...] = ()
    """What follows `For` in the names of those classes."""
    outputs: tuple[tuple[str, OutputKind | None], ...] = (("logits", None),)
    labels: Literal["replaceable", "fixed"] | None = "replaceable"
    """What its classes are, if it has any. Only a head that can be replaced may be untrained."""
    derivation: Callable[[Path, Any], list[str] | None] = lambda folder, module: None
    """What is done to the module's own outputs."""
    has_tags: bool = False
    reads_pairs: bool = False
    takes_any_body: bool = False
    """Whether `AutoModel` serves for a model that the mapping lacks."""


def _box_steps(folder: Path, module: Any) -> list[str]:
    # A softmax has one more class, for no object.
    layers = getattr(module, "class_labels_classifier", nn.Identity()).modules()
    width = next((at.out_features for at in [*layers][::-1] if isinstance(at, nn.Linear)), 0)
    return ["corners", "softmax" if width > module.config.num_labels else "sigmoid"]


def _sentence_steps(folder: Path, module: Any) -> list[str]:
    if not (folder / "modules.json").is_file():
        return ["mean"]
    steps = []
    for part in read_settings(folder / "modules.json"):
        kind, home = part["type"].rpartition(".")[2], Path(part["path"]).name
        if kind == "Pooling":
            settings = read_settings(folder / home / CONFIG)
            modes = [key.removeprefix("pooling_mode_") for key in settings if settings[key] is True]
            modes = [mode for mode in modes if mode != "include_prompt"] or [
                settings.get("pooling_mode")
            ]
            kind = "+".join(POOLINGS.get(mode, str(mode)) for mode in modes)
        steps += [] if kind == "Transformer" and not home else [kind.lower()]
    if not steps or steps[0] not in POOLINGS.values() or steps[1:] not in ([], ["normalize"]):
        raise refusal(
            f"The embedder's steps are {', '.join(steps)}, but only one pooling and a normalising "
            "are read. Load it yourself, and use prunery.compress(task='embedding').",
            "unsupported_model",
        )
    return steps


_VECTORS: Any = (("embedding", "embedding"),)
HUB_HEADS = (
    HubHead("classification", "image", "FOR_IMAGE_CLASSIFICATION", ("ImageClassification",)),
    HubHead(
        "classification",
        "sound",
        "FOR_AUDIO_CLASSIFICATION",
        ("SequenceClassification", "AudioClassification"),
    ),
    HubHead("classification", "text", "FOR_SEQUENCE_CLASSIFICATION", ("SequenceClassification",)),
    HubHead(
        "token_classification",
        "text",
        "FOR_TOKEN_CLASSIFICATION",
        ("TokenClassification",),
        has_tags=True,
    ),
    HubHead(
        "question_answering",
        "text",
        "FOR_QUESTION_ANSWERING",
        ("QuestionAnswering",),
        (("start_logits", "span"), ("end_logits", "span")),
        labels=None,
        reads_pairs=True,
    ),
    HubHead(
        "segmentation",
        "image",
        "FOR_SEMANTIC_SEGMENTATION",
        ("SemanticSegmentation",),
        labels="fixed",
    ),
    HubHead(
        "detection",
        "image",
        "FOR_OBJECT_DETECTION",
        ("ObjectDetection",),
        (("boxes", "boxes"), ("scores", "scores")),
        "fixed",
        _box_steps,
    ),
    HubHead(
        "embedding", "image", "FOR_IMAGE", (), _VECTORS, None, lambda folder, module: ["pooler"]
    ),
    HubHead(
        "embedding",
        "text",
        "FOR_TEXT_ENCODING",
        (),
        _VECTORS,
        None,
        _sentence_steps,
        takes_any_body=True,
    ),
)


def head_for(config: Any, folder: Path, asked: Asked) -> tuple[HubHead, Any]:
    """With its class. The job's word counts first, then the model's, then the metric's."""
    names: list[str] = config.architectures or []
    trained = next((found[1] for name in names if (found := re.search(r"For([A-Z]\w*)", name))), "")
    trained = "" if trained.startswith(PRETRAINING) else trained
    own = next((at.task for at in HUB_HEADS if trained.startswith(at.endings)), None)
    implied = asked.implied
    if (folder / "modules.json").is_file() and not trained:
        # Spearman's rho, which scores embedders too, implies regression.
        is_its_own = implied is None or (implied == "regression" and asked.reads_pairs)
        own = "embedding" if is_its_own else None
    task = asked.task or own or implied or "classification"
    stands_alone = task in READERS or any(each.task == task for each in HUB_HEADS)
    task = task if stands_alone else "classification"  # A regressor has a classifier's class.
    if trained and task != own and not TASK_FACTS[task].is_a_bare_body:
        raise refusal(
            f"The model is a {names[0]}, whose trained head is not for {task}. Use it for its own "
            "task, or through prunery.compress with your own loss and metric. To train another "
            "head on its body, save that alone: AutoModel.from_pretrained().",
            "unsupported_model",
        )
    for head in (each for each in HUB_HEADS if each.task == task):
        classes = getattr(transformers, f"MODEL_{head.classes}_MAPPING")
        if head.takes_any_body and type(config) not in classes:
            classes = transformers.MODEL_MAPPING
        if type(config) in classes:
            choices = found if isinstance(found := classes[type(config)], tuple) else (found,)
            return head, next((each for each in choices if each.__name__ in names), choices[0])
    raise refusal(
        f"A {config.model_type} model does not do {task}. Load it yourself, and use "
        "prunery.compress with your own loss and metric.",
        "unsupported_model",
    )


class HubCall(ExampleCall):
    def __init__(self, body: nn.Module, names: list[str], derived: list[str] | None) -> None:
        super().__init__(body, {name: torch.empty(0) for name in names})
        self._derived = derived

    def call_body(self, *inputs: Tensor) -> Any:
        outputs = super().call_body(*inputs)
        is_text = not inputs[0].is_floating_point()
        return derive(self._derived, outputs, inputs[1] if is_text else inputs[0])


def derive(steps: list[str] | None, outputs: Any, given: Tensor) -> Any:
    """`given` is the attention mask, or the pixels."""
    if steps is None:
        return (
            (outputs.start_logits, outputs.end_logits)
            if "start_logits" in outputs
            else outputs.logits
        )
    if steps[0] == "corners":
        centres, halves = outputs.pred_boxes[..., :2], outputs.pred_boxes[..., 2:] / 2
        sides = centres.new_tensor([given.shape[3], given.shape[2]] * 2, dtype=torch.float32)
        logits = outputs.logits
        scores = logits.softmax(-1)[..., :-1] if steps[1] == "softmax" else logits.sigmoid()
        return torch.cat([centres - halves, centres + halves], -1) * sides, scores
    if steps[0] == "pooler":
        pooled = outputs.get("pooler_output")
        return outputs.last_hidden_state[:, 0] if pooled is None else pooled.flatten(1)
    states, weights = outputs.last_hidden_state, given[..., None].float()
    if steps[0] == "last":
        weights = weights * (weights.cumsum(1) == weights.sum(1, keepdim=True))
    if steps[0] == "cls":
        pooled = states[:, 0]
    elif steps[0] == "max":
        pooled = (states + (weights - 1) * 1e9).amax(1)
    else:
        pooled = (states * weights).sum(1) / weights.sum(1).clamp(min=1e-9)
    return F.normalize(pooled) if steps[1:] else pooled
