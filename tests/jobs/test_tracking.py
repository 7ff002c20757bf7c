import socket

import mlflow
import pytest

from prunery.spec.errors import InputError
from prunery.spec.progress import Step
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


def test_a_resumed_job_continues_its_run_with_each_step_once(job, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri := f"sqlite:///{tmp_path}/mlflow.db")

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
