"""Accuracy-aware compression training.

Names are exported lazily, so that the API server and the client never import torch.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

# These libraries report usage when imported, unless told beforehand not to.
os.environ.update(OPENVINO_TELEMETRY_OPTOUT="1", NNCF_CI="1", HF_HUB_DISABLE_TELEMETRY="1")
# On a busy machine, OpenMP threads that spin while they wait can slow training a hundredfold.
os.environ.setdefault("GOMP_SPINCOUNT", "3000")

if TYPE_CHECKING:
    from prunery.client import Client
    from prunery.deployed.load import load
    from prunery.jobs.compress import Compressed, compress
    from prunery.models.export_model import export_model
    from prunery.optimizers.a2grad import A2Grad
    from prunery.optimizers.adaptive_sgd import AdaptiveSGD
    from prunery.optimizers.geometry import Entropy, PNorm
    from prunery.optimizers.spokoiny import RestartedSpokoiny, Spokoiny
    from prunery.spec.errors import InputError

__all__ = [
    "A2Grad",
    "AdaptiveSGD",
    "Client",
    "Compressed",
    "Entropy",
    "InputError",
    "PNorm",
    "RestartedSpokoiny",
    "Spokoiny",
    "compress",
    "export_model",
    "load",
]
__version__ = "0.2.0"

_HOMES = {
    "A2Grad": "prunery.optimizers.a2grad",
    "AdaptiveSGD": "prunery.optimizers.adaptive_sgd",
    "Entropy": "prunery.optimizers.geometry",
    "PNorm": "prunery.optimizers.geometry",
    "RestartedSpokoiny": "prunery.optimizers.spokoiny",
    "Spokoiny": "prunery.optimizers.spokoiny",
    "Client": "prunery.client",
    "Compressed": "prunery.jobs.compress",
    "InputError": "prunery.spec.errors",
    "compress": "prunery.jobs.compress",
    "export_model": "prunery.models.export_model",
    "load": "prunery.deployed.load",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'prunery' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
