import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from prunery.core.feed import SplitFeed
from prunery.data.dataset import Features, Split
from prunery.deployed.predict import predict
from prunery.jobs.comparison.cross_validation import compare_models
from prunery.models.linear import shifted_logistic
from prunery.spec.errors import InputError
from prunery.spec.job import parse_job
from prunery.spec.preprocessing import OutputSpec
from prunery.tasks.classification import OneAgainstTheRest
from prunery.tasks.teacher import Teacher
from tests.trainer.hosting import Recorder

TOPICS = {
    "спорт": ["матч", "гол", "команда"],
    "food": ["bread", "soup", "cheese"],
    "καιρός": ["βροχή", "ήλιος", "άνεμος"],
}
FILLER = [f"word{letter}{other}" for letter in "abcdefghijkl" for other in "mnopqrstuvwx"]


def write_texts(path, count, seed, purity=1.0):
    rng, rows = np.random.default_rng(seed), []
    for label in rng.choice(list(TOPICS), count):
        topic = label if rng.random() < purity else rng.choice(list(TOPICS))
        words = [*rng.choice(TOPICS[topic], 2), *rng.choice(FILLER, rng.integers(2, 9))]
        rows.append((" ".join(rng.permutation(words)), label))
    pd.DataFrame(rows, columns=["text", "label"]).to_csv(path, index=False)
    return {"path": str(path)}


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    folder, names = tmp_path_factory.mktemp("texts"), ("train", "validation", "test")
    splits = {n: write_texts(folder / f"{n}.csv", 400, seed, 0.9) for seed, n in enumerate(names)}
    return splits | {"text": "text", "label": "label"}


def compress(folder, dataset, model, rate, **compression):
    job = {
        "model": model,
        "dataset": dataset,
        "budget": {"maximal_relative_accuracy_degradation": 3, "holds_on": "validation"},
        "compression": {"precision": "f32", "initial_rate": rate / 2, "target_rate": rate}
        | {"pruning_steps": 1, **compression},
        "search": {"mode": "early_exit", "maximal_total_epochs": 6},
    }
    return Recorder(folder).run(job), folder / "out"


def accuracy_from_raw_text(out, dataset):
    path = Path(dataset["test"]["path"])
    return (pd.read_csv(path).label == [p.answers[0].label for p in predict(out, path)]).mean()


@pytest.mark.parametrize(
    ("model", "ranking"),
    [
        ({"builtin": "linear_svm"}, None),
        ({"builtin": "logistic_regression", "shift": 1, "stratified": True}, "chi_squared"),
    ],
)
def test_term_selection_keeps_the_telling_terms(tmp_path, dataset, model, ranking):
    report, out = compress(
        tmp_path, dataset, model, 0.9, algorithm="term_selection", term_ranking=ranking
    )
    vocabulary = json.loads((out / "preprocessing.json").read_bytes())["text"]["vocabulary"]
    assert len(vocabulary) == 15
    assert {word for words in TOPICS.values() for word in words} <= set(vocabulary)
    assert report.compressed.parameters == 15 * 3 + 3
    assert report.compressed.bytes > sum(
        (out / f"model.{e}").stat().st_size for e in ("xml", "bin")
    )
    assert accuracy_from_raw_text(out, dataset) == report.compressed.test > 0.85


@pytest.mark.parametrize(
    ("model", "options", "smaller"),
    [
        ("mlp", {"algorithm": "svd"}, True),
        ("mlp", {"algorithm": "autoencoder", "supervised": True}, True),
        ("linear_svm", {"algorithm": "autoencoder"}, False),
    ],
)
def test_a_code_narrows_and_its_encoder_counts(tmp_path, dataset, model, options, smaller):
    report, out = compress(tmp_path, dataset, {"builtin": model}, 0.5, code_width=48, **options)
    assert report.widths[0].after == 48 * (1 - report.compression_rate) < report.widths[0].before
    assert (report.compressed.parameters < report.baseline.parameters) == smaller
    assert ("encoder_not_smaller" in [warning.code for warning in report.warnings]) != smaller
    assert accuracy_from_raw_text(out, dataset) == report.compressed.test > 0.8


def test_term_algorithms_refuse_other_models(tmp_path):
    with pytest.raises(InputError, match="needs texts"):
        compress(tmp_path, {"builtin": "digits"}, {"builtin": "linear_svm"}, 0.5, algorithm="svd")


def test_shifted_loss_sums_each_class_against_the_rest():
    head = OneAgainstTheRest(
        OutputSpec(name="y", kind="logits"), None, lambda m: shifted_logistic(1, m)
    )
    loss = head.label_loss(torch.tensor([[2.0, 0.5]]), torch.tensor([0]))
    assert loss.item() == pytest.approx(np.log1p(np.exp(-2 + 1)) + np.log1p(np.exp(0.5 + 1)))


def test_stratified_batches_hold_as_many_of_each_class():
    class Numbers(Features):
        def take(self, rows, rng=None):
            return (rows,)

    split = Split(Numbers(), np.arange(200), {"y": (np.arange(200) < 7).astype(np.int64)})
    batches = SplitFeed(split, stratified=True).shuffled(None, lambda: 20, 0)
    assert [int(batch.targets["y"].sum()) for batch in batches] == [10] * 10


def compare(dataset, **options):
    job = parse_job({"model": {"builtin": "mlp"}, "dataset": dataset, "compare": options})
    return compare_models(job, lambda source: Path(source.path))


def test_comparison_matches_a_scikit_learn_pipeline_fitted_in_each_fold(dataset):
    table = pd.read_csv(dataset["train"]["path"])
    standings = compare(
        dataset, models=["linear_svm", "knn"], q=[1.0, 0.01], neighbours=9
    ).standings
    found = {standing.parameters.get("q"): standing.accuracy for standing in standings}
    theirs = {None: LinearSVC(), 1.0: KNeighborsClassifier(9), 0.01: KNeighborsClassifier(1)}
    for q, estimator in theirs.items():
        pipeline = make_pipeline(TfidfVectorizer(), estimator)
        folds = StratifiedKFold(5, shuffle=True, random_state=0)
        scores = cross_val_score(pipeline, table.text, table.label, cv=folds)
        assert found[q] == pytest.approx(scores.mean(), abs=0.003)


def test_comparison_tries_every_combination(dataset):
    models = ["logistic_regression", "mlp", "decision_tree"]
    answer = compare(dataset, models=models, c=[0, 1], weightings=["linear", "sigmoid"], folds=2)
    assert len({(s.model, s.weighting, str(s.parameters)) for s in answer.standings}) == 8
    assert min(standing.macro_f1 for standing in answer.standings) > 0.7


def test_a_class_with_fewer_samples_than_folds_is_named(dataset, tmp_path):
    rare = Path(dataset["train"]["path"]).read_bytes() + b"odd one,rare\nodd two,rare\n"
    (tmp_path / "rare.csv").write_bytes(rare)
    with pytest.raises(InputError, match="'rare' has 2 training samples, fewer than the 5 folds"):
        compare(dataset | {"train": {"path": str(tmp_path / "rare.csv")}})


def test_a_teacher_too_large_to_store_teaches_the_same_from_its_own_terms(
    tmp_path, dataset, monkeypatch
):
    def first_loss(folder):
        options = {"algorithm": "term_selection"}
        report, _ = compress(tmp_path / folder, dataset, {"builtin": "linear_svm"}, 0.95, **options)
        return report.history[0].loss

    stored, calls, live = first_loss("stored"), [], Teacher._live
    monkeypatch.setattr("prunery.tasks.teacher.MOST_STORED_VALUES", 10)
    monkeypatch.setattr(Teacher, "_live", lambda *args: calls.append(1) or live(*args))
    assert first_loss("live") == pytest.approx(stored, rel=1e-3)
    assert calls
