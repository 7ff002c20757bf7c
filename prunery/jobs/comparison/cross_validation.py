"""`prunery compare`: stratified k-fold cross-validation on the training split."""

import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.metrics import accuracy_score, f1_score
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

from prunery.core.isolation import limited_to
from prunery.data.dataset import Dataset, Split
from prunery.data.loading import load_dataset
from prunery.data.splitting import stretches
from prunery.jobs.comparison.contestants import Entry, entries, fit
from prunery.jobs.unused_keys import unused_comparison_keys
from prunery.jobs.workload import usable_cores
from prunery.spec.comparison import Comparison, Standing
from prunery.spec.errors import InputError
from prunery.spec.job import Job
from prunery.spec.preprocessing import Expectations, Preprocessing
from prunery.spec.sources import Locate
from prunery.spec.text import Terms, TermSteps, Weighting


def compare_models(job: Job, locate: Locate) -> Comparison:
    """Validation and test samples are never read, so they stay fit to judge the choice."""
    if (task := job.stated_task or job.task_name) != "classification":
        cause = f"prunery compare ranks classifiers, and this job's task is {task}."
        raise InputError(cause, field="task")
    with (
        TemporaryDirectory(prefix="prunery-") as scratch,
        limited_to(job.training.threads or usable_cores()),
    ):
        dataset = load_dataset(
            job.dataset,
            locate,
            expects=Expectations(),
            kinds=job.output_kinds,
            seed=job.training.seed,
            scratch=Path(scratch),
        )
        folds = _folds(dataset, job)
        standings = [
            standing
            for weighting in job.compare.weightings or (None,)
            for standing in _standings(
                dataset, folds, weighted(dataset.preprocessing, weighting), job
            )
        ]
    return Comparison(
        folds=len(folds),
        samples=len(dataset.train),
        standings=sorted(standings, key=lambda standing: -standing.accuracy),
        warnings=[*dataset.warnings, *unused_comparison_keys(job)],
    )


def weighted(preprocessing: Preprocessing, weighting: Weighting | None) -> Preprocessing:
    """The same steps with another position weighting, at that weighting's default parameters."""
    steps = preprocessing.text
    if weighting is None:
        return preprocessing
    if not isinstance(steps, TermSteps):
        raise InputError("compare.weightings applies only to texts.", field="compare.weightings")
    if weighting == steps.options.weighting:
        return preprocessing
    shared = steps.options.model_dump(exclude={"weighting", *steps.options.parameters})
    steps = steps.model_copy(update={"options": Terms(weighting=weighting, **shared)})
    return preprocessing.model_copy(update={"text": steps})


def _folds(dataset: Dataset, job: Job) -> list[tuple[np.ndarray, np.ndarray]]:
    train, outputs, folds = dataset.train, dataset.preprocessing.outputs, job.compare.folds
    labels = next(iter(train.labels.values()))
    if len(outputs) > 1 or outputs[0].kind != "logits" or labels.ndim > 1:
        raise InputError("Only classifiers with one class for each sample can be compared.")
    for name, count in zip(outputs[0].classes or (), np.bincount(labels), strict=False):
        if 0 < count < folds:
            raise InputError(
                f"The class '{name}' has {count} training samples, fewer than the {folds} folds. "
                "Add samples, merge it with another class, or lower compare.folds.",
                code="class_too_small",
                field="compare.folds",
            )
    if train.groups is not None and len(set(train.groups)) < folds:
        raise InputError(
            f"dataset.group makes fewer groups than the {folds} folds.", field="compare.folds"
        )
    if train.times is not None:
        # Neighbours in time are alike, so each fold is one stretch.
        periods = stretches(train.times, train.groups, folds)
        return [(np.setdiff1d(np.arange(len(train)), held), held) for held in periods]
    splitter = StratifiedKFold if train.groups is None else StratifiedGroupKFold
    return list(
        splitter(folds, shuffle=True, random_state=job.training.seed).split(
            labels, labels, train.groups
        )
    )


def _standings(
    dataset: Dataset, folds: list[tuple[np.ndarray, np.ndarray]], steps: Preprocessing, job: Job
) -> Iterator[Standing]:
    field, by_fold = list(entries(job)), []
    for fitting, held_out in folds:
        refitted = dataset.train.subset(fitting).refit(steps)
        train, scored = (dataset.train.subset(part).under(refitted) for part in (fitting, held_out))
        by_fold.append([_measure(entry, train, scored, refitted, job) for entry in field])
    for entry, figures in zip(field, np.swapaxes(by_fold, 0, 1), strict=True):
        accuracy, micro_f1, macro_f1, size, microseconds = figures.mean(axis=0)
        yield Standing(
            model=entry.model,
            weighting=steps.text.options.weighting if isinstance(steps.text, TermSteps) else None,
            parameters=entry.parameters,
            accuracy=accuracy,
            accuracy_error=figures[:, 0].std(ddof=1) / np.sqrt(len(folds)),
            micro_f1=micro_f1,
            macro_f1=macro_f1,
            bytes=round(size),
            microseconds=microseconds,
        )


def _measure(
    entry: Entry, train: Split, scored: Split, steps: Preprocessing, job: Job
) -> list[float]:
    fitted, (labels,) = fit(entry, train, steps, job), scored.labels.values()
    began = time.perf_counter()
    answers = fitted.scores(scored).argmax(axis=1)
    microseconds = 1e6 * (time.perf_counter() - began) / len(scored)
    f1 = [f1_score(labels, answers, average=average) for average in ("micro", "macro")]
    return [accuracy_score(labels, answers), *f1, fitted.bytes + len(steps.counted), microseconds]
