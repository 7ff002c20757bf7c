"""Fits each kind of classifier to one split."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np
import torch
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from prunery.core.candidate import Candidate
from prunery.core.feed import SplitFeed
from prunery.data.dataset import Split
from prunery.jobs.from_files import fitted_directly
from prunery.jobs.workload import batch_size_for
from prunery.models.builtin import BuiltinBlueprint
from prunery.models.linear import narrow_indices
from prunery.spec.comparison import NO_NETWORKS, OWN_KEYS, Contestant
from prunery.spec.job import Job
from prunery.spec.model import ModelSource
from prunery.spec.preprocessing import Preprocessing
from prunery.tasks.base import task_for
from prunery.tasks.objective import LabelObjective
from prunery.tuning.base import Window
from prunery.tuning.registry import tuner_for_a_fold

DEFAULT_EPOCHS = 10


@dataclass(frozen=True)
class Entry:
    model: Contestant
    parameters: dict[str, float | str]


@dataclass(frozen=True)
class Fitted:
    scores: Callable[[Split], np.ndarray]
    """For each sample, a score for every class."""
    bytes: int


def entries(job: Job) -> Iterator[Entry]:
    compare, own = job.compare, job.model.shift
    is_own = own is not None and job.model.builtin == "logistic_regression"
    if is_own and "c" not in compare.model_fields_set:
        compare = compare.model_copy(update={"c": [own]})
    for model in dict.fromkeys(compare.models):
        keys = OWN_KEYS.get(model, {})
        given = (getattr(compare, key) for key in keys)
        for values in product(*(each if isinstance(each, list) else [each] for each in given)):
            yield Entry(model, dict(zip(keys.values(), values, strict=True)))


def fit(entry: Entry, train: Split, preprocessing: Preprocessing, job: Job) -> Fitted:
    """Networks are trained by the job's optimizer, and keep its model's options."""
    if entry.model not in NO_NETWORKS:
        return _network(entry, train, preprocessing, job)
    features, (labels,) = narrow_indices(train.matrix()), train.labels.values()
    if entry.model == "knn":
        votes = partial(_by_rank, float(entry.parameters["q"]))
        neighbours = min(int(entry.parameters["neighbours"]), len(train))
        estimator = KNeighborsClassifier(neighbours, weights=votes).fit(features, labels)
        stored = [features.data, features.indices] if hasattr(features, "indices") else [features]
    else:
        estimator = DecisionTreeClassifier(
            criterion=entry.parameters["criterion"],
            class_weight=job.training.class_weights,
            random_state=job.training.seed,
        ).fit(features, labels)
        tree = estimator.tree_
        stored = [tree.children_left, tree.children_right, tree.feature, tree.threshold]

    def scores(split: Split) -> np.ndarray:
        found = np.zeros((len(split), len(preprocessing.outputs[0].classes or ())))
        found[:, estimator.classes_] = estimator.predict_proba(narrow_indices(split.matrix()))
        return found

    return Fitted(scores, sum(array.nbytes for array in stored))


def _by_rank(q: float, distances: np.ndarray) -> np.ndarray:
    return np.tile(q ** np.arange(1, distances.shape[1] + 1), (len(distances), 1))


def _network(entry: Entry, train: Split, preprocessing: Preprocessing, job: Job) -> Fitted:
    own = job.model.builtin == entry.model
    options = job.model.model_dump(include={"hidden", "stratified"}) if own else {}
    source = ModelSource(builtin=entry.model, shift=entry.parameters.get("c"), **options)
    batch_size = job.training.batch_size or batch_size_for(len(train))
    torch.manual_seed(job.training.seed)
    model = BuiltinBlueprint(source, None).build(preprocessing, len(train))
    model = fitted_directly(model, train, job.training)
    if not model.trained:
        feed = SplitFeed(train, stratified=model.stratified)
        balanced = train.labels if job.training.class_weights else None
        loss = LabelObjective(task_for("classification", preprocessing).label_loss(model, balanced))
        epochs = job.training.epochs or DEFAULT_EPOCHS
        tuner = tuner_for_a_fold(feed, job.training, batch_size)
        session = tuner.start(Candidate(model.network, preprocessing), Window(loss, epochs))
        for epoch in range(epochs):
            list(session.train_epoch(epoch, job.training.seed + epoch, lambda: False))

    @torch.no_grad()
    def scores(split: Split) -> np.ndarray:
        parts = np.array_split(np.arange(len(split)), -(-len(split) // 256))
        inputs = (map(torch.from_numpy, split.inputs(part)) for part in parts)
        return torch.cat([model.network(*batch)[0] for batch in inputs]).numpy()

    return Fitted(scores, sum(weights.nbytes for weights in model.network.parameters()))
