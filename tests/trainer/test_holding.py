"""The budget holds on new data, and for the files as people run them."""

import numpy as np
import openvino as ov
import pytest
import torch
from torch import nn

from prunery import export_model
from prunery.reporting.verdict import verdict_sentence
from prunery.runtimes.openvino.runtime import OpenVino
from prunery.spec.events import BaselineScored, PhaseStarted
from prunery.spec.progress import Epoch
from prunery.trainer.checkpoint.journal import Journal
from tests.trainer.hosting import Recorder, openvino_accuracy, write_task

F32 = {"precision": "f32"}
QUICK = {
    "initial_compression_rate_step": 0.4,
    "minimal_compression_rate_step": 0.1,
    "finishing_epochs": 0,
}


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    return write_task(tmp_path_factory.mktemp("task")) | {"compression": F32, "search": QUICK}


@pytest.mark.parametrize(("holds_on", "share"), [("new_data", 0.5), ("validation", 0)])
def test_the_threshold_stays_the_users_and_the_margin_stands_beside_it(
    task, tmp_path, holds_on, share
):
    budget = {} if holds_on == "new_data" else {"holds_on": holds_on}
    report = Recorder(tmp_path).run(task | {"budget": budget})
    allowed = 0.01 * report.baseline.validation

    assert report.threshold == pytest.approx(report.baseline.validation - allowed)
    assert report.margin == pytest.approx(share * allowed, abs=0.2 * share * allowed)
    assert report.compressed.validation >= report.threshold + report.margin
    assert max(step.threshold for step in report.steps) == pytest.approx(
        report.threshold + share * allowed
    )
    assert all(step.passed == (step.metric >= step.threshold) for step in report.steps)


@pytest.fixture(scope="module")
def easy_validation(task, tmp_path_factory):
    """Validation holds only samples that are far from every boundary, so any model passes."""
    with np.load(task["dataset"]["path"]) as stored:
        arrays = dict(stored)
    x = arrays["x_val"]
    easy = (abs(x[:, :2]).min(1) > 0.7) & (abs(np.square(x[:, 2:4]).sum(1) - 1.4) > 1)
    arrays |= {"x_test": x, "y_test": arrays["y_val"]}
    arrays |= {"x_val": x[easy], "y_val": arrays["y_val"][easy]}
    np.savez(path := tmp_path_factory.mktemp("easy") / "easy.npz", **arrays)
    return task | {"dataset": {"path": str(path)}}


def test_a_model_that_the_test_split_shows_to_be_outside_is_not_delivered(
    easy_validation, tmp_path
):
    host = Recorder(tmp_path)
    report = host.run(easy_validation)

    assert report.exports[0].vetoed and not report.exports[-1].vetoed
    assert report.compression_rate < report.frontier[-1].rate
    assert report.test_drop.verdict != "outside"
    assert (
        openvino_accuracy(host.out / "model.xml", easy_validation, "test") == report.compressed.test
    )
    assert "stepped_back" in [warning.code for warning in report.warnings]


def test_the_literal_rule_gives_the_test_split_no_veto(easy_validation, tmp_path):
    report = Recorder(tmp_path).run(easy_validation | {"budget": {"holds_on": "validation"}})

    assert report.compression_rate == report.frontier[-1].rate
    assert report.test_drop.verdict == "outside"


def test_when_the_test_split_vetoes_every_model_there_is_none(easy_validation, tmp_path):
    one_cut = {"compression": F32 | {"initial_rate": 0.7, "target_rate": 0.7}}
    one_cut["search"] = {"mode": "early_exit", "maximal_total_epochs": 3}
    one_cut["budget"] = {"maximal_relative_accuracy_degradation": 0.5}
    report = Recorder(tmp_path).run(easy_validation | one_cut)

    assert (report.outcome, report.compressed) == ("budget_not_met", None)
    assert "the test split showed" in verdict_sentence(report)


@pytest.mark.parametrize(
    ("moment", "algorithm", "outcome"),
    [
        (PhaseStarted, "filter_pruning", "budget_not_met"),
        (Epoch, "filter_pruning", "budget_not_met"),
        (Epoch, "quantization", "budget_not_met"),
        (PhaseStarted, "none", "budget_not_met"),
        (Epoch, "none", "trained"),
    ],
)
def test_a_stop_before_the_baseline_is_trained_compresses_nothing(
    task, tmp_path, moment, algorithm, outcome
):
    job = task | {
        "model": {"builtin": "mlp", "hidden": [16]},
        "compression": {"algorithm": algorithm},
    }
    host = Recorder(tmp_path, stop_when=lambda event: isinstance(event, moment))
    report = host.run(job)

    assert (report.outcome, report.stop_reason) == (outcome, "stopped")
    assert (host.out / "model.xml").exists() == (outcome == "trained")
    assert outcome == "trained" or "was stopped" in verdict_sentence(report)


def regression(folder, input_offset, output_offset):
    """An upload whose error is 0.8, around a large or a small number."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(900, 2))
    y = 10 * x[:, :1] + rng.normal(size=(900, 1)) + output_offset
    np.savez(folder / "data.npz", x=(x + input_offset).astype(np.float32), y=y)
    model = nn.Linear(2, 1)
    model.weight.data = torch.tensor([[10.0, 0.0]])
    model.bias.data.fill_(-10.0 * input_offset + output_offset)
    if output_offset:
        model = nn.Sequential(model, nn.Linear(1, 1))
        nn.init.ones_(model[1].weight), nn.init.zeros_(model[1].bias)
    export_model(model, torch.zeros(2, 2), folder / "net.pt2")
    return {
        "model": {"path": str(folder / "net.pt2")},
        "dataset": {"path": str(folder / "data.npz")},
        "budget": {"metric": "mae", "maximal_relative_accuracy_degradation": 5},
        "compression": F32 | {"algorithm": "none"},
    }


@pytest.mark.parametrize(
    ("offsets", "target", "marked"),
    [
        ((0, 2000), {}, True),
        ((300, 0), {}, True),
        ((0, 0), {}, False),
        ((0, 2000), {"precision_hint": "f32"}, False),
    ],
    ids=["years out", "kelvin in", "harmless", "the user sets the hint"],
)
def test_a_file_that_bf16_would_spoil_forbids_it(tmp_path, offsets, target, marked):
    host = Recorder(tmp_path)
    report = host.run(regression(tmp_path, *offsets) | {"target": target})
    graph = ov.Core().read_model(host.out / "model.xml")
    products = [node for node in graph.get_ops() if node.get_type_name() == "MatMul"]

    assert report.exports[-1].keeps_f32 == marked
    assert {"DisablePrecisionConversion_0" in node.get_rt_info() for node in products} == {marked}
    if not target:
        with np.load(tmp_path / "data.npz") as data:
            errors = ov.Core().compile_model(graph, "CPU")(data["x"])[0] - data["y"]
        assert abs(errors).mean() < 0.85


def test_a_model_that_still_misses_in_the_cpus_own_precision_is_not_delivered(
    tmp_path, monkeypatch
):
    def spoilt(runtime, model):
        yield lambda x: (model.load()(x)[0].bfloat16().float(),)

    monkeypatch.setattr(OpenVino, "default_ways", spoilt)
    report = Recorder(tmp_path).run(regression(tmp_path, 0, 2000))

    assert report.compressed is None
    assert any("target.precision_hint" in warning.message for warning in report.warnings)


@pytest.mark.parametrize("spoilt", ["model.onnx", "model.pt2"])
def test_a_portable_file_that_misses_the_budget_is_left_out(task, tmp_path, monkeypatch, spoilt):
    from prunery.runtimes import portable

    def wrong_on_large_batches(model):
        return lambda x: tuple(-out if len(x) > 8 else out for out in model(x))

    name = "on_tensors" if spoilt == "model.onnx" else "_save_pt2"
    original = getattr(portable, name)
    monkeypatch.setattr(portable, name, lambda *args: wrong_on_large_batches(original(*args)))
    host = Recorder(tmp_path)
    report = host.run(task | {"compression": F32 | {"algorithm": "none"}})

    assert {"model.onnx", "model.pt2"} - report.files.keys() == {spoilt}
    assert not (host.out / spoilt).exists()


@pytest.mark.parametrize("epochs", [0, 1])
def test_a_baseline_that_ran_out_of_time_is_judged_alike_on_resuming(
    task, tmp_path, monkeypatch, epochs
):
    def is_late(journal):
        is_its_turn = journal.phase == "baseline" and not journal.host.of(BaselineScored)
        return is_its_turn and len(journal.rows.epochs) >= epochs

    monkeypatch.setattr(
        Journal, "interruption", lambda journal: "time_limit" if is_late(journal) else None
    )
    job = task | {
        "model": {"builtin": "mlp", "hidden": [16]},
        "search": {"mode": "early_exit", "maximal_total_epochs": 1},
    }
    for _ in range(2):
        report = Recorder(tmp_path).run(job)
        is_warned = "baseline_cut_short" in [warning.code for warning in report.warnings]
        assert is_warned == bool(report.steps) == bool(epochs)
