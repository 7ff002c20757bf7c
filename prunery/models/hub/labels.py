"""A trained head's labels, and the data's."""

from prunery.spec.report import Notice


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


def are_the_same(one: list[str] | None, other: list[str]) -> bool:
    return [at.strip().casefold() for at in one or ()] == [at.strip().casefold() for at in other]


def new_head_notices(own: list[str] | None) -> list[Notice]:
    if not own:
        return []
    shown = ", ".join(map(repr, own[:2])) + ", ..." * (len(own) > 2)
    message = (
        f"The model's labels ({shown}) are not the data's, so it gets a new head and is trained "
        "first. To keep its head, label the data with the model's names, or their positions from 0."
    )
    return [Notice(code="new_head", message=message)]
