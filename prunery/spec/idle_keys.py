"""The warning for keys that a job sets to no effect."""

from collections.abc import Iterable
from functools import reduce
from typing import Any

from prunery.spec.report import Notice
from prunery.spec.settings import Settings

SCHEDULE = ("compression.initial_rate", "compression.pruning_steps")
STEPS = (
    "search.initial_compression_rate_step",
    "search.minimal_compression_rate_step",
    "search.compression_rate_step_reduction_factor",
    "search.lr_reduction_factor",
)

Rule = tuple[object, Iterable[str], str]
"""Whether it applies, the keys, and why. Of two rules for a key, the later one counts."""


def idle_keys(settings: Settings, rules: Iterable[Rule]) -> list[Notice]:
    reasons = {key: why for applies, keys, why in rules if applies for key in keys}
    changed = settings.model_dump(exclude_defaults=True)

    def is_changed(key: str) -> bool:
        *sections, name = key.split(".")
        section: dict[str, Any] = reduce(lambda at, each: at.get(each, {}), sections, changed)
        return name in section

    return [no_effect(key, why) for key, why in reasons.items() if is_changed(key)]


def no_effect(key: str, why: str) -> Notice:
    return Notice(code="key_not_used", message=f"{key} has no effect here: {why}.")
