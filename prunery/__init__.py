"""Accuracy-aware compression training.

Names are exported lazily, so that the API server and the client never import torch.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

# These libraries report usage when imported, unless told beforehand not to.
os.environ.update(OPENVINO_TELEMETRY_OPTOUT="1", NNCF_CI="1", HF_HUB_DISABLE_TELEMETRY="1")

if TYPE_CHECKING:
    from prunery.client import Client
    from prunery.models.export_model import export_model
    from prunery.spec.errors import InputError
    from prunery.trainer.in_process.compress import Compressed, compress
    from prunery.trainer.in_process.load import load
    from prunery.trainer.optimizers.a2grad import A2Grad
    from prunery.trainer.optimizers.adaptive_sgd import AdaptiveSGD
    from prunery.trainer.optimizers.geometry import Entropy, PNorm
    from prunery.trainer.optimizers.spokoiny import RestartedSpokoiny, Spokoiny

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
__version__ = "0.1.0"

_HOMES = {
    "A2Grad": "prunery.trainer.optimizers.a2grad",
    "AdaptiveSGD": "prunery.trainer.optimizers.adaptive_sgd",
    "Entropy": "prunery.trainer.optimizers.geometry",
    "PNorm": "prunery.trainer.optimizers.geometry",
    "RestartedSpokoiny": "prunery.trainer.optimizers.spokoiny",
    "Spokoiny": "prunery.trainer.optimizers.spokoiny",
    "Client": "prunery.client",
    "Compressed": "prunery.trainer.in_process.compress",
    "InputError": "prunery.spec.errors",
    "compress": "prunery.trainer.in_process.compress",
    "export_model": "prunery.models.export_model",
    "load": "prunery.trainer.in_process.load",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'prunery' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
