"""A trained head's labels, and the data's."""

from torch import nn

from prunery.spec.preprocessing import OutputSpec
from prunery.spec.report import Notice
from prunery.spec.spelling import label_key


def distinct_labels(labels: list[str] | None) -> list[str] | None:
    """ImageNet has two classes called 'crane'."""
    first: dict[str, int] = {}
    return labels and [
        label if first.setdefault(label, index) == index else f"{label} ({index})"
        for index, label in enumerate(labels)
    ]


def tag_names(own: list[str] | None, given: list[str] | None) -> list[str] | None:
    """The job's, for a head that was trained under transformers' placeholders."""
    return given if given and own == [f"LABEL_{at}" for at in range(len(given))] else own


def head_serves(own: list[str] | None, output: OutputSpec, regresses: bool = False) -> bool:
    """Whether a head that was trained on these labels gives that output."""
    if own is None:
        return False
    if output.kind == "values":
        return len(own) == (output.width or len(own)) and (len(own) == 1 or regresses)
    if len(own) == 1 and output.kind == "logits":
        return output.width == 2 and not regresses
    return list(map(label_key, output.classes or [])) == list(map(label_key, own))


def silenced_head(layer: nn.Module) -> nn.Module:
    """A distilled model averages two heads. One is fitted first, so the other starts at zero."""
    for weights in layer.parameters():
        nn.init.zeros_(weights)
    return layer


def new_head_notices(own: list[str] | None) -> list[Notice]:
    if not own:
        return []
    shown = ", ".join(map(repr, own[:2])) + ", ..." * (len(own) > 2)
    message = (
        f"The model's labels ({shown}) are not the data's, so it gets a new head and is trained "
        "first. To keep its head, label the data with the model's names, or their positions from 0."
    )
    return [Notice(code="new_head", message=message)]
