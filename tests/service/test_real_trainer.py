"""The service with the real trainer in its child, on the digits."""

import io
import json
import zipfile

import numpy as np
import openvino
import pytest

from prunery.service.examples import DIGITS_JOB
from tests.service.running import Server, eventually

JOB = DIGITS_JOB | {"training": {"threads": 1, "epochs": 12}, "compression": {"precision": "f32"}}


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("real"), trainer="real") as server:
        yield server


@pytest.fixture(scope="module")
def unbroken(real):
    return real.wait(real.submit(**JOB))


def test_a_job_killed_three_times_gives_the_rows_of_an_unbroken_one(real, unbroken):
    expected, job_id = real.outcome(unbroken["id"]), real.submit(**JOB)
    moments = {
        "child": lambda job: job["progress"]["epochs"] >= 3,
        "worker": lambda job: job["attempts"] > 1 and job["progress"]["steps"] >= 1,
        "server": lambda job: job["attempts"] > 2 and job["progress"]["phase"] == "export",
    }
    for victim, moment in moments.items():
        real.wait(job_id, moment)
        assert real.strike(victim, job_id)
    assert real.outcome(job_id) == expected
    job = real.job(job_id)
    assert job["attempts"] == 4
    for score in ("validation", "test", "macs"):
        assert job["report"]["compressed"][score] == unbroken["report"]["compressed"][score]


def test_a_frontier_point_is_exported_from_the_stored_checkpoint(real, unbroken):
    point = real.items(f"/v1/jobs/{unbroken['id']}/frontier")[0]
    url = f"/v1/jobs/{unbroken['id']}/frontier/{point['step']}/export"
    real.http.post(url).raise_for_status()
    eventually(lambda: real.http.get(url).json()["status"] not in ("queued", "running"))
    export = real.http.get(url).json()
    assert export["error"] is None
    assert export["report"]["hindsight"] is True
    assert export["report"]["compressed"]["macs"] == point["macs"]
    files = {file["name"]: real.http.get(file["url"]).content for file in export["artifacts"]}
    core = openvino.Core()
    model = core.compile_model(core.read_model(files["model.xml"], files["model.bin"]), "CPU")
    shape = json.loads(files["preprocessing.json"])["inputs"][0]["shape"]
    assert model(np.zeros([3, *shape[1:]], "float32"))[0].shape == (3, 10)


def test_a_check_names_what_is_wrong_with_an_upload(real):
    weights = real.upload("model", "weights.safetensors", b"These are no tensors.")
    job = JOB | {"model": {"builtin": "mlp", "weights": {"id": weights["id"]}}}
    response = real.http.post("/v1/jobs/check", json=job)
    assert response.status_code == 422
    assert "weights.safetensors" in response.json()["detail"]
    assert str(real.data_dir) not in response.json()["detail"]


def test_the_bundle_holds_the_delivered_model(real, unbroken):
    home = f"/v1/jobs/{unbroken['id']}"
    with zipfile.ZipFile(io.BytesIO(real.http.get(f"{home}/bundle").content)) as bundle:
        assert bundle.read("model.bin") == real.http.get(f"{home}/artifacts/model.bin").content
        assert {"predict.py", "requirements.txt", "runner/data/raw.py"} <= set(bundle.namelist())
