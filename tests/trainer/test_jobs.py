import json
import shutil
from itertools import pairwise

import numpy as np
import pytest
import torch

from prunery.compressors.registry import replay
from prunery.core.candidate import Candidate
from prunery.jobs.checking import check_job
from prunery.jobs.running import export_point
from prunery.models.network import Network
from prunery.models.networks import Perceptron
from prunery.reporting.stored_result import StoredResult
from prunery.runtimes.openvino.runtime import OpenVino
from prunery.search.certification import worth_testing
from prunery.spec.errors import InputError
from prunery.spec.events import Checkpointed, Resolved, Started
from prunery.spec.job import parse_job
from prunery.spec.progress import Epoch, Step
from prunery.spec.report import Report
from prunery.trainer.checkpoint.journal import Journal
from tests.trainer.hosting import Killed, Recorder, openvino_accuracy, write_task

F32 = {"precision": "f32"}
HEAVY = {"initial_rate": 0.9, "target_rate": 0.9}
QUICK = {"initial_compression_rate_step": 0.4, "minimal_compression_rate_step": 0.1}
ONE_RATE = {"mode": "early_exit", "maximal_total_epochs": 3}


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    return write_task(tmp_path_factory.mktemp("task")) | {"compression": F32, "search": QUICK}


@pytest.fixture(scope="module")
def finished(task, tmp_path_factory):
    host = Recorder(tmp_path_factory.mktemp("finished"))
    return host, host.run(task)


def rows(report):
    return report.steps, [epoch.model_dump(exclude={"seconds"}) for epoch in report.history]


def test_openvino_alone_confirms_the_report(task, finished):
    host, report = finished
    for name, measured in (("model.xml", report.compressed), ("baseline.xml", report.baseline)):
        assert openvino_accuracy(host.out / name, task, "val") == measured.validation
        assert openvino_accuracy(host.out / name, task, "test") == measured.test
    assert report.outcome == "compressed"
    assert report.compressed.validation >= report.threshold
    assert report.threshold == pytest.approx(0.99 * report.baseline.validation)
    assert report.baseline.macs == 6 * 48 + 48 * 48 + 48 * 4 > 2 * report.compressed.macs
    sizes = [(host.out / name).stat().st_size for name in ("model.xml", "model.bin")]
    assert report.compressed.bytes == sum(sizes) < report.baseline.bytes
    assert (
        report.test_drop.low < report.baseline.test - report.compressed.test < report.test_drop.high
    )


def test_the_highest_passing_rate_is_delivered_with_every_file(finished):
    host, report = finished
    assert report.compression_rate == max(step.rate for step in report.steps if step.passed)
    assert all(step.passed == (step.metric >= step.threshold) for step in report.steps)
    assert {file.name for file in host.out.iterdir()} == {
        *("model.xml", "model.bin", "model.onnx", "model.pt2", "baseline.xml", "baseline.bin"),
        *("preprocessing.json", "cuts.json", "weights.safetensors", "report.json", "report.html"),
    }
    assert len({file.stat().st_mode for file in host.out.iterdir()}) == 1
    assert Report.model_validate_json((host.out / "report.json").read_bytes()) == report


def test_the_host_hears_every_row_and_choice(finished):
    host, report = finished
    assert (host.of(Step), host.of(Epoch)) == (report.steps, report.history)
    assert report.epochs == pytest.approx(sum(epoch.fraction for epoch in report.history))
    training = host.of(Resolved)[0].job["training"]
    assert (training["batch_size"], training["device"], training["threads"]) == (16, "cpu", 1)
    last = host.of(Checkpointed)[-1]
    assert set(host.checkpoint_dir.iterdir()) == {last.manifest, *last.files}


def test_the_test_split_has_no_say(task, finished, tmp_path):
    with np.load(task["dataset"]["path"]) as arrays:
        np.savez(tmp_path / "other.npz", **{**arrays, "y_test": arrays["y_test"][::-1]})
    report = Recorder(tmp_path).run(task | {"dataset": {"path": str(tmp_path / "other.npz")}})
    assert rows(report) == rows(finished[1])


def test_a_job_killed_again_and_again_ends_as_an_unbroken_one(task, tmp_path, monkeypatch):
    monkeypatch.setattr("prunery.trainer.checkpoint.journal.MOST_ROWS_IN_MANIFEST", 5)
    job = task | {"model": {"builtin": "mlp", "hidden": [32, 32]}}
    unbroken = Recorder(tmp_path / "unbroken").run(job)
    rng, stored, kills = np.random.default_rng(0), {Step: [], Epoch: []}, 0
    while True:
        host = Recorder(tmp_path, kill_at=int(rng.integers(8, 30)) + kills)
        try:
            report = host.run(job)
        except Killed:
            kills, report = kills + 1, None
        (started,) = host.of(Started)
        for kind, count in ((Step, started.steps), (Epoch, started.epochs)):
            stored[kind][count:] = host.of(kind)
        if report:
            break
    assert kills >= 3
    assert rows(report) == rows(unbroken)
    assert (stored[Step], stored[Epoch]) == (report.steps, report.history)
    weights = [(tmp_path / at / "out/weights.safetensors").read_bytes() for at in (".", "unbroken")]
    assert weights[0] == weights[1]


@pytest.mark.parametrize("training", [{"seed": 1}, {"optimizer": {"name": "adam"}}])
def test_another_job_does_not_take_over_a_checkpoint(task, finished, training):
    with pytest.raises(InputError, match="belongs to another job"):
        Recorder(finished[0].out.parent).run(task | {"training": training})


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: content[:-64] + bytes(64),
        lambda content: content[:-9] + bytes([content[-9] ^ 1]) + content[-8:],
        lambda content: content[:100],
    ],
    ids=["zeroed tail", "one bit", "cut short"],
)
def test_a_damaged_checkpoint_is_refused_and_the_result_stays(task, finished, tmp_path, damage):
    shutil.copytree(finished[0].out.parent, tmp_path, dirs_exist_ok=True)
    host = Recorder(tmp_path)
    file = max(host.checkpoint_dir.glob("*.safetensors"), key=lambda file: file.stat().st_size)
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(InputError, match="checkpoint cannot be read"):
        host.run(task)
    assert Report.model_validate_json((host.out / "report.json").read_bytes()) == finished[1]


def test_stop_delivers_the_best_so_far_and_the_job_can_go_on(task, finished, tmp_path):
    def in_a_long_trial(event):
        return isinstance(event, Epoch) and event.rate > 0.8

    stopped = Recorder(tmp_path, stop_when=in_a_long_trial).run(task)
    assert (stopped.outcome, stopped.stop_reason) == ("compressed", "stopped")
    assert len(stopped.steps) < len(finished[1].steps)
    assert rows(Recorder(tmp_path).run(task)) == rows(finished[1])


def test_time_limit_ends_the_search(task, tmp_path):
    report = Recorder(tmp_path).run(task | {"search": {"time_limit_seconds": 1e-9}})
    assert (report.stop_reason, report.steps) == ("time_limit", [])


def test_when_no_cut_passes_there_is_a_report_and_no_model(task, finished, tmp_path):
    host = Recorder(tmp_path)
    shutil.copytree(finished[0].out, host.out)
    report = host.run(task | {"compression": F32 | HEAVY, "search": ONE_RATE})
    assert (report.outcome, report.compressed) == ("budget_not_met", None)
    assert (report.stop_reason, report.epochs) == ("maximal_total_epochs", 3)
    assert {file.name for file in host.out.iterdir()} == {"report.json", "report.html"}


def test_a_model_that_misses_as_exported_gives_way_to_the_next(
    task, finished, tmp_path, monkeypatch
):
    best, export = finished[1].compression_rate, OpenVino.export

    def faulty(self, candidate, precision, feed, folder):
        if candidate.rate == best:
            candidate = candidate.copy()
            torch.nn.init.zeros_(candidate.network.body.fc3.weight)
        return export(self, candidate, precision, feed, folder)

    monkeypatch.setattr(OpenVino, "export", faulty)
    host = Recorder(tmp_path)
    report = host.run(task)
    assert report.steps == finished[1].steps
    assert [attempt.passed for attempt in report.exports] == [False, True]
    assert report.compression_rate == report.frontier[-2].rate
    assert openvino_accuracy(host.out / "model.xml", task, "val") >= report.threshold


def test_a_trial_that_diverges_fails_and_the_job_goes_on(task, tmp_path):
    report = Recorder(tmp_path).run(task | {"training": {"optimizer": {"name": "sgd", "lr": 1e9}}})
    assert any(epoch.loss is None for epoch in report.history)
    assert all(step.metric > 0.25 for step in report.steps)
    assert (report.outcome, report.stop_reason) == ("compressed", "minimal_step")


@pytest.mark.parametrize("cheap", [True, False])
def test_only_a_costly_trial_is_given_up(task, tmp_path, monkeypatch, cheap):
    monkeypatch.setattr("prunery.trainer.goals.forecast_margin", lambda trend, epochs: -np.inf)
    if not cheap:
        monkeypatch.setattr("prunery.trainer.trials.CHEAP_TRIAL_MACS", 0)
    steps = Recorder(tmp_path).run(task).steps
    failed = [s.epochs for s in steps if s.phase == "search" and not (s.passed or s.repeated)]
    assert failed
    assert all((epochs == 3) == cheap for epochs in failed)


def test_a_repeated_trial_is_recorded_but_not_trained(task, tmp_path):
    search = {"initial_compression_rate_step": 0.0005, "minimal_compression_rate_step": 0.0005}
    limits = {"initial_training_phase_epochs": 0, "patience_epochs": 1, "maximal_total_epochs": 3}
    job = task | {"compression": F32 | HEAVY, "search": search | limits}
    steps = Recorder(tmp_path).run(job).steps
    repeats = [(before, step) for before, step in pairwise(steps) if step.repeated]
    assert repeats
    assert all((step.epochs, step.metric) == (0, before.metric) for before, step in repeats)


def test_any_frontier_point_exports_without_training(task, finished, tmp_path):
    host, point = Recorder(finished[0].out.parent), finished[1].frontier[1]
    report = export_point(parse_job(task), host, point.step, tmp_path)
    assert (report.hindsight, report.compression_rate, host.of(Epoch)) == (True, point.rate, [])
    assert report.compressed.macs == point.macs
    assert openvino_accuracy(tmp_path / "model.xml", task, "val") == point.validation
    with pytest.raises(InputError, match="Step 99 is not on the frontier"):
        export_point(parse_job(task), host, 99, tmp_path)


def test_a_continued_job_is_judged_against_the_first_model(task, finished, tmp_path):
    host, first = Recorder(tmp_path), finished[1]
    budget = {"maximal_relative_accuracy_degradation": 15}
    report = host.run(task | {"model": {"job": str(finished[0].out)}, "budget": budget})
    assert report.threshold == pytest.approx(0.85 * first.baseline.validation)
    assert report.baseline.macs == first.baseline.macs
    assert report.compressed.macs < first.compressed.macs
    earlier, all_cuts = (json.loads((h.out / "cuts.json").read_text()) for h in (finished[0], host))
    assert all_cuts["cuts"][: len(earlier["cuts"])] == earlier["cuts"]


@pytest.mark.parametrize(
    ("sections", "words"),
    [
        ({"budget": {"confidence": 0.9}}, "steered the earlier job"),
        ({"target": {"runtime": "onnxruntime"}}, "Set target.runtime to openvino"),
        ({"model": {"outputs": "probabilities"}}, "outputs are logits"),
        ({"model": {"outputs": {"typo": "logits"}}}, "no output 'typo'"),
    ],
)
def test_what_an_earlier_job_cannot_be_judged_with_is_refused(
    task, finished, tmp_path, sections, words
):
    model = {"job": str(finished[0].out)} | sections.get("model", {})
    job, host = task | sections | {"model": model}, Recorder(tmp_path)
    for attempt in (lambda: check_job(parse_job(job), host.locate), lambda: host.run(job)):
        with pytest.raises(InputError, match=words):
            attempt()


def test_another_budget_holds_too(task, finished, tmp_path):
    loose = {"maximal_relative_accuracy_degradation": 60}
    also = [{"metric": "worst_class_recall", "maximal_absolute_accuracy_degradation": 0.02}]
    report = Recorder(tmp_path).run(task | {"budget": loose | {"also": also}})
    assert any(step.metric >= report.threshold and not step.passed for step in report.steps)
    assert report.budgets[1].compressed >= report.budgets[1].baseline - 0.02


def test_confidence_certifies_from_the_least_compressed_up(task, tmp_path):
    budget = {"maximal_relative_accuracy_degradation": 3, "confidence": 0.95}
    report = Recorder(tmp_path).run(task | {"budget": budget})
    tested = [attempt for attempt in report.exports if attempt.certified is not None]
    passed = [report.steps[point.step] for point in report.frontier]
    order = worth_testing([step.removed for step in passed], [step.metric for step in passed])
    assert len(tested) > 1
    assert {epoch.fraction for epoch in report.history} == {1}
    assert [a.rate for a in tested] == [passed[at].rate for at in order[: len(tested)]]
    assert all(attempt.certified for attempt in tested[:-1])
    assert report.compression_rate == max(a.rate for a in tested if a.certified)
    assert report.certificate.samples == pytest.approx(1000, abs=2)
    assert report.certificate.drop_bound < 0.031 * report.baseline.validation


@pytest.mark.parametrize(
    "compression", [{"algorithm": "quantization"}, {"precision": "int8", "initial_rate": 0.1}]
)
def test_int8_is_what_openvino_scores(task, tmp_path, compression):
    host = Recorder(tmp_path)
    report = host.run(task | {"compression": compression, "search": ONE_RATE})
    assert (report.compressed.precision, report.files["model.onnx"]) == ("int8", "f32")
    assert "FakeQuantize" in (host.out / "model.xml").read_text()
    assert openvino_accuracy(host.out / "model.xml", task, "val") >= report.threshold


def test_int8_that_misses_when_calibrated_is_fine_tuned(task, tmp_path, monkeypatch):
    export, calls = OpenVino.export, []

    def poorly_calibrated(self, candidate, precision, feed, folder):
        calls.append(precision)
        if precision == "int8" and calls.count("int8") == 1:
            candidate = candidate.copy()
            candidate.network.body.fc3.weight.data.neg_()
        return export(self, candidate, precision, feed, folder)

    monkeypatch.setattr(OpenVino, "export", poorly_calibrated)
    monkeypatch.setattr(OpenVino, "partly_float", lambda *_: None)
    report = Recorder(tmp_path).run(task | {"compression": {"algorithm": "quantization"}})
    assert [(a.fine_tuned, a.passed) for a in report.exports] == [(False, False), (True, True)]
    assert report.compressed.precision == "int8"


def test_sparsity_shrinks_only_the_zipped_file(task, tmp_path):
    compression = F32 | {"algorithm": "magnitude_sparsity", "target_rate": 0.4}
    report = Recorder(tmp_path).run(task | {"compression": compression, "search": ONE_RATE})
    assert report.compressed.macs == report.baseline.macs
    assert report.compressed.zipped_bytes < 0.85 * report.baseline.zipped_bytes


def test_regression_trains_at_any_scale_and_unmet_requirements_are_named(tmp_path):
    x = np.random.default_rng(0).normal(size=(1500, 3)).astype(np.float32)
    np.savez(tmp_path / "prices.npz", x=x, y=3e5 + 5e4 * x[:, 0])
    job = {
        "model": {"builtin": "mlp", "hidden": [16]},
        "dataset": {"path": str(tmp_path / "prices.npz")},
        "budget": {"metric": "mae"},
        "compression": {"algorithm": "none"},
        "training": {"epochs": 5},
        "require": {"max_bytes": 10},
    }
    report = Recorder(tmp_path).run(job)
    assert (report.outcome, report.higher_is_better, len(report.history)) == ("trained", False, 5)
    assert report.compressed.test < 3e3
    assert "require.max_bytes is 10" in report.unmet_requirements[0]


@pytest.mark.parametrize("phase", ["baseline", "search", "export"])
def test_the_time_limit_ends_training_in_every_phase(task, tmp_path, monkeypatch, phase, caplog):
    host, calls, export = Recorder(tmp_path), [], OpenVino.export

    def seconds(journal):
        """An hour passes in the first epoch of that phase."""
        return 3600.0 * any(epoch.phase == phase for epoch in host.of(Epoch))

    def poorly_calibrated(self, candidate, precision, feed, folder):
        candidate = candidate.copy()
        for weights in candidate.network.parameters():
            weights.data *= precision == "f32" or bool(calls.append(precision))
        return export(self, candidate, precision, feed, folder)

    monkeypatch.setattr(Journal, "seconds", property(seconds))
    monkeypatch.setattr("prunery.trainer.checkpoint.journal.QUIET_SECONDS", 0)
    job = task | {"search": QUICK | {"time_limit_seconds": 180}}
    if phase == "baseline":
        job |= {"model": {"builtin": "mlp", "hidden": [16]}}
    if phase == "export":
        monkeypatch.setattr(OpenVino, "export", poorly_calibrated)
        monkeypatch.setattr(OpenVino, "partly_float", lambda *_: None)
        job |= {
            "compression": {"precision": "int8"},
            "budget": {"maximal_absolute_accuracy_degradation": 0.001},
        }
    with caplog.at_level("INFO", "prunery.progress"):
        report = host.run(job)
    assert 0 < sum(epoch.fraction for epoch in report.history if epoch.phase == phase) < 1.1
    assert report.history[-1].phase == phase
    assert "Training at rate" in caplog.text


def test_a_change_to_the_training_data_does_not_make_validation_fresh(task, finished, tmp_path):
    with np.load(task["dataset"]["path"]) as stored:
        arrays = dict(stored)
    job = task | {
        "model": {"job": str(finished[0].out)},
        "budget": {"confidence": 0.9, "maximal_relative_accuracy_degradation": 9},
    }
    job["dataset"] = {"path": str(tmp_path / "changed.npz")}

    def check(**changes):
        np.savez(tmp_path / "changed.npz", **arrays | changes)
        return check_job(parse_job(job), Recorder(tmp_path).locate)

    with pytest.raises(InputError, match="steered the earlier job"):
        check(x_train=arrays["x_train"] + 0.001)
    assert check(x_val=arrays["x_test"] + 0.001, y_val=arrays["y_test"]).scored_samples == 300


def test_a_sparse_model_that_is_pruned_later_replays(task, tmp_path):
    def one_cut(model, algorithm):
        host = Recorder(tmp_path / algorithm)
        cut = {"algorithm": algorithm, "precision": "f32", "initial_rate": 0.2, "target_rate": 0.2}
        search = {"mode": "early_exit", "maximal_total_epochs": 1}
        budget = {"maximal_relative_accuracy_degradation": 20}
        host.run(task | {"model": model, "compression": cut, "search": search, "budget": budget})
        return host.out

    sparse = one_cut(task["model"], "magnitude_sparsity")
    result = StoredResult(one_cut({"job": str(sparse)}, "filter_pruning"))
    fresh = Candidate(Network(Perceptron([6], 4, [48, 48])), result.preprocessing)
    assert replay(fresh, result.cuts).parameters == result.report.compressed.parameters
