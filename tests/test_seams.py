"""A new task, compressor, cost, searcher or runtime is one file, and a job can then name it."""

import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import prunery
from prunery.deployed.verify import verify
from prunery.models.networks import Perceptron
from prunery.spec import seams
from tests.trainer.hosting import Recorder, write_task

TOYS = Path(__file__).with_name("toys")
ONE_CUT = {"initial_rate": 0.3, "target_rate": 0.3, "precision": "f32"}
EASY = {
    "search": {"mode": "early_exit", "maximal_total_epochs": 5},
    "budget": {"maximal_relative_accuracy_degradation": 20},
}


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    return write_task(tmp_path_factory.mktemp("task")) | EASY | {"compression": ONE_CUT}


@pytest.fixture
def add():
    tables = [each for each in vars(seams).values() if isinstance(each, seams.Seam)]
    before = [(table, dict(table)) for table in (*tables, seams.TASK_FACTS, seams.MODEL_FILES)]
    yield lambda name: runpy.run_path(TOYS / f"{name}.py")
    for table, entries in before:
        table.clear()
        table.update(entries)


def test_a_name_that_nothing_added_is_refused(job, tmp_path):
    with pytest.raises(prunery.InputError, match=r"'torch' is not a choice. Choose from: openvino"):
        Recorder(tmp_path).run(job | {"target": {"runtime": "torch"}})


def test_a_task(add, tmp_path):
    add("task")
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2000, 3)).astype(np.float32)
    np.savez(tmp_path / "visits.npz", x=x, y=rng.exponential(size=2000) + x[:, 0])
    job = {
        "task": "upper_quantile",
        "model": {"builtin": "mlp", "hidden": [32]},
        "dataset": {"path": str(tmp_path / "visits.npz")},
        "compression": ONE_CUT,
        "training": {"epochs": 5},
    }
    host = Recorder(tmp_path)
    report = host.run(job | EASY | {"budget": EASY["budget"] | {"metric": "pinball"}})
    assert (report.outcome, report.metric, report.higher_is_better) == (
        "compressed",
        "pinball",
        False,
    )
    with np.load(tmp_path / "visits.npz") as data:
        answers = torch.export.load(host.out / "model.pt2").module()(torch.tensor(x))
        assert (data["y"] < answers.detach().numpy()[:, 0]).mean() == pytest.approx(0.9, abs=0.05)


def test_a_compressor(add, job, tmp_path):
    add("compressor")
    host = Recorder(tmp_path)
    report = host.run(job | {"compression": ONE_CUT | {"algorithm": "low_rank"}})
    assert report.compressed.macs == report.baseline.macs - 48 * 48 + 2 * 48 * 16
    assert prunery.load(Perceptron([6], 4, [48, 48]), host.out).fc2[0].out_features == 16


def test_a_cost(add, job, tmp_path):
    add("cost")
    report = Recorder(tmp_path).run(job | {"compression": ONE_CUT | {"cost": "activations"}})
    left = sum(width.after for width in report.widths) + 4
    assert 0.25 < report.removed == pytest.approx(1 - left / (48 + 48 + 4))


def test_a_searcher(add, job, tmp_path):
    add("searcher")
    changes = {"search": {"mode": "bisecting"}, "compression": {"precision": "f32"}}
    first, second, _ = Recorder(tmp_path).run(job | changes).steps[-3:]
    assert (first.rate, second.rate) == (0.4, 0.6 if first.passed else 0.2)


def test_a_runtime(add, job, tmp_path):
    add("runtime")
    host = Recorder(tmp_path)
    report = host.run(job | {"target": {"runtime": "torch"}})
    assert report.compressed.bytes == (host.out / "model.pt").stat().st_size
    assert not list(host.out.glob("*.xml"))
    (checked,) = verify(host.out, Path(job["dataset"]["path"]), seconds=0.01).budgets
    assert checked.compressed == report.compressed.test


def test_inference_works_when_copied_away_from_torch_and_prunery(tmp_path):
    shutil.copytree(Path(prunery.__file__).with_name("inference"), tmp_path / "alone")
    modules = ", ".join(f"alone.{file.stem}" for file in tmp_path.glob("alone/[a-z]*.py"))
    script = f"import sys; sys.modules['torch'] = sys.modules['prunery'] = None; import {modules}"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
