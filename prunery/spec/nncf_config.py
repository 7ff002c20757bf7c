"""Turns an NNCF 2.x configuration into a job's settings.

A key that the configuration leaves out gets NNCF's default, where that differs from ours.
"""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import json5
from pydantic import ValidationError

from prunery.spec.errors import InputError
from prunery.spec.settings import Search, Settings

SEARCH_KEYS = (
    "initial_training_phase_epochs",
    "patience_epochs",
    "initial_compression_rate_step",
    "compression_rate_step_reduction_factor",
    "minimal_compression_rate_step",
    "lr_reduction_factor",
    "maximal_total_epochs",
)
RELATIVE = "maximal_relative_accuracy_degradation"
ABSOLUTE = "maximal_absolute_accuracy_degradation"
# A job searches over one of these. The first that the configuration has is kept.
SEARCHED = ("filter_pruning", "magnitude_sparsity", "rb_sparsity")

REASONS = {
    "input_info": "Shapes come from the model and the data.",
    "target_device": "Models are made for CPUs; see the job's `target`.",
    "optimizer": "The default optimizer needs no learning rate; see `training.optimizer`.",
    "initializer": "Calibration and batch-norm samples are drawn from the training split.",
    "filter_importance": "Channels are ranked by a saliency measured on the data.",
    "prune_first_conv": "Every layer that can be cut is, unless `ignored_scopes` names it.",
    "prune_downsample_convs": "Every layer that can be cut is, unless `ignored_scopes` names it.",
    "target_scopes": "Name the other modules in `compression.ignored_scopes`.",
    "bits": "Quantization is always to 8 bits.",
}


@dataclass
class Conversion:
    settings: dict[str, Any] = field(default_factory=dict)
    """A job without its model and dataset."""
    left_out: dict[str, str] = field(default_factory=dict)
    """Each dotted key with no equivalent, and what to know about it, if anything."""
    notes: list[str] = field(default_factory=list)
    """Where the job only comes near the configuration."""


@dataclass
class _Keys:
    """A part of the configuration. Reading a key removes it, so what is left was not used."""

    values: Any
    name: str = ""

    def __post_init__(self) -> None:
        if not isinstance(self.values, dict):
            raise _fault(f"{self.name or 'The configuration'} must be an object.")

    def key(self, key: str) -> str:
        return f"{self.name}.{key}" if self.name else key

    def part(self, key: str) -> "_Keys":
        return _Keys(self.values.get(key, {}), self.key(key))

    def listed(self, key: str, default: Any) -> list[Any]:
        """NNCF takes one item for a list of one."""
        given = self.values.pop(key, default)
        return given if isinstance(given, list) else [given]

    def number(self, key: str, default: float | None = None) -> float:
        given = self.values.pop(key, default)
        if type(given) not in (int, float) or not 0 <= given < math.inf:
            raise _fault(f"{self.key(key)} must be a number, 0 or more.")
        return given

    def present(self, *keys: str) -> dict[str, float]:
        return {key: self.number(key) for key in keys if key in self.values}

    def unused(self) -> Iterator[str]:
        for key, value in self.values.items():
            yield from self.part(key).unused() if isinstance(value, dict) else [self.key(key)]


def convert_nncf_config(path: Path, is_percent: Callable[[float], bool]) -> Conversion:
    """`is_percent` is asked about an absolute budget, which NNCF takes in the metric's scale."""
    try:
        config = _Keys(
            json5.loads(path.read_bytes().decode("utf-8-sig"), allow_duplicate_keys=False)
        )
    except InputError:
        raise
    except (OSError, ValueError, RecursionError) as error:
        raise _fault(f"Cannot read {path} as JSON with comments: {error}") from None
    result = Conversion()
    algorithms = _algorithms(config)
    loop = config.part("accuracy_aware_training")
    _convert_budget(loop, is_percent, result)
    if algorithms.keys() & SEARCHED:
        _convert_search(loop, result)
    _convert_compression(config, algorithms, result)
    _convert_training(config, algorithms, result)
    for keys in (config, *algorithms.values()):
        for key in keys.unused():
            result.left_out[key] = next((REASONS[p] for p in key.split(".") if p in REASONS), "")
    result.settings = {name: section for name, section in result.settings.items() if section}
    try:
        Settings.model_validate(result.settings)
    except ValidationError as error:
        raise _fault(f"The job would be invalid. {InputError.from_validation(error)}") from None
    return result


def _fault(message: str) -> InputError:
    return InputError(message, code="invalid_nncf_config")


def _algorithms(config: _Keys) -> dict[str, _Keys]:
    indexed = isinstance(config.values.get("compression"), list)
    found: dict[str, _Keys] = {}
    for index, entry in enumerate(config.listed("compression", [])):
        keys = _Keys(entry, f"compression[{index}]" if indexed else "compression")
        name = keys.values.get("algorithm")
        if not isinstance(name, str) or name in found:
            raise _fault(f"{keys.key('algorithm')} must name an algorithm, and each only once.")
        found[name] = keys
    return found


def _claim(algorithms: dict[str, _Keys], name: str) -> _Keys:
    del algorithms[name].values["algorithm"]
    return algorithms[name]


def _convert_budget(loop: _Keys, is_percent: Callable[[float], bool], result: Conversion) -> None:
    params = loop.part("params")
    budget = params.present(RELATIVE, ABSOLUTE)
    if budget.get(ABSOLUTE) and RELATIVE not in budget and is_percent(budget[ABSOLUTE]):
        budget[ABSOLUTE] = round(budget[ABSOLUTE] / 100, 12)
    if not budget:
        result.notes.append("There was no accuracy budget. The job's is 1% of the baseline.")
    result.settings["budget"] = budget


def _convert_search(loop: _Keys, result: Conversion) -> None:
    params = loop.part("params")
    if "mode" not in loop.values:
        result.notes.append(
            "There was no accuracy-aware mode. The job trains at the target rate until it passes: "
            "bound that with search.maximal_total_epochs."
        )
    search = {"mode": loop.values.pop("mode", "early_exit"), **params.present(*SEARCH_KEYS)}
    result.settings["search"] = search


def _convert_compression(config: _Keys, algorithms: dict[str, _Keys], result: Conversion) -> None:
    searched = next((name for name in SEARCHED if name in algorithms), None)
    quantized = "quantization" in algorithms
    if quantized:
        quantization = _claim(algorithms, "quantization")
        if (fix := quantization.values.get("overflow_fix")) in ("enable", "disable"):
            del quantization.values["overflow_fix"]
        if fix == "disable":
            result.settings["target"] = {"cpu": "host"}
    if searched is None:
        if not quantized:
            raise _fault(f"`compression` has none of: {', '.join(SEARCHED)}, quantization.")
        result.settings["compression"] = {"algorithm": "quantization"}
        return
    keys = _claim(algorithms, searched)
    ramp = _pruning_ramp if searched == "filter_pruning" else _sparsity_ramp
    schedule = keys.part("params").values.pop(
        "schedule", "polynomial" if searched == "magnitude_sparsity" else "exponential"
    )
    initial, target, epochs = ramp(keys, schedule, result)
    if schedule not in ("exponential", "baseline"):
        result.notes.append(f"The {schedule} schedule became an exponential one.")
    compression = result.settings["compression"] = {
        "algorithm": searched,
        "initial_rate": initial,
        "target_rate": target,
        "pruning_steps": epochs,
        "precision": "int8" if quantized else "f32",
    }
    if scopes := [*_module_names(config, result), *_module_names(keys, result)]:
        compression["ignored_scopes"] = scopes
    if target > Search().maximal_compression_rate:
        result.settings["search"]["maximal_compression_rate"] = target


def _pruning_ramp(keys: _Keys, schedule: str, result: Conversion) -> tuple[float, float, float]:
    params = keys.part("params")
    initial = keys.number("pruning_init", 0.0)
    epochs = 0 if schedule == "baseline" else params.number("pruning_steps", 100)
    if "pruning_flops_target" not in params.values:
        return initial, params.number("pruning_target", 0.5), epochs
    flops = params.number("pruning_flops_target")
    # A layer loses both inputs and outputs, so its cost goes with the square of its width.
    initial, target = (round(1 - math.sqrt(max(1 - share, 0)), 3) for share in (initial, flops))
    result.notes.append(
        f"A rate counts channels, not FLOPs: {target:g} removes about {flops:g} of the FLOPs."
    )
    return initial, target, epochs


def _sparsity_ramp(keys: _Keys, schedule: str, result: Conversion) -> tuple[float, float, float]:
    params = keys.part("params")
    if schedule != "multistep":
        return (
            keys.number("sparsity_init", 0.0),
            params.number("sparsity_target", 0.5),
            params.number("sparsity_target_epoch", 90),
        )
    levels = params.listed("multistep_sparsity_levels", [0.1, 0.5])
    epochs = params.listed("multistep_steps", [90])
    if not levels or any(type(value) not in (int, float) for value in levels + epochs):
        raise _fault(f"{params.name}: the multistep levels and steps must be lists of numbers.")
    return levels[0], levels[-1], max(epochs, default=0)


def _module_names(keys: _Keys, result: Conversion) -> Iterator[str]:
    """`Net/Sequential[body]/NNCFConv2d[0]/conv2d_0` is the module `body.0`."""
    module = r"/\w+\[\w+\]"
    for index, scope in enumerate(keys.listed("ignored_scopes", [])):
        if re.fullmatch(rf"\w+({module})*({module}|/NNCF\w+\[\w+\]/\w+)", str(scope)):
            yield ".".join(re.findall(r"\[(\w+)\]", scope))
        else:
            result.left_out[keys.key(f"ignored_scopes[{index}]")] = (
                f"{scope} is a pattern or an operation. "
                "Give module names or globs in `compression.ignored_scopes`."
            )


def _convert_training(config: _Keys, algorithms: dict[str, _Keys], result: Conversion) -> None:
    # Outside NNCF's schema, but its sample scripts read them from the same file.
    training: dict[str, Any] = config.present("batch_size", "seed")
    training |= config.part("optimizer").present("weight_decay")
    if "knowledge_distillation" in algorithms:
        keys = _claim(algorithms, "knowledge_distillation")
        if keys.values.get("type") == "softmax":
            del keys.values["type"]
        # NNCF adds `scale` times the teacher's loss; `weight` is its share of the sum.
        scale = keys.number("scale", 1.0)
        training["distillation"] = {
            "weight": round(scale / (1 + scale), 4),
            "temperature": keys.number("temperature", 1.0),
        }
    result.settings["training"] = training
