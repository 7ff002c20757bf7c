"""One job in two processes."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from prunery.jobs import processes
from prunery.optimizers.registry import FACTORIES
from prunery.service.problems import explain
from prunery.spec.errors import ProcessDied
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

    with pytest.raises(ProcessDied) as raised:
        KillsItsHelper(tmp_path).run(with_training(job, processes=2))
    assert explain(raised.value).code == "child_died"  # which a worker tries again
    resumed = Recorder(tmp_path).run(with_training(job, processes=3))
    assert [epoch.loss for epoch in resumed.history] == losses(alone)


def test_a_rank_that_dies_before_it_joins_is_noticed(job, tmp_path, monkeypatch):
    start = processes._start

    def stillborn(stack):
        (helper := start(stack)).kill()
        return helper

    monkeypatch.setattr(processes, "_start", stillborn)
    with pytest.raises(ProcessDied):
        Recorder(tmp_path).run(with_training(job, processes=2))


def torchrun(*arguments, nodes=1):
    """Two ranks, on one node or one on each of two. Returns what rank 0's node printed."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "torch.distributed.run", "--master-addr=127.0.0.1"]
    command += [f"--master-port={port}", f"--nnodes={nodes}", f"--nproc-per-node={2 // nodes}"]
    started = [
        subprocess.Popen(
            [*command, f"--node-rank={node}", "-m", *arguments],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            cwd=Path(__file__).parents[2],
            env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
        )
        for node in range(nodes)
    ]
    printed = [each.communicate() for each in started]
    assert [each.returncode for each in started] == [0] * nodes, printed[0][1]
    return printed[0][0]


def test_two_nodes_share_a_whole_search(job, tmp_path):
    search = {
        "initial_compression_rate_step": 0.5,
        "minimal_compression_rate_step": 0.2,
        "finishing_epochs": 1,
    }
    whole = job | {
        "compression": {"precision": "f32"},
        "search": search,
        "training": {"threads": 1},
    }
    (file := tmp_path / "job.json").write_text(
        json.dumps(whole | {"budget": {"maximal_relative_accuracy_degradation": 10}})
    )
    printed = torchrun("prunery", "run", file, "--out", tmp_path / "out", "--json", nodes=2)
    report = Report.model_validate_json(printed)
    assert report.outcome == "compressed"
    assert report.epochs > 1


def test_ranks_have_one_gradient_and_equal_weights_with_every_optimizer(job, tmp_path):
    (file := tmp_path / "job.json").write_text(json.dumps(job))
    torchrun("tests.tuning.ranks", "sessions", file, *FACTORIES)


def test_compress_gives_every_rank_of_the_users_group_one_result(tmp_path):
    torchrun("tests.tuning.ranks", "compress", tmp_path)
    assert Report.model_validate_json((tmp_path / "report.json").read_text()).compressed
