"""From labels as people write them to class indices and float targets."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from decimal import Decimal

import numpy as np

from prunery.data.samples import NoLabels, RawLabels, Request, fault, listing
from prunery.spec import limits
from prunery.spec.errors import InputError
from prunery.spec.idle_keys import no_effect
from prunery.spec.preprocessing import OutputSpec, class_count, first_with_classes
from prunery.spec.spelling import NUMBER, folded, label_key

HEX = re.compile(r"\s*(#[0-9a-fA-F]{6})$")
INDEX = re.compile(r"[0-9]{1,9}")
FEW_CLASSES = 20
RARE_SPELLING = 0.15
INITIALS = ({"y", "n"}, {"m", "f"}, {"t", "f"})
"""Letters that stand for words, which people type in either case."""


def describe_output(name: str, target: RawLabels | None, request: Request) -> OutputSpec:
    """What an output's numbers mean, going by the training labels."""
    kind = request.kinds[name]
    if kind == "embedding":
        return OutputSpec(name=name, kind=kind, derived=request.expects.derived)
    listed = request.source.classes if _takes_listed_classes(name, request) else None
    if target is None:
        own, width = _own_classes(name, request)
        if listed and request.labelled:
            cause = f"they are those of the first output of classes, '{name}', which has no labels"
            request.warn("key_not_used", no_effect("dataset.classes", cause).message)
        if request.labelled or kind == "values" or not (own or width):
            return OutputSpec(name=name, kind=kind)
        classes = listed or own or [str(at) for at in range(width or 0)]
        classes = ["0", "1"] if len(classes) == 1 and kind != "multilabel" else classes
        return OutputSpec(name=name, kind=kind, classes=classes, width=len(classes))
    if kind == "values":
        return OutputSpec(
            name=name, kind=kind, width=_floats(target).shape[-1], columns=target.columns
        )
    if kind == "multilabel":
        width = _floats(target).shape[-1]
        known = request.expects.classes if len(request.expects.classes or ()) == width else None
        classes = (
            listed
            or _ordered_tags(name, target, request)
            or known
            or [str(at) for at in range(width)]
        )
    else:
        classes = listed or _classes(name, target, request)
    limits.check_limit(target.name, len(classes), limits.MAX_CLASSES, "classes")
    return OutputSpec(
        name=name, kind=kind, classes=classes, width=len(classes), columns=target.columns
    )


def with_scale(output: OutputSpec, labels: np.ndarray | None) -> OutputSpec:
    """Adds the size of a regression's training targets, for a fresh model to start from."""
    if output.kind != "values" or labels is None or labels.ndim != 2:
        return output
    mean, std = labels.mean(axis=0, dtype=float), labels.std(axis=0, dtype=float)
    return output.model_copy(update={"mean": mean.tolist(), "std": np.where(std, std, 1).tolist()})


def encode(target: RawLabels, output: OutputSpec) -> np.ndarray:
    """int64 class indices, or float32 targets of at least two dimensions."""
    if output.kind in ("values", "multilabel", "embedding"):
        return _encode_floats(target, output)
    distinct, inverse = np.unique(_one_per_sample(target), return_inverse=True)
    labels, columns = list(map(str, distinct)), target.columns or []
    # One-hot columns that are named for the classes may be in another order.
    if len(columns) > 1 and set(map(label_key, columns)) <= set(
        map(label_key, output.classes or ())
    ):
        labels = [columns[at] for at in distinct]
    return _indices(labels, output.classes or [], target)[inverse]


def _takes_listed_classes(name: str, request: Request) -> bool:
    """`dataset.classes` and a model's own labels belong to the first output that has classes."""
    return list(request.kinds).index(name) == first_with_classes(request.kinds.values())


def _own_classes(name: str, request: Request) -> tuple[list[str] | None, int | None]:
    """The model's names for an output's classes, and how many it has if that is fixed."""
    own = request.expects.classes if _takes_listed_classes(name, request) else None
    widths = dict(zip(request.kinds, request.expects.output_widths or (), strict=False))
    return own, widths.get(name)


def _models_order(keys: set[str], own: list[str] | None, head: int | None) -> list[str] | None:
    """If the data's labels are the model's own, or positions among its `head` outputs."""
    own_keys, size = set(map(label_key, own or ())), head or len(own or ())
    if own and (keys == own_keys or (head and keys < own_keys)):
        return own
    if _are_indices(keys, size) and (head or len(keys) == size):
        named = own and len(own) == size and not _are_numbers(own_keys)
        return own if named else [str(at) for at in range(size)]
    return None


def _classes(name: str, target: RawLabels, request: Request) -> list[str]:
    own, width = _own_classes(name, request)
    if own and set(map(label_key, own)) == {
        label_key(str(one)) for one in np.unique(target.values)
    }:
        return own
    labels = _distinct_labels(target, request)
    keys = {label_key(label) for label in labels}
    head = class_count(width) if width else None
    if order := _models_order(keys, own, head):
        return order
    if len(labels) < 2:
        # Files in one folder look like that too.
        raise (fault if target.columns else NoLabels)(
            f"{target.name} has one class only, '{labels[0]}', and a classifier needs two. "
            f"{target.remedy}."
        )
    fractions = _are_numbers(keys) and any("." in key for key in keys)
    if len(labels) > FEW_CLASSES and (fractions or len(labels) > len(target.values) * 0.8):
        raise fault(
            f"{target.name} has {len(labels):,} different values in {len(target.values):,} "
            f"samples ({listing(labels, 3)}), so they are not classes. {target.remedy} or, "
            "for regression, set budget.metric to mae, rmse or r2."
        )
    _warn_of_other_classes(own if head else None, labels, request)
    return labels


def _warn_of_other_classes(own: list[str] | None, labels: list[str], request: Request) -> None:
    if own and not _are_numbers(set(map(label_key, own))):
        request.warn(
            "classes_not_used",
            f"The model's classes ({listing(own)}) are not the data's, so its outputs are taken "
            f"to be {listing(labels)}. If that is not their order, set dataset.classes.",
        )


def _distinct_labels(target: RawLabels, request: Request) -> list[str]:
    """Each label in its commonest spelling, sorted."""
    if target.values.ndim == 2 and target.values.shape[1] > 1:
        _one_per_sample(target)
        places = [str(at) for at in range(target.values.shape[1])]
        return target.columns if target.columns and len(target.columns) > 1 else places
    spellings: dict[str, Counter[str]] = {}
    for label, count in zip(*np.unique(_one_per_sample(target), return_counts=True), strict=True):
        spellings.setdefault(label_key(str(label)), Counter())[str(label).strip()] += count
    if _are_numbers(set(spellings)):
        for seen in spellings.values() if request.source.screen else ():
            if len({re.sub(r"^\+|\.0+$", "", folded(label)) for label in seen}) > 1:
                raise _ambiguous(target, "in how one number is written", [seen])
        return sorted(spellings, key=Decimal)
    mixed = [seen for seen in spellings.values() if len(set(map(_spaced, seen))) > 1]
    if request.source.screen and _case_matters(mixed, spellings, target):
        return sorted({_spaced(label) for seen in spellings.values() for label in seen})
    if merged := [" = ".join(map(repr, seen)) for seen in spellings.values() if len(seen) > 1]:
        request.warn(
            "labels_merged",
            f"{target.name} has labels that differ only by case or spaces, taken as one class "
            f"each: {listing(merged)}.",
        )
    return sorted(seen.most_common(1)[0][0] for seen in spellings.values())


def _case_matters(
    mixed: list[Counter[str]], spellings: dict[str, Counter[str]], target: RawLabels
) -> bool:
    """Rare spellings are slips, and so are those of every word. Letters and symbols are classes."""
    common = [seen for seen in mixed if not _has_one_usual(seen)]
    if not common:
        return False
    are_short = all(len(_spaced(label)) <= 2 for seen in common for label in seen)
    if are_short and set(spellings) not in INITIALS:
        return True
    if len(mixed) == len(spellings) > 1 and not are_short:
        return False
    raise _ambiguous(target, "by case", common)


def _ambiguous(target: RawLabels, how: str, spellings: list[Counter[str]]) -> InputError:
    return fault(
        f"{target.name} has labels that differ only {how}: "
        f"{listing(' and '.join(map(repr, seen)) for seen in spellings)}. List the classes in "
        "dataset.classes: both spellings to keep them apart, or one to join them.",
        "classes",
        "ambiguous_label",
    )


def _has_one_usual(spellings: Counter[str]) -> bool:
    usual = max(spellings.values())
    return usual > 1 and spellings.total() - usual <= max(1, RARE_SPELLING * spellings.total())


def _spaced(label: str) -> str:
    return " ".join(unicodedata.normalize("NFC", label).split())


def _ordered_tags(name: str, target: RawLabels, request: Request) -> list[str] | None:
    """As for classes, a trained model's own order comes first."""
    if not target.tags:
        return None
    in_cells = target.tags != target.columns
    tags = _parted_tags(target.tags, target, request) if in_cells else target.tags
    keys, (own, head) = set(map(label_key, tags)), _own_classes(name, request)
    # Columns of ticks are all there, under their own names.
    may_be_others = (in_cells and head) or keys == set(map(label_key, own or ()))
    if may_be_others and (order := _models_order(keys, own, head)):
        return order
    if in_cells and _are_numbers(keys):
        tags = sorted(tags, key=lambda tag: Decimal(label_key(tag)))
    _warn_of_other_classes(own if head else None, tags, request)
    return tags


def _parted_tags(tags: list[str], target: RawLabels, request: Request) -> list[str]:
    """If no cell has two tags otherwise, and words recur among them, spaces part the tags."""
    words = [word for tag in tags for word in set(tag.split())]
    if (target.values.sum(axis=1) > 1).any() or len(set(words)) == len(words):
        return tags
    request.warn(
        "label_guessed",
        f"{target.name} is taken to have spaces between its tags. If a tag has several words, "
        "list the tags in dataset.classes.",
    )
    return sorted(set(words))


def class_finder(classes: Iterable[str]) -> Callable[[str], int | None]:
    """Gives a label's place among these, in any spelling unless two of them differ only so."""
    exact = {label: at for at, label in enumerate(classes)}
    loose = {label_key(label): at for label, at in exact.items()}
    if len(loose) < len(exact):
        return lambda label: exact.get(label.strip(), exact.get(_spaced(label)))
    return lambda label: loose.get(label_key(label))


def _indices(labels: list[str], classes: list[str], target: RawLabels) -> np.ndarray:
    found = list(map(class_finder(classes), labels))
    if None not in found:
        return np.array(found, np.int64)
    keys = [label_key(label) for label in labels]
    if _are_indices(set(keys), len(classes)) and not _are_numbers(set(map(label_key, classes))):
        return np.array(list(map(int, keys)), np.int64)
    unknown = (repr(label) for label, at in zip(labels, found, strict=True) if at is None)
    raise fault(
        f"{target.name} has the labels {listing(unknown)}, which are not among the classes "
        f"({listing(classes)}). Correct them, or list every class in dataset.classes.",
        "classes",
        "unknown_label",
    )


def _one_per_sample(target: RawLabels) -> np.ndarray:
    values = target.values
    if values.size == len(values):
        return values.reshape(-1)
    if values.ndim == 2 and np.isin(values, (0, 1)).all() and (values.sum(axis=1) == 1).all():
        return values.argmax(axis=1)
    raise fault(
        f"{target.name} has shape {values.shape}, but a classifier takes one label, or one one-hot "
        "row, for each sample. For other targets, set model.outputs to multilabel or values."
    )


def _floats(target: RawLabels) -> np.ndarray:
    if target.values.dtype.kind not in "biuf":
        raise fault(f"{target.name} holds text, but this output needs numbers. Use class metrics.")
    with np.errstate(over="ignore"):
        values = target.values.astype(np.float32)
    if not np.isfinite(values).all():
        raise fault(f"{target.name} has values too large for float32. Scale them down.")
    return values[:, None] if values.ndim == 1 else values


def _encode_floats(target: RawLabels, output: OutputSpec) -> np.ndarray:
    values = _floats(target)
    if output.kind == "multilabel" and not np.isin(values, (0, 1)).all():
        raise fault(f"{target.name} has values other than 0 and 1, which multilabel needs.")
    if target.tags and output.classes:
        placed = np.zeros((len(values), len(output.classes)), np.float32)
        known = set(map(label_key, output.classes))
        meant = [
            (column, word)
            for column, tag in enumerate(target.tags)
            for word in (tag.split() if _is_several(tag, known) else [tag])
        ]
        places = _indices([word for _, word in meant], output.classes, target)
        for (column, _), place in zip(meant, places, strict=True):
            placed[values[:, column] > 0, place] = 1
        return placed
    if output.width not in (None, values.shape[-1]):
        raise fault(
            f"{target.name} has {values.shape[-1]} values for each sample, but the output "
            f"'{output.name}' has {output.width}."
        )
    return values


def _is_several(tag: str, known: set[str]) -> bool:
    return label_key(tag) not in known and set(map(label_key, tag.split())) <= known


def _are_numbers(keys: set[str]) -> bool:
    return all(NUMBER.fullmatch(key) for key in keys)


def _are_indices(keys: set[str], size: int) -> bool:
    return all(INDEX.fullmatch(key) and int(key) < size for key in keys)


def without_colour(name: str) -> str:
    """A mask's class may be listed with its colour, as in `road #804080`."""
    return HEX.sub("", name) or name
