"""Builds the `Workload`, and makes the choices that a job left open.

`earlier` has those of a job that is being resumed, by dotted key. They stand.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import joblib
import torch

from prunery.core.accelerator import Accelerator
from prunery.core.constants import STEPS_IN_AN_EPOCH
from prunery.core.feed import Feed, WithUnlabelled, example_batch
from prunery.core.workload import Choices, Workload
from prunery.costs.registry import cost_name
from prunery.jobs.unused_keys import unused_keys
from prunery.models.network import Model
from prunery.spec.budget import budget_key
from prunery.spec.errors import InputError
from prunery.spec.preprocessing import OutputSpec, Preprocessing
from prunery.spec.seams import JUDGED_METRICS, READERS
from prunery.spec.settings import Settings


def threads_for(settings: Settings, earlier: Mapping[str, Any]) -> int:
    share = settings.training.share_of(usable_cores())
    return settings.training.threads or earlier.get("training.threads") or share


def device_for(asked: str, settings: Settings, earlier: Mapping[str, Any]) -> str:
    if not torch.cuda.is_available():
        if asked == "cuda":
            raise InputError(
                "training.device is cuda, but torch finds no GPU here. Use auto or cpu.",
                code="no_gpu",
                field="training.device",
            )
        return "cpu"  # A job may move from a worker with a GPU to one without.
    on_gpu = asked != "cpu" and settings.training.federated is None
    return earlier.get("training.device", "cuda" if on_gpu else "cpu")


def choose(settings: Settings, earlier: Mapping[str, Any], device: str, batch_size: int) -> Choices:
    threads, target = threads_for(settings, earlier), settings.target
    return Choices(
        threads,
        device,
        earlier.get("training.batch_size", settings.training.batch_size or batch_size),
        earlier.get("target.threads", target.threads or threads),
        earlier.get("compression.cost", settings.compression.cost),
    )


def build_workload(
    settings: Settings,
    choices: Choices,
    model: Model,
    preprocessing: Preprocessing,
    calibration: Feed,
    *,
    keeps_layout: bool = False,
    **data: Any,
) -> Workload:
    """Moves the model to where it trains. `data` has the workload's other fields."""
    example = example_batch(calibration, preprocessing, 2)
    accelerator = Accelerator.for_model(model.network, example, choices.device)
    if keeps_layout:
        accelerator = replace(accelerator, channels_last=False)
    accelerator.place(model.network)
    work = Workload(
        settings, choices, accelerator, model, preprocessing, calibration=calibration, **data
    )
    _refuse_what_needs_labels(work)
    warnings = [*work.warnings, *unused_keys(work)]
    return replace(work, choices=replace(choices, cost=cost_name(work)), warnings=warnings)


def _refuse_what_needs_labels(work: Workload) -> None:
    settings, training = work.settings, work.settings.training
    judged = [each.metric for each in settings.allowances if each.metric in JUDGED_METRICS]
    metric, task = next(iter(judged), None), settings.task_name
    rules = [
        (
            judged and work.trains_baseline,
            "budget.metric",
            f"{metric} needs a model that is trained already",
        ),
        (
            judged and work.model.earlier_job,
            "model.job",
            f"{metric} is judged by the first model, so start from that",
        ),
        (
            work.trains_baseline and not work.learns_labels,
            "model",
            f"{task} needs a model that is trained already",
        ),
        (
            not training.distillation.weight
            and (not work.learns_labels or isinstance(work.train, WithUnlabelled)),
            "training.distillation.weight",
            "Some samples have only the teacher to learn from, so it must be above 0",
        ),
        (
            training.class_weights and (task in READERS or not work.learns_labels),
            "training.class_weights",
            "It needs one class for each sample",
        ),
        (
            settings.compression.term_ranking == "chi_squared" and not work.labelled,
            "compression.term_ranking",
            "chi_squared needs labels",
        ),
        (
            settings.compression.supervised and not work.labelled,
            "compression.supervised",
            "It needs labels",
        ),
    ]
    for is_wrong, field, cause in rules:
        if is_wrong:
            raise InputError(f"{field}: {cause}.", code="invalid_job", field=field)


def refuse_empty_budgets(
    settings: Settings, outputs: list[OutputSpec], labelled: Collection[str]
) -> None:
    for at, allowance in enumerate(settings.allowances):
        classes = len(allowance.scored_classes(outputs, labelled))
        if allowance.metric == "top_k_accuracy" and allowance.top >= classes > 0:
            key = f"{budget_key(at)}.k"
            raise InputError(
                f"With {classes} classes, every model has the right one among its top "
                f"{allowance.top}. Lower {key}, or use accuracy.",
                code="budget_too_loose",
                field=key,
            )


def batch_size_for(samples: int) -> int:
    """Large enough to use the CPU well, and small enough for many steps in an epoch."""
    return min(max(2 ** round(math.log2(samples / STEPS_IN_AN_EPOCH)), 16), 128)


def usable_cores() -> int:
    """Those that this process may use: a container's quota and OMP_NUM_THREADS both count."""
    return min(joblib.cpu_count(only_physical_cores=True), torch.get_num_threads())
