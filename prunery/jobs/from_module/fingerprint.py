"""Tells whether a call of `compress` is the one that left a checkpoint."""

import inspect

from prunery.core.digest import digest_of
from prunery.core.workload import Workload
from prunery.jobs.from_module.arguments import Arguments
from prunery.jobs.from_module.loaders import LoaderFeed
from prunery.models.network import tensors_in


def call_fingerprint(work: Workload, given: Arguments) -> str:
    """By its settings, its weights, its functions' text, and each loader's size and first batch."""
    settings = work.settings.model_dump_json(exclude={"tracking"})
    tensors = list(work.model.network.state_dict().values())
    for feed in (work.calibration, work.train, work.held_out.validation, work.held_out.test):
        if isinstance(feed, LoaderFeed):
            batch = feed.first(1)[0]
            tensors += tensors_in((batch.inputs, batch.targets))
    text = f"{settings}{work.splits}{work.preprocessing}{work.model.network}"
    digest = digest_of(text, tensors_in(tensors))
    for function in (
        given.loss_fn,
        given.train_epoch_fn,
        given.configure_optimizers_fn,
        given.validate_fn,
    ):
        try:
            digest.update(inspect.getsource(function or type(None)).encode())
        except (OSError, TypeError):
            digest.update(type(function).__name__.encode())
    return digest.hexdigest()
