"""Keys that the rest of a job leaves without effect. The job can run, so each gets a warning."""

from collections.abc import Iterable
from functools import reduce
from typing import Any

from prunery.spec.job import Job
from prunery.spec.preprocessing import OutputSpec
from prunery.spec.report import Notice
from prunery.spec.settings import Settings

SCHEDULE = ("compression.initial_rate", "compression.pruning_steps")
STEPS = (
    "search.initial_compression_rate_step",
    "search.minimal_compression_rate_step",
    "search.compression_rate_step_reduction_factor",
    "search.lr_reduction_factor",
)
RATES = (*SCHEDULE, *STEPS, "compression.target_rate", "search.initial_training_phase_epochs")

Rule = tuple[object, Iterable[str], str]


def unused_keys(settings: Settings, outputs: list[OutputSpec]) -> list[Notice]:
    algorithm, mode = settings.compression.algorithm, settings.search.mode
    has_logits = any(output.kind in ("logits", "span") for output in outputs)
    rules: list[Rule] = [
        (algorithm in ("none", "quantization"), RATES, f"the algorithm {algorithm} cuts nothing"),
        (algorithm != "filter_pruning", ["target.channel_multiple"], "no channels are cut"),
        (
            mode == "reach_target",
            (*SCHEDULE, "compression.target_rate"),
            "the target sets the rate",
        ),
        (
            mode == "early_exit",
            (*STEPS, "search.initial_training_phase_epochs"),
            "early_exit has one phase",
        ),
        (settings.training.federated, ["training.batch_size"], "training.federated has its own"),
        (not has_logits, ["training.distillation.temperature"], "no output holds logits"),
    ]
    return _notices(settings, rules)


def unused_data_keys(job: Job) -> list[Notice]:
    federated = job.training.federated
    is_natural = federated is not None and federated.partition == "natural"
    rules: list[Rule] = [
        (not is_natural, ["dataset.client"], "training.federated.partition is not natural"),
        (job.model.job, ["dataset.categorical"], "the earlier job's columns are kept"),
    ]
    return _notices(job, rules)


def _notices(settings: Settings, rules: list[Rule]) -> list[Notice]:
    reasons = {key: why for applies, keys, why in rules if applies for key in keys}
    changed = settings.model_dump(exclude_defaults=True)

    def is_changed(key: str) -> bool:
        *sections, name = key.split(".")
        section: dict[str, Any] = reduce(lambda at, each: at.get(each, {}), sections, changed)
        return name in section

    return [
        Notice(code="key_not_used", message=f"{key} has no effect here: {why}.")
        for key, why in reasons.items()
        if is_changed(key)
    ]
