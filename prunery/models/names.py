"""Names for the tensors in a model's nested inputs and outputs."""

import re
from collections.abc import Sequence

Place = tuple[str | int, ...]
"""The keys and positions that lead to a tensor."""


def default_output_names(count: int) -> list[str]:
    return ["output"] if count == 1 else [f"output_{index}" for index in range(count)]


def output_names(places: Sequence[Place]) -> list[str]:
    """Each output's own key, or its number where it has none."""
    defaults = default_output_names(len(places))
    return leaf_names(
        [
            place if any(isinstance(key, str) for key in place) else (default,)
            for place, default in zip(places, defaults, strict=True)
        ]
    )


def leaf_names(places: Sequence[Place]) -> list[str]:
    """The innermost key of each place or, where two would be the same, the whole place."""
    names = [_join(place[_last_key(place) :]) for place in places]
    if len(set(names)) < len(names):
        names = [_join(place) for place in places]
    if len(set(names)) < len(names):
        names = [f"{name}_{index}" for index, name in enumerate(names)]
    return names


def _last_key(place: Place) -> int:
    return max((at for at, key in enumerate(place) if isinstance(key, str)), default=0)


def _join(place: Place) -> str:
    return re.sub(r"[^\w.-]", "_", "_".join(map(str, place)))[:100] or "_"
