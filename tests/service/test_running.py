"""Jobs through a real server and worker, on both databases."""

import csv
import hashlib
import json

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.service.running import DIGITS, eventually, is_gone
from tests.service.scripted import RATES, expected_losses

CONTENT = b"x,y\n1,2\n"
DIGEST = hashlib.sha256(CONTENT).hexdigest()


@pytest.fixture(scope="session")
def finished(server):
    (server.folder / "root" / "w.safetensors").write_bytes(CONTENT)
    dataset = server.upload("dataset", "my table.csv", CONTENT)["id"]
    model = {"builtin": "mlp", "weights": {"path": "w.safetensors"}}
    return server.wait(server.submit("federated", model=model, dataset={"id": dataset}))


def read_events(lines):
    event = {}
    for line in lines:
        if line and not line.startswith(":"):
            field, _, value = line.partition(": ")
            event[field] = json.loads(value) if field == "data" else value
        elif event:
            yield event
            event = {}


def losses(server, job_id):
    return [epoch["loss"] for epoch in server.items(f"/v1/jobs/{job_id}/epochs", limit=5)]


def test_a_job_delivers_its_rows_its_report_and_its_files(server, finished):
    job = f"/v1/jobs/{finished['id']}"
    assert (finished["status"], finished["outcome"]) == ("succeeded", "compressed")
    assert finished["progress"]["best_rate"] == finished["compression_rate"] == 0.325
    assert [step["rate"] for step in server.items(f"{job}/steps")] == list(RATES)
    assert server.items(f"{job}/steps") == finished["report"]["steps"]
    assert losses(server, finished["id"]) == expected_losses()
    assert [row["loss"] for row in server.items(f"{job}/rounds")] == expected_losses()
    table = csv.DictReader(server.http.get(f"{job}/epochs.csv").text.lstrip("\ufeff").splitlines())
    assert [float(row["loss"]) for row in table] == expected_losses()

    assert finished["report"]["history"] == []
    assert len(server.http.get(f"{job}/artifacts/report.json").json()["history"]) == 12
    artifacts = server.items(f"{job}/artifacts", limit=2)
    assert len(artifacts) == 7
    for artifact in artifacts:
        response = server.http.get(artifact["url"])
        assert hashlib.sha256(response.content).hexdigest() == artifact["sha256"]
        assert response.headers["Content-Disposition"].startswith("attachment")
    assert "'model.xml'" in server.http.get(f"{job}/artifacts/model.xlm").json()["detail"]
    assert server.http.get(f"{job}/artifacts/..%2Fcheckpoint%2Fbaseline.bin").status_code == 404


def test_the_child_finds_each_source_and_gets_the_workers_cores(server, finished):
    assert finished["report"]["sha256"] == {
        "model.weights": f"w.safetensors {DIGEST}",
        "dataset": f"my table.csv {DIGEST}",
    }
    assert finished["job"]["training"]["threads"] == server.items("/v1/workers")[0]["threads"]
    continued = server.wait(server.submit("unmet", model={"job": finished["id"]}))
    assert "model.bin model.onnx model.pt2 model.xml" in continued["report"]["sha256"]["model"]

    assert (continued["status"], continued["outcome"]) == ("succeeded", "budget_not_met")
    files = server.items(f"/v1/jobs/{continued['id']}/artifacts")
    assert [file["name"] for file in files] == ["report.html", "report.json"]
    onward = server.http.post("/v1/jobs", json=DIGITS | {"model": {"job": continued["id"]}})
    assert "delivered no model" in onward.json()["detail"]


def test_events_resume_after_the_last_one_seen(server):
    url = f"/v1/jobs/{server.submit('hold')}"
    rows = []
    with server.http.stream("GET", f"{url}/events") as stream:
        for event in read_events(stream.iter_lines()):
            rows += [event] if "id" in event else []
            if event.get("id") == "2-4-0":
                break
    server.http.post(f"{url}/cancel")
    server.http.post(f"{url}/resume")
    resumed = server.http.get(f"{url}/events", headers={"Last-Event-ID": rows[-1]["id"]})
    events = list(read_events(resumed.text.splitlines()))
    for kind in ("step", "epoch"):
        seen = [event["data"] for event in rows + events if event["event"] == kind]
        assert seen[:4] == server.items(f"{url}/{kind}s")[:4]
        assert [row["index"] for row in seen] == list(range(len(server.items(f"{url}/{kind}s"))))
    assert events[0]["event"] == "job"
    assert (events[-1]["event"], events[-1]["data"]["status"]) == ("end", "succeeded")


def test_short_work_is_done_while_a_job_trains_and_stop_delivers_the_best(server, finished):
    job_id = server.submit("hold")
    server.wait_for_epochs(job_id, 4)
    assert server.http.post("/v1/jobs/check", json=DIGITS).json()["parameters"] == 10_000
    compared = server.http.post("/v1/jobs/compare", json=DIGITS | {"compare": {"folds": 3}})
    assert compared.json()["folds"] == 3
    assert server.http.post(f"/v1/jobs/{job_id}/frontier/0/export").json()["code"] == "job_is_live"

    frontier = f"/v1/jobs/{finished['id']}/frontier"
    assert server.http.post(f"{frontier}/3/export").json()["code"] == "point_not_found"
    assert server.http.post(f"{frontier}/1/export").status_code == 202
    eventually(lambda: server.http.get(f"{frontier}/1/export").json()["status"] == "succeeded")
    export = server.http.post(f"{frontier}/1/export").json()
    assert (export["report"]["compression_rate"], export["report"]["hindsight"]) == (0.2, True)
    assert server.http.get(export["artifacts"][0]["url"]).text == "model.bin at the rate 0.2"
    points = [(p["step"], p["bytes"], p["export"]) for p in server.items(frontier, limit=3)]
    assert points == [
        (0, 36_000, None),
        (1, 32_000, "succeeded"),
        (2, 28_000, None),
        (5, 27_000, None),
    ]

    assert server.http.post(f"/v1/jobs/{job_id}/stop").json()["status"] == "running"
    report = server.wait(job_id)["report"]
    assert (report["stop_reason"], report["compression_rate"]) == ("stopped", 0.2)
    assert server.http.post(f"/v1/jobs/{job_id}/resume").json()["report"] is None
    assert server.wait(job_id)["compression_rate"] == 0.325
    assert losses(server, job_id) == expected_losses()
    # One checkpoint of three files, and one set of seven delivered files.
    eventually(lambda: sum(job_id in str(file) for file in server.stored_files()) == 10)


def test_an_export_is_made_again_once_its_job_has_been_resumed(server):
    job_id = server.submit("hold")
    server.wait_for_epochs(job_id, 4)
    server.http.post(f"/v1/jobs/{job_id}/stop")
    server.wait(job_id)
    export = f"/v1/jobs/{job_id}/frontier/1/export"
    server.http.post(export)
    eventually(lambda: server.http.get(export).json()["status"] == "succeeded")

    server.http.post(f"/v1/jobs/{job_id}/resume")
    server.wait(job_id)

    assert server.http.get(export).json()["error"]["code"] == "export_outdated"
    assert server.http.post(export).json()["status"] == "queued"
    eventually(lambda: server.http.get(export).json()["status"] == "succeeded")


def test_delivered_files_stay_until_new_ones_replace_them(server, tmp_path):
    job_id = server.submit("hold")
    url = f"/v1/jobs/{job_id}"
    server.wait_for_epochs(job_id, 4)
    server.http.post(f"{url}/stop")
    server.wait(job_id)
    delivered = server.items(f"{url}/artifacts")
    server.http.post(f"{url}/resume")
    assert server.http.post(f"{url}/cancel").json()["status"] == "cancelled"

    assert server.items(f"{url}/artifacts") == delivered != []
    assert server.http.get(f"{url}/artifacts/model.bin").text == "model.bin at the rate 0.2"
    assert f"{url}/artifacts/model.bin" in server.http.get(f"/jobs/{job_id}").text
    server.http.post(f"{url}/resume")
    server.wait(job_id)
    assert server.http.get(f"{url}/artifacts/model.bin").text == "model.bin at the rate 0.325"


def test_cancel_ends_the_child_and_delete_frees_the_files(server):
    job_id = server.submit("hold")
    server.wait_for_epochs(job_id, 4)
    child = server.child_of(job_id)
    assert server.http.post(f"/v1/jobs/{job_id}/cancel").json()["status"] == "cancelled"
    eventually(lambda: is_gone(child), "the child to end")
    assert losses(server, job_id) == expected_losses()[:4]
    assert any(job_id in str(file) for file in server.stored_files())
    assert server.http.delete(f"/v1/jobs/{job_id}").status_code == 204
    assert not any(job_id in str(file) for file in server.stored_files())


def test_a_fault_in_the_input_fails_at_once_with_the_trainers_words(server):
    job = server.wait(server.submit("bad-input"))
    assert (job["status"], job["attempts"]) == ("failed", 1)
    assert (job["error"]["status"], job["error"]["code"]) == (422, "unknown_column")
    assert job["error"]["detail"].startswith("Column 'lable' is not in train.csv.")
    assert job["error"]["errors"][0]["field"] == "dataset.label"
    checked = server.http.post("/v1/jobs/check", json=DIGITS | {"name": "bad-input"})
    assert (checked.status_code, checked.json()) == (422, job["error"])


def test_a_job_that_keeps_killing_its_child_fails_with_the_cause(server):
    job = server.wait(server.submit("abort"))
    assert (job["error"]["code"], job["attempts"]) == ("child_died", 2)
    assert "Aborted" in job["error"]["detail"]


def test_a_full_disk_keeps_the_rows_and_the_job_can_go_on(server):
    job_id = server.submit("disk-full")
    assert server.wait(job_id)["error"]["code"] == "disk_full"
    assert losses(server, job_id) == expected_losses()[:4]
    assert any("Traceback" in line for line in server.log_of(job_id))
    server.http.post(f"/v1/jobs/{job_id}/resume")
    assert server.wait(job_id)["error"] is None
    assert losses(server, job_id) == expected_losses()


def test_a_link_that_is_turned_outwards_after_submission_is_refused(server):
    root, blocker = server.folder / "root", server.submit("hold")
    (root / "late.csv").touch()
    job_id = server.submit(dataset={"path": "late.csv"})
    (root / "late.csv").unlink()
    (root / "late.csv").symlink_to(server.log_file)
    server.http.post(f"/v1/jobs/{blocker}/cancel")
    assert server.wait(job_id)["error"]["code"] == "path_not_allowed"


def test_metrics_and_logs_describe_the_jobs(server, finished):
    families = text_string_to_metric_families(server.http.get("/metrics").text)
    samples = {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}
    assert samples["prunery_jobs", "succeeded"] == len(server.items("/v1/jobs", status="succeeded"))
    assert samples["prunery_workers", "cpu"] == 1
    assert samples["prunery_http_request_seconds_count", "submit_job", "202"] >= 1
    entries = [json.loads(line) for line in server.log_file.read_text().splitlines()]
    own = [entry["event"] for entry in entries if entry.get("job_id") == finished["id"]]
    assert own == server.log_of(finished["id"])
    assert "Step 3: rate 0.4 failed (0.9684)." in own


def test_a_jobs_processes_share_the_workers_threads(server):
    job = server.wait(server.submit("unmet", training={"processes": 64}))
    assert job["job"]["training"]["threads"] == 1
