"""From a job's sources to a workload."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from prunery.core.feed import SplitFeed, WithUnlabelled
from prunery.core.workload import HeldOut, Workload
from prunery.data.dataset import Dataset, Split
from prunery.data.loading import load_dataset
from prunery.data.samples import NoLabels
from prunery.data.splitting import halve
from prunery.jobs.input_scale import refuse_misscaled_inputs
from prunery.jobs.workload import batch_size_for, build_workload, choose, refuse_empty_budgets
from prunery.models.network import Asked, Model
from prunery.models.sources import open_model
from prunery.spec.dataset import DatasetSource
from prunery.spec.errors import InputError
from prunery.spec.job import Job
from prunery.spec.model import kinds_by_name
from prunery.spec.preprocessing import Expectations
from prunery.spec.report import Notice
from prunery.spec.seams import READERS, TASK_FACTS
from prunery.spec.settings import Training
from prunery.spec.sources import Locate

CONFIRMED_SAMPLES = 4
UNSCREENED = Notice(
    code="unscreened",
    message="This job goes on from a checkpoint of version 0.1, so its data is read as it was "
    "then: ids, copies and values seen once included. Start it afresh to have them left out.",
)


def load_workload(
    job: Job,
    locate: Locate,
    scratch: Path,
    device: str,
    earlier: Mapping[str, Any],
    quick: bool = False,
) -> Workload:
    """`quick` checks only a sample of the files."""
    is_of_0_1 = job.dataset.screen and earlier.get("dataset.screen") is False
    source = _as_0_1_read_it(job.dataset) if is_of_0_1 else job.dataset
    job, dataset, model = _load(job, source, locate, scratch, quick, is_of_0_1)
    if not is_of_0_1:
        refuse_empty_budgets(job, dataset.preprocessing.outputs, dataset.validation.labelled)
    for key in ("stratified", "shift"):
        if getattr(job.model, key) and not dataset.train.labelled:
            cause = f"model.{key} needs labels, and {job.budget.metric} reads none. Remove it."
            raise InputError(cause, code="invalid_job", field=f"model.{key}")
    warnings = [*dataset.warnings, *model.warnings, *_seen_splits(job, dataset, model)]
    model = fitted_directly(model, dataset.train, job.training)
    halves = None if job.budget.confidence is None else halve(dataset.validation, job.training.seed)
    steering = halves[0] if halves else dataset.validation
    calibration = steering if job.training.federated else dataset.train
    splits = {"train": dataset.train, "validation": dataset.validation, "test": dataset.test}
    train = SplitFeed(dataset.train, numbered=True, stratified=model.stratified)
    train = (
        train
        if dataset.unlabelled is None
        else WithUnlabelled(dataset.train, dataset.unlabelled, stratified=model.stratified)
    )
    mixed = job.task_name not in READERS  # Their metrics may need a sample's parts in a row.
    learns_labels = TASK_FACTS[job.task_name].learns_labels and bool(dataset.train.labelled)
    work = build_workload(
        job,
        choose(job, earlier, device, batch_size_for(len(train))),
        model,
        dataset.preprocessing,
        SplitFeed(calibration) if dataset.unlabelled is None else train,
        train=train,
        held_out=HeldOut(
            SplitFeed(dataset.validation, mixed=mixed),
            (SplitFeed(halves[0], mixed=mixed), SplitFeed(halves[1])) if halves else None,
            None if dataset.test is None else SplitFeed(dataset.test),
            len(steering),
            {name: steering.labels.get(name) for name in steering.labelled},
        ),
        labelled=dataset.train.labelled,
        learns_labels=learns_labels,
        splits={name: split.info for name, split in splits.items() if split is not None},
        warnings=warnings + [UNSCREENED] * is_of_0_1,
    )
    arrived_trained = model.trained and model.fit is None and model.earlier_job is None
    if arrived_trained and job.budget.expected_baseline is None and dataset.train.labelled:
        refuse_misscaled_inputs(work, calibration, source)
    return work


def _as_0_1_read_it(source: DatasetSource) -> DatasetSource:
    """A checkpoint's weights were trained on those very inputs."""
    steps = source.preprocessing
    if steps:
        unscaled = {} if steps.mean or steps.std else {"mean": [0.0]}
        steps = steps.model_copy(update={"channel_order": steps.channel_order, **unscaled})
    ignore = [column for column in source.ignore if column not in source.texts]
    return source.model_copy(update={"screen": False, "preprocessing": steps, "ignore": ignore})


def fitted_directly(model: Model, train: Split, training: Training) -> Model:
    """A model with a solver of its own comes back trained. Any other is returned as it is."""
    if model.fit is None:
        return model
    (labels,) = train.labels.values()
    model.fit(model.network.body, train.matrix(), labels, training.class_weights is not None)
    return replace(model, trained=True)


def _load(
    job: Job, source: DatasetSource, locate: Locate, scratch: Path, quick: bool, is_of_0_1: bool
) -> tuple[Job, Dataset, Model]:
    """The job comes back with its task and its metric settled."""
    torch.manual_seed(job.training.seed)
    implied = job.budget.task if job.budget.names_metric else None
    has_classes = source.label is not None or source.classes is not None
    implied = implied or ("classification" if has_classes and len(source.texts) < 2 else None)
    blueprint = open_model(
        job.model, locate, Asked(job.stated_task, implied, len(source.texts) > 1, source.classes)
    )
    expects = blueprint.expectations
    _refuse_other_kinds(job.model.outputs, expects)
    task = job.stated_task or expects.task or job.budget.task
    facts = TASK_FACTS[task]
    is_guessed = facts.is_a_bare_body and not (job.stated_task or implied)

    usual = expects.usual_kind if facts.picks_one_class and not is_of_0_1 else None

    def read(job: Job) -> Dataset:
        return load_dataset(
            source,
            locate,
            expects=expects,
            kinds=job.model.outputs or usual or job.output_kinds,
            seed=job.training.seed,
            scratch=scratch,
            quick=quick,
            purpose=replace(job.purpose, is_guessed=is_guessed),
        )

    has_similarities = facts.metrics_of_pairs and len(source.texts) > 1 and source.label is not None
    settled = job.settled(task, facts.metrics_of_pairs[0] if has_similarities else None)
    try:
        dataset = read(settled)
    except NoLabels as error:
        if (
            job.budget.names_metric
            or job.model.new_head
            or not expects.has_head
            or "agreement" not in facts.metrics
        ):
            raise
        dataset = read(settled := job.settled(task, "agreement"))
        message = f"With no labels, the budget is on agreement with the baseline. {error}"
        dataset.warnings.append(Notice(code="no_labels", message=message))
    model = blueprint.build(dataset.preprocessing, len(dataset.train))
    if model.confirm_inputs is not None:
        split, lengths = dataset.train, dataset.train.features.lengths
        order = np.arange(len(split)) if lengths is None else lengths[split.rows].argsort()
        # From the shortest text to the longest, which shows both padding and truncation.
        some = order[np.linspace(0, len(order) - 1, CONFIRMED_SAMPLES).astype(int)]
        if originals := split.features.originals(split.rows[some]):
            model.confirm_inputs(originals, tuple(map(torch.from_numpy, split.inputs(some))))
    return settled, dataset, model


def _refuse_other_kinds(stated: Any, expects: Expectations) -> None:
    outputs = expects.fitted.outputs if expects.fitted else []
    own = dict(zip(expects.output_names or (), expects.kinds or (), strict=False))
    own = own or {each.name: each.kind for each in outputs}
    if not (stated and own):
        return
    if isinstance(stated, str):
        fits = stated in own.values()
    else:
        fits = kinds_by_name(stated, list(own), "model.outputs").items() <= own.items()
    if not fits:
        raise InputError(
            f"This model's outputs are {', '.join(own.values())}. Remove model.outputs.",
            field="model.outputs",
        )


def _seen_splits(job: Job, dataset: Dataset, model: Model) -> list[Notice]:
    """A model that arrives trained has probably seen the data that arrives with it."""
    splits = {"validation": dataset.validation, "test": dataset.test}
    cut = [name for name, split in splits.items() if split and split.origin == "cut_from_training"]
    if not cut or not model.trained or job.dataset.unseen or not job.purpose.needs_labels:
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
