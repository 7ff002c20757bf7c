"""Which tuner trains a workload."""

from dataclasses import replace

from prunery.core.accelerator import ON_THE_CPU
from prunery.core.batch_norm import batch_norms
from prunery.core.feed import Feed, SplitFeed
from prunery.core.workload import Workload
from prunery.spec.errors import InputError
from prunery.spec.settings import Training
from prunery.tuning.base import Tuner
from prunery.tuning.central import CentralTuner, pauses_for
from prunery.tuning.federated.tuner import FederatedTuner
from prunery.tuning.user import UserTuner


def tuner_for(work: Workload) -> Tuner:
    """Raises `InputError` if the workload cannot be trained as it asks."""
    user, train, training, model = work.user, work.train, work.settings.training, work.model
    if user.configure_optimizers is not None:
        return UserTuner(user.configure_optimizers, user.train_epoch, train, work.accelerator)
    if training.federated is not None and isinstance(train, SplitFeed):
        return FederatedTuner(
            train.split, training, work.choices.threads, replace(work.accelerator, bf16=False)
        )
    assert train is not None
    size = work.choices.batch_size
    pauses = pauses_for(len(train), work.held_out.size or len(train), size)
    # A .pt2 may hold a fresh model, for training.epochs to train.
    means = (norm.running_mean for norm in batch_norms(model.network))
    has_statistics = model.trained and all(mean is None or mean.any() for mean in means)
    is_given = model.is_users_code or model.new_head is not None or not work.trains_baseline
    pretrained = is_given or has_statistics
    tuner = CentralTuner(train, training, size, work.accelerator, pauses, pretrained)
    if size == 1 and not tuner.freezes_batch_norms and batch_norms(model.network):
        raise InputError(
            "This model has batch norms, which cannot train on batches of one sample. Use a "
            "batch size of 2 or more.",
            field="training.batch_size",
        )
    return tuner


def tuner_for_a_fold(feed: Feed, training: Training, batch_size: int) -> Tuner:
    """A comparison trains each contestant from scratch, on pooled samples."""
    return CentralTuner(feed, training, batch_size, ON_THE_CPU, pauses=1, pretrained=False)
