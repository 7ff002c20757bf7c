"""What a result came from: its settings, libraries and machine."""

import platform
from functools import reduce
from importlib.metadata import version
from operator import getitem
from typing import Any

import torch

import prunery
from prunery.core.accelerator import Accelerator
from prunery.core.workload import Workload
from prunery.inference.running import cpu_name
from prunery.runtimes.base import Runtime
from prunery.spec.preprocessing import STATED_STEPS

LIBRARIES = ("torch", "openvino", "nncf", "onnx", "numpy")


def versions(runtime: Runtime) -> dict[str, str]:
    ours = {"prunery": prunery.__version__, "python": platform.python_version()}
    return (
        ours
        | {runtime.target.runtime: runtime.version}
        | {library: version(library) for library in LIBRARIES}
    )


def hardware(accelerator: Accelerator) -> dict[str, str]:
    device = accelerator.device
    return {
        "cpu": cpu_name(),
        "instructions": torch.backends.cpu.get_cpu_capability(),
        "system": f"{platform.system()} {platform.machine()}",
        "training_device": torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu",
        "training_precision": "bf16 and f32" if accelerator.bf16 else "f32",
    }


def job_as_run(work: Workload, more_choices: dict[str, Any]) -> dict[str, Any]:
    """The submitted job as a document, with each choice written at its dotted key."""
    job, budget = work.settings.model_dump(mode="json"), work.settings.budget
    if work.settings.has_budget:
        job["budget"]["maximal_relative_accuracy_degradation"] = budget.relative_percent
    if work.user.train_epoch:
        job["training"]["distillation"]["weight"] = 0.0
    if (image := work.preprocessing.image) and job.get("dataset", {}).get("preprocessing"):
        job["dataset"]["preprocessing"] |= image.model_dump(include={*STATED_STEPS})
    for key, value in (work.choices.by_key() | more_choices).items():
        *sections, name = key.split(".")
        reduce(getitem, sections, job)[name] = value
    if not work.settings.compression.is_priced:
        job["compression"]["cost"] = "auto"
    return job
