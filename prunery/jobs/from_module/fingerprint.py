"""Tells whether a call of `compress` is the one that left a checkpoint."""

import inspect
from functools import partial
from typing import Any

from torch import nn

from prunery.core.digest import digest_of
from prunery.core.workload import Workload
from prunery.jobs.fingerprint import HARMLESS
from prunery.jobs.from_module.arguments import Arguments
from prunery.jobs.from_module.loaders import LoaderFeed
from prunery.models.network import tensors_in

PLAIN = (str, int, float)


def call_fingerprint(work: Workload, given: Arguments) -> str:
    """By its settings, its weights, its functions' text, and each loader's size and first batch."""
    settings = work.settings.model_dump_json(exclude=HARMLESS)
    tensors = list(work.model.network.state_dict().values())
    for feed in (work.calibration, work.train, work.held_out.validation, work.held_out.test):
        if isinstance(feed, LoaderFeed):
            batch = feed.first(1)[0]
            tensors += tensors_in((batch.inputs, batch.targets))
    if isinstance(given.loss_fn, nn.Module):
        tensors += given.loss_fn.state_dict().values()
    text = (
        f"{settings}{given.higher_is_better}{work.splits}{work.preprocessing}{work.model.network}"
    )
    digest = digest_of(text, tensors_in(tensors))
    for function in (
        given.loss_fn,
        given.train_epoch_fn,
        given.configure_optimizers_fn,
        given.validate_fn,
    ):
        digest.update(_described(function).encode())
    return digest.hexdigest()


def _described(function: Any) -> str:
    """Of the values that are bound to it, only plain ones read alike in every process."""
    if isinstance(function, partial):
        bound = (*function.args, *function.keywords.values())
        return _described(function.func) + repr([at for at in bound if isinstance(at, PLAIN)])
    try:
        return inspect.getsource(function)
    except (OSError, TypeError):
        held = getattr(function, "__dict__", {}).values() if isinstance(function, nn.Module) else ()
        return type(function).__name__ + repr([at for at in held if isinstance(at, PLAIN)])
