"""A module's outputs and a loader's targets, for a task that says what they hold."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from torch import Tensor

from prunery.inference.spans import Sentence
from prunery.jobs.from_module.arguments import Arguments
from prunery.spec.errors import InputError
from prunery.spec.model import kinds_by_name
from prunery.spec.preprocessing import OutputSpec
from prunery.spec.seams import TASK_FACTS


def outputs_of_task(answers: dict[str, Tensor], given: Arguments, task: str) -> list[OutputSpec]:
    usual: Any = (
        ["boxes", "scores"]
        if task == "detection" and len(answers) > 1
        else TASK_FACTS[task].outputs
    )
    kinds = kinds_by_name(given.outputs or usual, list(answers), "outputs")
    if task == "detection" and not (
        {"boxes", "scores"} <= {*kinds.values()} or "yolo" in kinds.values()
    ):
        raise InputError("A detector's outputs are boxes and scores, or yolo.", field="outputs")
    outputs = []
    for name, answer in answers.items():
        kind, count, axis = kinds.get(name, "values"), 0, None
        if task == "detection":
            by_kind = {each: answers[at] for at, each in kinds.items()}
            count = (
                by_kind["yolo"].shape[1] - 4 if "yolo" in by_kind else by_kind["scores"].shape[-1]
            )
        elif kind in ("logits", "probabilities"):
            axis = -1 if task == "token_classification" else 1
            is_single = answer.ndim == (3 if task == "segmentation" else 1)
            count = 2 if is_single else max(2, answer.shape[axis])
        classes = [str(at) for at in range(count)] or None
        outputs.append(
            OutputSpec.model_validate(
                {"name": name, "kind": kind, "classes": classes, "class_axis": axis}
            )
        )
    return outputs


def with_class_names(
    outputs: list[OutputSpec], names: list[str] | None, task: str
) -> list[OutputSpec]:
    if names is None:
        if task == "token_classification":
            raise InputError("classes must list the tags, such as O and B-PER.", field="classes")
        return outputs
    counts = [
        len(each.classes or ()) or (each.kind == "multilabel" and each.width) for each in outputs
    ]
    if (count := next(filter(None, counts), 0)) != len(names):
        raise InputError(f"The module has {count} classes, not {len(names)}.", field="classes")
    first = counts.index(count)
    return [
        each.model_copy(update={"classes": names}) if at == first or task == "detection" else each
        for at, each in enumerate(outputs)
    ]


def as_boxes(targets: Any) -> list[np.ndarray]:
    """From torchvision's form: for each image, a dict of `boxes` and `labels`."""
    try:
        return [
            np.column_stack(
                [
                    np.reshape(each["boxes"].tolist(), (-1, 4)),
                    each["labels"].tolist(),
                    each.get("iscrowd", 0 * each["labels"]).tolist(),
                ]
            )
            for each in targets
        ]
    except (TypeError, LookupError, AttributeError, ValueError):
        raise InputError(
            "A detector's batch is the images, and a list with a dict for each: `boxes` as x1, y1, "
            "x2, y2 in pixels, and `labels` from 0.",
            code="invalid_loader",
        ) from None


def as_sentences(targets: Any) -> list[Sentence]:
    """From transformers' form: a tag at each word's first token, and -100 elsewhere."""
    tags = targets.get("labels") if isinstance(targets, Mapping) else targets
    if not isinstance(tags, Tensor) or tags.ndim != 2:
        raise InputError(
            "A tagger's batch needs labels of (samples, tokens), with -100 where no word starts.",
            code="invalid_loader",
        )
    rows = tags.cpu().numpy()
    return [Sentence("", [], np.flatnonzero(at >= 0).tolist(), at[at >= 0].tolist()) for at in rows]
