"""Finishing, targets, and what is delivered beside plain INT8."""

import re
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import prunery
from prunery.deployed.verify import verify
from prunery.reporting.verdict import verdict_sentence
from prunery.runtimes import portable
from prunery.spec.events import BaselineScored, PhaseStarted
from prunery.spec.settings import Requirements
from prunery.trainer.delivery.finalists import ExportCheck
from prunery.trainer.delivery.requirements import unmet_requirements
from prunery.trainer.exporter import Exporter
from tests.trainer.hosting import Recorder, openvino_accuracy, write_task

QUICK = {
    "initial_compression_rate_step": 0.4,
    "minimal_compression_rate_step": 0.1,
    "finishing_epochs": 0,
}
ONE_CUT = {"mode": "early_exit", "maximal_total_epochs": 3}
LOOSE = {"maximal_relative_accuracy_degradation": 5}


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    return write_task(tmp_path_factory.mktemp("task"))


@pytest.fixture
def timed(monkeypatch):
    """Gives each file the time that a test says, from its precision and its bytes."""

    def set_times(milliseconds):
        monkeypatch.setattr(
            Exporter, "latencies", lambda _, models, seconds: list(map(milliseconds, models))
        )

    return set_times


def codes(report):
    return [warning.code for warning in report.warnings]


def test_finishing_trains_the_chosen_model_on_and_leaves_the_search_as_it_was(task, tmp_path):
    job = task | {"compression": {"precision": "f32"}, "budget": LOOSE}
    rough, finished = (
        Recorder(tmp_path / str(n)).run(job | {"search": QUICK | {"finishing_epochs": n}})
        for n in (0, 6)
    )
    assert finished.steps == rough.steps
    assert [epoch.phase for epoch in finished.history[len(rough.history) :]] == ["finishing"] * 6
    assert (finished.compressed.macs, finished.epochs) == (rough.compressed.macs, rough.epochs + 6)
    assert finished.compressed.test > rough.compressed.test


def test_a_time_limit_is_used_to_try_further_rates(task, tmp_path):
    search = {
        "minimal_compression_rate_step": 0.1,
        "time_limit_seconds": 3600,
        "maximal_total_epochs": 30,
    }
    report = Recorder(tmp_path).run(task | {"compression": {"precision": "f32"}, "search": search})
    searched, further = (
        [s for s in report.steps if s.phase == phase] for phase in ("search", "finishing")
    )
    assert further[0].rate > max(step.rate for step in searched if step.passed)
    assert further[0].epochs > 3
    assert searched[-1].total_epochs + 3 < report.epochs <= 30


@pytest.mark.parametrize(("most_bytes", "reached"), [(9000, True), (100, False)])
def test_a_size_is_reached_with_no_budget_or_the_nearest_is_named(
    task, tmp_path, most_bytes, reached
):
    job = task | {"compression": {"precision": "f32"}, "target": {"max_bytes": most_bytes}}
    host = Recorder(tmp_path)
    report = host.run(job | {"search": {"mode": "reach_target", "finishing_epochs": 2}})
    untested = report.model_copy(
        update={"budgets": [report.budgets[0].model_copy(update={"test_drop": None})]}
    )
    assert not unmet_requirements(Requirements(test_verdict="within"), untested)
    assert (0.85 * most_bytes < report.compressed.bytes <= most_bytes) == reached
    assert ("target_missed" not in codes(report), report.stop_reason == "target_reached") == (
        reached,
        reached,
    )
    assert [event.threshold for event in host.of(BaselineScored)] == [None]
    assert "budget" not in verdict_sentence(report)
    assert verify(host.out, Path(task["dataset"]["path"]), seconds=0.01).passed


def test_a_budget_that_is_named_binds_before_the_target(task, tmp_path, timed):
    timed(lambda model: model.bytes)
    job = task | {"compression": {"precision": "f32"}, "target": {"speedup": 2.4}}
    budget = {"maximal_relative_accuracy_degradation": 1}
    report = Recorder(tmp_path).run(
        job | {"search": {"mode": "reach_target", "finishing_epochs": 0}, "budget": budget}
    )
    assert not report.steps[0].passed
    assert report.compressed.validation >= report.threshold
    assert "target_missed" in codes(report)


def test_plain_int8_stands_beside_the_result(task, tmp_path, timed):
    timed(lambda model: 1 if model.precision == "int8" else 2)
    alone = Recorder(tmp_path / "alone")
    uncut = alone.run(task | {"compression": {"algorithm": "quantization"}, "budget": LOOSE})
    report = Recorder(tmp_path).run(task | {"search": ONE_CUT, "budget": LOOSE})
    assert uncut.compressed == uncut.int8_alone
    assert (report.int8_alone.precision, report.int8_alone.macs) == ("int8", report.baseline.macs)
    assert report.int8_alone.test == openvino_accuracy(alone.out / "model.xml", task, "test")


def test_a_model_that_is_slower_than_plain_int8_is_not_delivered(task, tmp_path, timed):
    timed(lambda model: (20_000 / model.bytes) ** 10 if model.precision == "int8" else 1e9)
    cut = {"initial_rate": 0.3, "target_rate": 0.3}
    report = Recorder(tmp_path).run(task | {"search": ONE_CUT, "compression": cut, "budget": LOOSE})
    assert (report.compression_rate, report.compressed.precision) == (0, "int8")
    assert "behind_int8" in codes(report)


def test_int8_that_is_larger_and_no_faster_is_dropped_with_the_reason(task, tmp_path, timed):
    timed(lambda model: 0.9 if model.precision == "int8" else 0.95)
    cut = {"initial_rate": 0.5, "target_rate": 0.5}
    report = Recorder(tmp_path).run(task | {"search": ONE_CUT, "compression": cut, "budget": LOOSE})
    assert report.compressed.precision == "f32"
    assert report.compressed.bytes < report.int8_alone.bytes
    assert "times the bytes" in next(w.message for w in report.warnings if w.code == "int8_dropped")


def test_the_layer_with_outliers_stays_in_floats_before_any_fine_tuning(tmp_path):
    model, x = (
        nn.Sequential(nn.Linear(8, 32), nn.ReLU(), nn.Linear(32, 32), nn.ReLU(), nn.Linear(32, 4)),
        torch.randn(900, 8),
    )
    model[2].weight.data[0], model[2].bias.data[0], model[4].weight.data[:, 0] = 0, 5000, 0
    prunery.export_model(model, x[:2], tmp_path / "net.pt2")
    np.savez(tmp_path / "data.npz", x=x, y=model(x).detach() + 0.05 * torch.randn(900, 4))
    job = {
        "model": {"path": str(tmp_path / "net.pt2")},
        "dataset": {"path": str(tmp_path / "data.npz")},
    }
    job |= {"budget": LOOSE | {"metric": "mae"}, "compression": {"algorithm": "quantization"}}
    report = Recorder(tmp_path).run(job)
    assert [(each.partly_float, each.passed) for each in report.exports] == [
        (False, False),
        (True, True),
    ]
    assert (report.compressed.precision, report.history) == ("int8", [])


def test_a_short_time_limit_trains_a_miss_on_and_cuts_what_passes(task, tmp_path, monkeypatch):
    monkeypatch.setattr("prunery.trainer.searching.epochs_in_time", lambda *_: 10)
    search = {"time_limit_seconds": 3600, "maximal_total_epochs": 12}
    compression = {"precision": "f32", "target_rate": 0.6}
    job = task | {"search": search, "compression": compression, "budget": LOOSE}
    report = Recorder(tmp_path).run(job)
    steps = [step for step in report.steps if step.phase == "search"]
    assert steps[0].rate == 0.6
    assert steps[0].epochs <= 0.41
    again = [(one, other) for one, other in pairwise(steps) if one.rate == other.rate]
    assert again
    assert all(not one.passed and one.macs == other.macs for one, other in again)
    assert any(other.passed for _, other in again)
    assert report.compression_rate == max(step.rate for step in steps if step.passed) > 0.6


def test_a_large_jobs_portable_files_are_compared_on_validation_samples(
    task, tmp_path, monkeypatch
):
    monkeypatch.setattr("prunery.trainer.delivery.artifacts.MOST_RESCORED_MACS", 0)
    save = portable._save_pt2

    def wrong_on_whole_batches(*arguments):
        right = save(*arguments)
        return lambda x: tuple(y + (len(x) > 5) for y in right(x))

    monkeypatch.setattr(portable, "_save_pt2", wrong_on_whole_batches)
    report = Recorder(tmp_path).run(task | {"search": ONE_CUT, "budget": LOOSE})
    assert ("model.onnx" in report.files, "model.pt2" in report.files) == (True, False)


def test_no_time_is_held_back_for_a_finishing_that_will_not_run(task, tmp_path, monkeypatch):
    monkeypatch.setattr("prunery.trainer.searching.SEARCH_SHARE", 0)
    search = {"time_limit_seconds": 3600, "maximal_compression_rate": 0.2}
    job = task | {"search": search, "compression": {"precision": "f32"}}
    report = Recorder(tmp_path).run(job | {"budget": LOOSE | {"confidence": 0.9}})
    assert report.stop_reason == "maximal_rate"


def test_a_hurried_search_scores_no_untrained_cut_of_a_model_that_needed_training(
    task, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr("prunery.trainer.searching.epochs_in_time", lambda *_: 10)
    search = {
        "time_limit_seconds": 3600,
        "maximal_total_epochs": 3,
        "initial_compression_rate_step": 0.3,
    }
    job = task | {"search": search, "compression": {"precision": "f32", "target_rate": 0.6}}
    with caplog.at_level("DEBUG", "prunery.trainer.fine_tuning"):
        report = Recorder(tmp_path).run(job | {"budget": LOOSE})
    untrained = re.findall(r"Rate (\S+) scores .* untrained", caplog.text)
    first = next(step.index for step in report.steps if step.epochs)
    assert report.steps[first + 1].rate >= report.steps[first].rate
    assert list(map(float, untrained)) == [step.rate for step in report.steps[: first + 1]]
    assert "key_not_used" in codes(report)


def test_a_model_that_was_set_aside_returns_if_plain_int8_is_turned_down(
    task, tmp_path, timed, monkeypatch
):
    timed(lambda model: 1 if model.precision == "int8" else 9)
    monkeypatch.setattr(
        "prunery.trainer.delivery.finalists.ExportCheck._holds_by_default",
        lambda _, model: model.precision == "f32",
    )
    search = {"mode": "early_exit", "maximal_total_epochs": 3, "patience_epochs": 0}
    report = Recorder(tmp_path).run(task | {"search": search, "budget": LOOSE})
    assert (report.compressed.precision, report.compression_rate > 0) == ("f32", True)
    assert "behind_int8" not in codes(report)


def test_a_size_that_only_int8_reaches_is_delivered_in_int8_though_it_is_slower(tmp_path, timed):
    timed(lambda model: 2 if model.precision == "int8" else 1)
    model, x = nn.Sequential(nn.Linear(64, 512), nn.ReLU(), nn.Linear(512, 4)), torch.randn(256, 64)
    loader = [(x, model(x).argmax(1))]
    report = prunery.compress(
        model,
        x,
        train_loader=loader,
        validation_loader=loader,
        search={"mode": "reach_target", "finishing_epochs": 0},
        target={"max_bytes": 35_000},
    ).report
    assert (report.compressed.precision, report.compression_rate > 0) == ("int8", True)
    assert report.compressed.bytes <= 35_000


def test_a_stop_that_denies_int8_its_repair_leaves_the_job_to_resume(task, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "prunery.trainer.delivery.finalists.ExportCheck._holds_by_default", lambda *_: False
    )
    host = Recorder(tmp_path, stop_when=lambda event: event == PhaseStarted("export"))
    report = host.run(task | {"compression": {"algorithm": "quantization"}})
    assert (report.outcome, report.stop_reason) == ("budget_not_met", "stopped")


@pytest.mark.parametrize("holds", [True, False])
def test_late_in_a_hurry_a_model_that_misses_in_int8_is_trained_on_and_not_cut(
    task, tmp_path, monkeypatch, holds
):
    monkeypatch.setattr("prunery.trainer.searching.epochs_in_time", lambda *_: 10)
    monkeypatch.setattr("prunery.trainer.searching.BOLD_SHARE", 1)
    monkeypatch.setattr(
        ExportCheck, "_holds_by_default", lambda _, model: holds or model.precision == "f32"
    )
    search = {"time_limit_seconds": 3600, "maximal_total_epochs": 3}
    report = Recorder(tmp_path).run(task | {"search": search, "budget": LOOSE})
    assert report.steps[0].passed
    assert (len(report.steps) > 1, report.history[-1].phase == "search") == (holds, holds)
