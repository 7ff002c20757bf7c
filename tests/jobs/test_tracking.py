import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress

import httpx
import mlflow
import pytest

from prunery.spec.errors import InputError
from prunery.spec.progress import Step
from tests.service.running import eventually, free_port
from tests.trainer.hosting import Killed, Recorder, write_task


@pytest.fixture
def job(tmp_path):
    search = {
        "initial_compression_rate_step": 0.4,
        "minimal_compression_rate_step": 0.3,
        "finishing_epochs": 0,
    }
    return write_task(tmp_path) | {
        "search": search,
        "compression": {"precision": "f32"},
        "tracking": {"mlflow": "cuts"},
    }


@pytest.fixture
def uri(tmp_path):
    """Of a real tracking server."""
    port = free_port()
    command = [sys.executable, "-m", "mlflow", "server", f"--port={port}", "--workers=1"]
    quiet = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    server = subprocess.Popen(
        [*command, "--backend-store-uri=sqlite:///mlflow.db"],
        cwd=tmp_path,
        env=os.environ | quiet,
        process_group=0,
    )

    def answers():
        assert server.poll() is None
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success

    try:
        eventually(answers, "MLflow to start")
        yield f"http://127.0.0.1:{port}"
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def test_a_resumed_job_continues_its_run_with_each_step_once(job, uri, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)

    class KilledAtAStep(Recorder):
        def emit(self, event):
            if isinstance(event, Step) and event.index == 2:
                raise Killed

    with pytest.raises(Killed):
        KilledAtAStep(tmp_path).run(job)
    report = Recorder(tmp_path).run(job)
    client = mlflow.MlflowClient(uri)
    (run,) = client.search_runs(client.get_experiment_by_name("cuts").experiment_id)
    rates = client.get_metric_history(run.info.run_id, "rate")
    assert sorted((each.step, each.value) for each in rates) == [
        (at.index, at.rate) for at in report.steps
    ]
    assert (run.info.status, run.data.params["compression.precision"]) == ("FINISHED", "f32")
    assert run.data.metrics["compressed.macs"] == report.compressed.macs
    assert "model.xml" in [each.path for each in client.list_artifacts(run.info.run_id)]


def test_a_server_that_is_down_costs_a_warning_and_none_at_all_is_refused(
    job, tmp_path, monkeypatch
):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    with pytest.raises(InputError, match="MLFLOW_TRACKING_URI"):
        Recorder(tmp_path).run(job)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{silent.getsockname()[1]}")
        report = Recorder(tmp_path).run(job)
    assert report.outcome == "compressed"
    assert "tracking_failed" in [warning.code for warning in report.warnings]
    assert "MLflow server" in (Recorder(tmp_path).out / "report.html").read_text()
