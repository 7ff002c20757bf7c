"""Settings that the user left open. They are chosen once, and a resumed job keeps them."""

import math
from typing import Any, TypeVar

import joblib
import torch
from pydantic import BaseModel

from prunery.spec.errors import InputError
from prunery.spec.settings import Settings

Chosen = TypeVar("Chosen", bound=BaseModel)

STEPS_IN_AN_EPOCH = 400
CHANNEL_MULTIPLE = 8


def machine_choices(settings: Settings, earlier: dict[str, Any]) -> dict[str, Any]:
    """The choices that need no data, by dotted key. Those made `earlier` stand."""
    training, has_gpu = settings.training, torch.cuda.is_available()
    if training.device == "cuda" and not has_gpu:
        raise InputError(
            "training.device is cuda, but torch finds no GPU here. Use auto or cpu.",
            code="no_gpu",
            field="training.device",
        )
    threads = training.threads or earlier.get("training.threads") or _cores()
    on_gpu = has_gpu and training.device != "cpu" and training.federated is None
    choices = {
        "budget.maximal_relative_accuracy_degradation": settings.budget.relative_percent,
        "target.threads": settings.target.threads or threads,
        "target.channel_multiple": settings.target.channel_multiple or CHANNEL_MULTIPLE,
        "training.device": "cuda" if on_gpu else "cpu",
    } | earlier
    choices["training.threads"] = threads
    # A job may move from a worker with a GPU to one without.
    return choices if has_gpu else choices | {"training.device": "cpu"}


def batch_size_for(samples: int) -> int:
    """Large enough to use the CPU well, and small enough for many steps in an epoch."""
    return min(max(2 ** round(math.log2(samples / STEPS_IN_AN_EPOCH)), 16), 128)


def with_choices(section: Chosen, choices: dict[str, Any]) -> Chosen:
    for key, value in choices.items():
        name, _, rest = key.partition(".")
        value = with_choices(getattr(section, name), {rest: value}) if rest else value
        section = section.model_copy(update={name: value})
    return section


def _cores() -> int:
    """Those that this process may use: a container's quota and OMP_NUM_THREADS both count."""
    return min(joblib.cpu_count(only_physical_cores=True), torch.get_num_threads())
