"""From a job's sources to a workload."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from prunery.data.dataset import Dataset, Split
from prunery.data.loading import load_dataset
from prunery.models.network import Model
from prunery.models.sources import open_model
from prunery.spec.errors import InputError
from prunery.spec.job import Job
from prunery.spec.report import Notice
from prunery.spec.settings import Training
from prunery.spec.sources import Locate
from prunery.trainer.accelerator import Accelerator
from prunery.trainer.choices import batch_size_for, with_choices
from prunery.trainer.feed import SplitFeed
from prunery.trainer.input_scale import refuse_misscaled_inputs
from prunery.trainer.tasks.labelled import labelled_task, steering_and_certification
from prunery.trainer.tasks.scoring import metrics_for
from prunery.trainer.tuners.base import FineTuner
from prunery.trainer.tuners.central import CentralTuner, pauses_for
from prunery.trainer.tuners.federated import FederatedTuner
from prunery.trainer.workload import Workload, example_batch

CONFIRMED_SAMPLES = 4
UNSCREENED = Notice(
    code="unscreened",
    message="This job goes on from a checkpoint of version 0.1, so its data is read as it was "
    "then: ids, copies and values seen once included. Start it afresh to have them left out.",
)


def load_workload(
    job: Job, locate: Locate, choices: dict[str, Any], scratch: Path, *, quick: bool = False
) -> Workload:
    """Adds to `choices` those that depend on the data. `quick` checks only a sample of files."""
    was_to_screen, job = job.dataset.screen, with_choices(job, choices)
    dataset, model = _load(job, locate, scratch, quick)
    warnings = [*dataset.warnings, *model.warnings, *_seen_splits(job, dataset, model)]
    warnings += [UNSCREENED] * (was_to_screen and not job.dataset.screen)
    model = fitted_directly(model, dataset.train, job.training)
    chosen = job.training.batch_size or batch_size_for(len(dataset.train))
    job = with_choices(
        job, {"training.batch_size": choices.setdefault("training.batch_size", chosen)}
    )

    train = SplitFeed(dataset.train, numbered=True, stratified=model.stratified)
    steering, _ = steering_and_certification(dataset.validation, job)
    pooled = train if job.training.federated is None else None
    calibration = SplitFeed(steering if pooled is None else dataset.train)
    example = example_batch(calibration, dataset.preprocessing, 2)
    accelerator = Accelerator.for_model(model.network, example, job.training.device)
    accelerator.place(model.network)

    arrived_trained = model.trained and model.fit is None and model.earlier_job is None
    if arrived_trained and job.budget.expected_baseline is None:
        steps = dataset.preprocessing
        metric = metrics_for([job.budget], steps.outputs, dataset.train.labels)[0]
        predictor = accelerator.predictor(model.network)
        refuse_misscaled_inputs(predictor, calibration.split, steps, metric, job.dataset)

    tuner: FineTuner
    bytes_per_round = None
    if pooled is not None:
        pauses = pauses_for(len(train), len(steering), job.training)
        pretrained = model.new_head is not None or (model.trained and not job.training.epochs)
        tuner = CentralTuner(train, job.training, accelerator, pauses, pretrained)
    else:
        tuner = federation = FederatedTuner(dataset.train, job.training)
        choices["training.federated.clients"] = federation.clients
        choices["training.federated.rounds_per_epoch"] = federation.rounds_per_epoch
        bytes_per_round = federation.bytes_per_round

    splits = {"train": dataset.train, "validation": dataset.validation, "test": dataset.test}
    return Workload(
        with_choices(job, choices),
        model,
        dataset.preprocessing,
        labelled_task(dataset, model, train, job, accelerator),
        tuner,
        pooled,
        calibration,
        accelerator,
        splits={name: split.info for name, split in splits.items() if split is not None},
        warnings=warnings,
        bytes_per_round=bytes_per_round,
    )


def fitted_directly(model: Model, train: Split, training: Training) -> Model:
    """A model with a solver of its own comes back trained. Any other is returned as it is."""
    if model.trained or model.fit is None:
        return model
    (labels,) = train.labels.values()
    model.fit(model.network.body, train.matrix(), labels, training.class_weights is not None)
    return replace(model, trained=True)


def _load(job: Job, locate: Locate, scratch: Path, quick: bool) -> tuple[Dataset, Model]:
    torch.manual_seed(job.training.seed)
    blueprint = open_model(job.model, locate)
    dataset = load_dataset(
        job.dataset,
        locate,
        expects=blueprint.expectations,
        kinds=job.output_kinds,
        seed=job.training.seed,
        scratch=scratch,
        quick=quick,
    )
    model = blueprint.build(dataset.preprocessing, len(dataset.train))
    if model.confirm_inputs is not None:
        split, lengths = dataset.train, dataset.train.features.lengths
        order = np.arange(len(split)) if lengths is None else lengths[split.rows].argsort()
        # From the shortest text to the longest, which shows both padding and truncation.
        some = order[np.linspace(0, len(order) - 1, CONFIRMED_SAMPLES).astype(int)]
        if originals := split.features.originals(split.rows[some]):
            model.confirm_inputs(originals, tuple(map(torch.from_numpy, split.inputs(some))))
    return dataset, model


def _seen_splits(job: Job, dataset: Dataset, model: Model) -> list[Notice]:
    """A model that arrives trained has probably seen the data that arrives with it."""
    splits = {"validation": dataset.validation, "test": dataset.test}
    cut = [name for name, split in splits.items() if split and split.origin == "cut_from_training"]
    if not cut or not model.trained or job.dataset.unseen:
        return []
    remedy = "Bring splits that it has never seen, or state dataset.unseen: true."
    if job.budget.confidence is not None and "validation" in cut:
        raise InputError(
            "budget.confidence cannot certify on a validation split that is cut from training "
            f"data, which this trained model has probably seen. {remedy}",
            code="split_may_be_seen",
            field="budget.confidence",
        )
    message = (
        f"The model arrived trained, and has probably seen the {' and '.join(cut)} samples that "
        f"were cut from the training data, so scores on them prove little. {remedy}"
    )
    return [Notice(code="split_may_be_seen", message=message)]
