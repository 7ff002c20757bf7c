import hashlib
import logging
import threading

import pytest

from prunery import Client, InputError
from prunery.spec.progress import Epoch, Step
from tests.service.running import DIGITS, Server, eventually
from tests.service.scripted import RATES, expected_losses

TOKEN = "a-token-for-the-tests"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    (folder / "theirs.npz").write_text("on the server")
    with Server(folder, token=TOKEN, path_root=folder, worker_timeout_seconds=5) as server:
        yield server


@pytest.fixture
def client(server):
    with Client(server.url, TOKEN) as client:
        yield client


def test_a_jobs_files_are_uploaded_once_and_its_result_downloaded(server, tmp_path):
    (tmp_path / "photos/ants").mkdir(parents=True)
    (tmp_path / "photos/ants/1.png").write_text("an ant")
    weights = tmp_path / "wéights (1).safetensors"
    weights.write_bytes(bytes(200_000))
    job_file = tmp_path / "job.yaml"
    job_file.write_text(
        f"model: {{builtin: mlp, weights: {{path: {weights.name}}}}}\n"
        "dataset: {train: {path: photos}, validation: {path: photos/}}",
        encoding="utf-8",
    )
    moved = []
    with Client(server.url, TOKEN, on_transfer=lambda *event: moved.append(event)) as client:
        job = client.submit(job_file)
        sent = [name for name, done, total in moved if done == total]
        moved.clear()
        client.check(job_file)
        assert moved == []
        report = client.wait(job.id).report
        files = client.download(job.id, tmp_path / "result")

    assert sent == [weights.name, "photos.zip"]
    sha256 = hashlib.sha256(weights.read_bytes()).hexdigest()
    assert report.sha256["model.weights"] == f"{weights.name} {sha256}"
    assert set(job.submitted) == {"model", "dataset"}
    assert sorted(files) == sorted((tmp_path / "result").iterdir())
    assert (tmp_path / "result/model.bin").read_text() == "model.bin at the rate 0.325"


def test_a_hub_folder_is_uploaded_and_a_local_result_is_not(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tuned").mkdir()
    (tmp_path / "tuned/config.json").write_text("{}")
    client.check(DIGITS | {"model": {"hub": "tuned"}})

    (upload,) = (upload for upload in client.uploads("model") if upload.name == "tuned.zip")
    client.delete_upload(upload.id, "model")
    assert upload not in client.uploads("model")
    with pytest.raises(InputError, match="prunery run"):
        client.submit(DIGITS | {"model": {"job": "tuned"}})


def test_paths_can_be_left_to_the_server(client):
    job = client.submit(DIGITS | {"dataset": {"path": "theirs.npz"}}, upload=False)

    assert client.wait(job.id).report.sha256["dataset"].startswith("theirs.npz")


def test_a_key_gives_one_job_whose_rows_can_be_read_until_it_is_deleted(client):
    job = DIGITS | {"name": "federated"}
    (job_id,) = {client.submit(job, idempotency_key="étape 1").id for _ in range(2)}
    client.wait(job_id)

    assert tuple(step.rate for step in client.steps(job_id)) == RATES
    assert [epoch.loss for epoch in client.epochs(job_id)] == expected_losses()
    assert [row.loss for row in client.rounds(job_id)] == expected_losses()
    assert list(client.log(job_id))
    assert any(worker.alive for worker in client.workers())
    client.delete(job_id)
    with pytest.raises(InputError, match=job_id):
        client.job(job_id)


def test_a_list_goes_on_past_its_first_page(server, client):
    made = [server.upload("dataset", f"{index}.csv", b"a,b")["id"] for index in range(55)]

    assert server.http.get("/v1/datasets").json()["next"]
    assert [upload.id for upload in client.uploads("dataset")][:55] == made[::-1]


def test_the_url_and_the_token_come_from_the_environment(server, monkeypatch):
    monkeypatch.setenv("PRUNERY_URL", f"{server.url}/")
    monkeypatch.setenv("PRUNERY_API_TOKEN", f"{TOKEN}\n")
    with Client() as client:
        assert list(client.jobs(search="no such name")) == []

    monkeypatch.delenv("PRUNERY_API_TOKEN")
    with Client() as client, pytest.raises(InputError, match="PRUNERY_API_TOKEN"):
        list(client.jobs())


def test_following_rides_out_a_killed_server(server, client, caplog):
    def start_once_missed():
        eventually(lambda: "not available" in caplog.text)
        server.start()

    restart = threading.Thread(target=start_once_missed)
    events = []
    with caplog.at_level(logging.WARNING):
        for event in client.follow(client.submit(DIGITS | {"name": "hold"}).id):
            events.append(event)
            if isinstance(event, Step) and event.index == 1:
                server.kill()
                restart.start()
    restart.join()

    assert tuple(event.rate for event in events if isinstance(event, Step)) == RATES
    assert [event.loss for event in events if isinstance(event, Epoch)] == expected_losses()
    assert events[-1].outcome == "compressed"
