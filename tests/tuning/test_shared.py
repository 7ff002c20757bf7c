"""One job in two processes."""

import json
import subprocess
import sys

import psutil
import pytest

from prunery.spec.progress import Epoch
from prunery.spec.report import Report
from tests.trainer.hosting import Recorder, write_task


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """A baseline's training, in which nothing is random but the order of the batches."""
    task = write_task(tmp_path_factory.mktemp("task"), (203, 200, 200))
    return task | {"compression": {"algorithm": "none"}, "training": {"epochs": 3, "threads": 1}}


def with_training(job, **training):
    return job | {"training": job["training"] | training}


def losses(report):
    return pytest.approx([epoch.loss for epoch in report.history], rel=1e-3)


def test_a_job_outlives_a_dead_rank_and_trains_as_one_process_does(job, tmp_path):
    alone = Recorder(tmp_path / "alone").run(job)

    class KillsItsHelper(Recorder):
        def emit(self, event):
            if isinstance(event, Epoch) and event.index == 1:
                children = psutil.Process().children()
                (helper,) = [at for at in children if "prunery.jobs.processes" in at.cmdline()]
                helper.kill()

    with pytest.raises(RuntimeError):
        KillsItsHelper(tmp_path).run(with_training(job, processes=2))
    resumed = Recorder(tmp_path).run(with_training(job, processes=3))
    assert [epoch.loss for epoch in resumed.history] == losses(alone)


def test_torchrun_shares_a_whole_search(job, tmp_path):
    search = {
        "initial_compression_rate_step": 0.5,
        "minimal_compression_rate_step": 0.2,
        "finishing_epochs": 1,
    }
    whole = job | {"compression": {"precision": "f32"}, "search": search, "training": {}}
    (file := tmp_path / "job.json").write_text(
        json.dumps(whole | {"budget": {"maximal_relative_accuracy_degradation": 10}})
    )
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--standalone",
        "--local-addr=127.0.0.1",
    ]
    ran = subprocess.run(
        [*torchrun, "-m", "prunery", "run", file, "--out", tmp_path / "out", "--json"],
        capture_output=True,
        text=True,
    )
    assert ran.returncode == 0, ran.stderr
    report = Report.model_validate_json(ran.stdout)
    assert report.outcome == "compressed"
    assert report.epochs > 1
