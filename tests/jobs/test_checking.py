from itertools import permutations
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from torch import nn

from prunery import export_model
from prunery.cli.summary import show_preflight
from prunery.jobs.checking import check_job
from prunery.jobs.comparison.cross_validation import compare_models
from prunery.jobs.unused_keys import unused_comparison_keys
from prunery.models.term_networks import TermPerceptron
from prunery.spec.errors import InputError
from prunery.spec.job import parse_job
from tests.trainer.hosting import Recorder, write_task


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    return write_task(tmp_path_factory.mktemp("task"))


def check(job):
    return check_job(parse_job(job), lambda source: Path(source.path))


def with_arrays(task, folder, change):
    with np.load(task["dataset"]["path"]) as arrays:
        np.savez(folder / "changed.npz", **change(dict(arrays)))
    return task | {"dataset": {"path": str(folder / "changed.npz")}}


def codes(answer):
    return [warning.code for warning in answer.warnings]


def test_a_sound_job(task):
    answer = check(task | {"compression": {"ignored_scopes": ["fc1"]}})
    assert answer.budgets[0].threshold == pytest.approx(0.99 * answer.budgets[0].baseline)
    assert (answer.scored_samples, answer.budget_is_visible, codes(answer)) == (2000, True, [])
    assert [width.layer for width in answer.prunable] == ["fc2"]
    assert "fc1" in [layer.layer for layer in answer.left_whole]


def test_an_untrained_model_has_no_score_yet(task):
    answer = check(task | {"model": {"builtin": "mlp"}})
    assert (answer.needs_baseline_training, answer.budgets) == (True, [])


def test_a_model_that_knows_nothing_of_the_labels_gets_a_warning(task, tmp_path):
    job = with_arrays(task, tmp_path, lambda arrays: arrays | {"y_val": arrays["y_val"][::-1]})
    assert codes(check(job))[0] == "baseline_near_chance"


def test_splits_cut_from_training_are_small_and_probably_seen(task, tmp_path):
    job = with_arrays(task, tmp_path, lambda arrays: {"x": arrays["x_test"], "y": arrays["y_test"]})
    assert codes(check(job)) == ["split_may_be_seen", "validation_too_small"]
    with pytest.raises(InputError, match="has probably seen"):
        check(job | {"budget": {"confidence": 0.95}})
    with pytest.raises(InputError, match=r"needs at least [\d,]+ samples"):
        check(job | {"dataset": job["dataset"] | {"unseen": True}, "budget": {"confidence": 0.95}})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"budget": {"expected_baseline": 0.5}}, "not the expected 0.5. Check that the inputs"),
        ({"budget": {"expected_baseline": 95}}, "as a fraction, 0.95"),
        ({"budget": {"maximal_relative_accuracy_degradation": 90}}, "every model would pass"),
        ({"compression": {"ignored_scopes": ["fc9"]}}, "fc9"),
        ({"budget": {"also": [{"metric": "top_k_accuracy"}]}}, "With 4 classes, every model"),
        ({"model": {"builtin": "resnet8"}}, r"takes images .* the shape \(6,\)"),
    ],
)
def test_refusals(task, change, message):
    with pytest.raises(InputError, match=message):
        check(task | change)


def test_weights_that_do_not_fit_name_the_tensor(task, tmp_path):
    def narrower(arrays):
        return {name: x[:, :5] if x.ndim == 2 else x for name, x in arrays.items()}

    with pytest.raises(InputError, match=r"'fc1.weight' has the shape \(48, 6\).*\(48, 5\)"):
        check(with_arrays(task, tmp_path, narrower))


def test_pickled_weights_are_not_opened(task):
    model = {"builtin": "mlp", "weights": task["dataset"]}
    with pytest.raises(InputError, match=r"task\.npz is not a safetensors file"):
        check(task | {"model": model})


def test_an_id_beyond_the_vocabulary_is_refused_by_a_check_and_by_a_run(tmp_path):
    model = nn.Sequential(nn.Embedding(10, 4), nn.Flatten(), nn.Linear(12, 2))
    export_model(model, torch.zeros(2, 3, dtype=torch.long), tmp_path / "model.pt2")
    ids = np.random.default_rng(0).integers(10, size=(100, 3))
    beyond = np.where(np.arange(100)[:, None] == 57, 10, ids)
    np.savez(
        tmp_path / "ids.npz", x_train=ids, y_train=ids[:, 0] % 2, x_val=beyond, y_val=ids[:, 0] % 2
    )
    job = {
        "model": {"path": str(tmp_path / "model.pt2")},
        "dataset": {"path": str(tmp_path / "ids.npz")},
    }
    host = Recorder(tmp_path)

    for attempt in (lambda: check_job(parse_job(job), host.locate), lambda: host.run(job)):
        with pytest.raises(InputError, match="from the vocabulary"):
            attempt()


def test_a_bare_file_name_is_told_how_to_write_a_source():
    with pytest.raises(InputError, match=r"model: .* as in \{path: model.pt2\}"):
        parse_job({"model": "model.pt2", "dataset": {"builtin": "digits"}})


@pytest.mark.parametrize(
    ("sections", "key"),
    [
        ({}, None),
        ({"compression": {"algorithm": "none", "target_rate": 0.5}}, "compression.target_rate"),
        (
            {"search": {"mode": "early_exit", "lr_reduction_factor": 0.3}},
            "search.lr_reduction_factor",
        ),
        ({"training": {"federated": {"clients": 2}, "batch_size": 8}}, "training.batch_size"),
        ({"training": {"optimizer": {"name": "spokoiny"}, "batch_size": 8}}, "training.batch_size"),
        ({"search": {"lr_reduction_factor": 0.3}}, "search.lr_reduction_factor"),
        (
            {"search": {"lr_reduction_factor": 0.3}, "training": {"optimizer": {"name": "sgd"}}},
            None,
        ),
        ({"search": {"mode": "early_exit", "initial_training_phase_epochs": 7}}, None),
        (
            {"compression": {"algorithm": "quantization"}, "search": {"finishing_epochs": 2}},
            "search.finishing_epochs",
        ),
        (
            {"training": {"distillation": {"weight": 0, "temperature": 7}}},
            "training.distillation.temperature",
        ),
        ({"compression": {"pruning_steps": 0, "initial_rate": 0.01}}, "compression.initial_rate"),
        (
            {"search": {"initial_training_phase_epochs": 1}, "compression": {"pruning_steps": 4}},
            "compression.pruning_steps",
        ),
        (
            {"compression": {"algorithm": "magnitude_sparsity"}, "target": {"channel_multiple": 4}},
            "target.channel_multiple",
        ),
        ({"compression": {"precision": "f32"}, "target": {"cpu": "host"}}, None),
        (
            {
                "compression": {"precision": "f32"},
                "target": {"cpu": "host", "precision_hint": "f32"},
            },
            "target.cpu",
        ),
        ({"compression": {"algorithm": "quantization"}, "search": {"patience_epochs": 2}}, None),
        (
            {
                "compression": {"algorithm": "quantization"},
                "search": {"patience_epochs": 2},
                "target": {"runtime": "onnxruntime"},
            },
            "search.patience_epochs",
        ),
        (
            {"compression": {"algorithm": "none"}, "search": {"maximal_total_epochs": 2}},
            "search.maximal_total_epochs",
        ),
    ],
)
def test_a_key_with_no_effect_is_named(sections, key):
    job = parse_job({"model": {"builtin": "mlp"}, "dataset": {"builtin": "digits"}} | sections)
    warnings = check_job(job, lambda source: None).warnings
    named = [each.message.split()[0] for each in warnings if each.code == "key_not_used"]
    assert named == ([key] if key else [])


@pytest.mark.parametrize(
    ("algorithm", "training"),
    [
        ("none", {"batch_size": 8}),
        ("quantization", {"processes": 2}),
        ("rb_sparsity", {"processes": 2}),
    ],
)
def test_a_trained_model_leaves_some_keys_of_training_without_effect(tmp_path, algorithm, training):
    job = write_task(tmp_path) | {"compression": {"algorithm": algorithm}, "training": training}
    warnings = check_job(parse_job(job), Recorder(tmp_path).locate).warnings
    named = [each.message.split()[0] for each in warnings if each.code == "key_not_used"]
    assert named == [f"training.{key}" for key in training]


def test_with_no_labels_the_teachers_weight_has_no_effect(tmp_path):
    job = {"budget": {"metric": "agreement"}, "training": {"distillation": {"weight": 0.9}}}
    warnings = check_job(parse_job(write_task(tmp_path) | job), Recorder(tmp_path).locate).warnings
    assert any("distillation.weight has no effect" in each.message for each in warnings)


def test_a_key_of_a_classifier_that_is_not_compared_is_named():
    job = {"model": {"builtin": "mlp"}, "dataset": {"builtin": "digits"}}
    job = parse_job(job | {"compare": {"models": ["knn"], "c": [3], "neighbours": 2}})
    assert [each.message.split()[0] for each in unused_comparison_keys(job)] == ["compare.c"]


NO_EPOCHS = {"maximal_total_epochs": 0}
AIMED = {"search": {"mode": "reach_target"}, "target": {"max_bytes": 9000}}


@pytest.mark.parametrize(
    ("sections", "keys"),
    [
        ({"search": NO_EPOCHS | {"finishing_epochs": 9}}, ["search.finishing_epochs"]),
        ({"search": NO_EPOCHS, "training": {"weight_decay": 0.1}}, ["training.weight_decay"]),
        (
            {
                "compression": {"algorithm": "quantization"},
                "search": {"patience_epochs": 0},
                "training": {"class_weights": "balanced"},
            },
            ["training.class_weights"],
        ),
        (
            {"training": {"class_weights": "balanced", "distillation": {"weight": 1}}},
            ["training.class_weights"],
        ),
        (
            AIMED | {"search": {"mode": "reach_target", "initial_training_phase_epochs": 50}},
            ["search.initial_training_phase_epochs"],
        ),
        (AIMED | {"compression": {"algorithm": "quantization"}}, []),
        ({"target": {"threads": 1024}}, ["target.threads"]),
        (
            AIMED
            | {
                "search": {"mode": "reach_target", "patience_epochs": 0},
                "training": {"weight_decay": 0.1},
            },
            ["training.weight_decay"],
        ),
        (AIMED | {"require": {"test_verdict": "within"}}, ["require.test_verdict"]),
        ({"compression": {"structures": ["channels", "vocabulary"]}}, ["vocabulary,"]),
    ],
)
def test_keys_of_training_that_never_happens_are_named(task, sections, keys):
    warnings = check(task | sections).warnings
    assert [each.message.split()[0] for each in warnings if each.code == "key_not_used"] == keys


def test_a_job_with_no_budget_is_shown_no_threshold(task, capsys):
    show_preflight(check(task | AIMED))
    shown = capsys.readouterr().out
    assert ("Baseline accuracy" in shown, "threshold" in shown, "budget's" in shown) == (
        True,
        False,
        False,
    )


@pytest.mark.parametrize(
    ("model", "compression", "field"),
    [
        ({}, {"algorithm": "svd"}, None),
        (
            {},
            {"algorithm": "term_selection", "term_ranking": "chi_squared"},
            "compression.term_ranking",
        ),
        ({}, {"algorithm": "autoencoder", "supervised": True}, "compression.supervised"),
        ({"stratified": True}, {"algorithm": "magnitude_sparsity"}, "model.stratified"),
    ],
)
def test_what_needs_labels_is_refused_under_agreement(tmp_path, model, compression, field):
    rows = (f"{one} {other} {last}" for one, other, last in permutations(WORDS, 3))
    (tmp_path / "texts.txt").write_text("\n".join(rows))
    weights = TermPerceptron(len(WORDS), 2, []).state_dict()
    save_file(weights, tmp_path / "w.safetensors")
    job = {
        "model": {
            "builtin": "logistic_regression",
            "weights": {"path": str(tmp_path / "w.safetensors")},
        }
        | model,
        "dataset": {"path": str(tmp_path / "texts.txt"), "classes": ["a", "b"]},
        "budget": {"metric": "agreement"},
        "compression": compression,
    }
    try:
        check_job(parse_job(job), Recorder(tmp_path).locate)
    except InputError as error:
        assert (error.field, "needs labels" in str(error)) == (field, True)
    else:
        assert field is None


WORDS = ["red", "green", "blue", "black", "white", "brown"]


def test_only_classifiers_are_compared():
    job = {"task": "segmentation", "model": {"path": "unet.pt2"}, "dataset": {"path": "scenes"}}
    with pytest.raises(InputError, match="ranks classifiers"):
        compare_models(parse_job(job), None)
