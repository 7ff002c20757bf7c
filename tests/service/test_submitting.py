"""The job routes, before any worker is involved."""

from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import sqlalchemy as sa

from prunery.service.store.tables import jobs
from tests.service.running import DIGITS

RELATIVE, ABSOLUTE = (f"maximal_{kind}_accuracy_degradation" for kind in ("relative", "absolute"))
JSON = {"Content-Type": "application/json"}


def submit(api, **sections):
    return api.post("/v1/jobs", json=DIGITS | sections)


def names(api, **query):
    return [job["name"] for job in api.get("/v1/jobs", params=query).json()["items"]]


def test_a_job_is_queued_with_its_defaults_and_says_that_it_has_no_worker(api):
    response = submit(api)
    job = api.get(response.headers["Location"]).json()
    assert (response.status_code, job["id"], job["status"]) == (
        202,
        response.json()["id"],
        "queued",
    )
    assert job["submitted"] == DIGITS
    assert job["job"]["search"]["patience_epochs"] == 3
    assert "prunery worker" in job["waiting_for"]


def test_a_running_job_says_when_its_worker_is_gone(api):
    job_id = submit(api).json()["id"]
    with api.app.state.backend.database.write() as connection:
        connection.execute(sa.update(jobs).values(status="running", worker="dead"))
    (listed,) = api.get("/v1/jobs").json()["items"]
    assert listed["waiting_for"].startswith("Its worker is gone. No worker is running.")
    assert "Its worker is gone" in api.get(f"/jobs/{job_id}").text


def test_an_invalid_job_is_a_422_that_names_the_field(open_api):
    api = open_api()
    factor = "compression_rate_step_reduction_factor"
    for sections, field, words in [
        ({"budget": {RELATIVE: 1, ABSOLUTE: 0.01}}, f"budget.{ABSOLUTE}", "not both"),
        ({"budget": {RELATIVE: -1}}, f"budget.{RELATIVE}", "greater than or equal to 0"),
        ({"search": {factor: 1.5}}, f"search.{factor}", "less than"),
        ({"search": {"patience_epoch": 2}}, "search.patience_epoch", "'patience_epochs'"),
        ({"dataset": {"id": "missing"}}, "dataset.id", "POST /v1/datasets"),
        ({"model": {"job": "missing\0"}}, "model.job", "does not exist"),
    ]:
        response = submit(api, **sections)
        problem = response.json()
        assert (response.status_code, problem["status"]) == (422, 422)
        assert response.headers["Content-Type"] == "application/problem+json"
        assert [error["field"] for error in problem["errors"]] == [field]
        assert field in problem["detail"]
        assert words in problem["detail"]
    assert names(api) == []


def test_a_body_that_is_no_job_is_refused_with_the_cause(open_api):
    api = open_api()
    job = b'{"model": {"builtin": "mlp"}, "dataset": {"builtin": "digits"}, %s}'
    for content, headers, status, words in [
        (b"{", JSON, 422, "not JSON"),
        (b"", JSON, 422, "not JSON"),
        (b"\xff\xfe\xfd", JSON, 400, "UTF-8"),
        (b"[" * 100_000, JSON, 400, "cannot be read"),
        (job % rb'"name": "\ud800"', JSON, 422, "not JSON"),
        (job % b'"training": {"weight_decay": NaN}', JSON, 422, "training.weight_decay"),
        (job % b'"name": "a"', {"Content-Type": "text/plain"}, 415, "application/json"),
    ]:
        response = api.post("/v1/jobs", content=content, headers=headers)
        assert response.status_code == status, content[:20]
        assert words in response.json()["detail"]
    saved_by_notepad = b"\xef\xbb\xbf" + job % b'"name": "a"'
    assert api.post("/v1/jobs", content=saved_by_notepad, headers=JSON).status_code == 202


def test_an_idempotency_key_gives_one_job_however_often_it_is_sent(api):
    def send(job):
        return api.post("/v1/jobs", json=job, headers={"Idempotency-Key": "nightly 7"})

    with ThreadPoolExecutor(6) as pool:
        assert len({response.json()["id"] for response in pool.map(send, [DIGITS] * 6)}) == 1
    assert send(DIGITS | {"name": "another"}).json()["code"] == "idempotency_key_reused"
    assert names(api) == [None]


def test_the_queue_has_a_length(open_api, new_database):
    api = open_api(database_url=new_database(), max_queued=2)
    first = submit(api).json()["id"]
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda _: submit(api), range(4)))
    assert sorted(answer.status_code for answer in answers) == [202, 429, 429, 429]
    api.post(f"/v1/jobs/{first}/cancel")
    assert submit(api).status_code == 202
    refused = api.post(f"/v1/jobs/{first}/resume")
    assert (refused.json()["code"], refused.headers["Retry-After"]) == ("queue_full", "5")


def test_lists_are_filtered_and_cursors_hold_while_jobs_arrive(api):
    ids = [submit(api, name=name).json()["id"] for name in ("Größe", "100%", "a_b", "axb", "n\0l")]
    api.post(f"/v1/jobs/{ids[1]}/cancel")
    assert names(api, search="GRÖSSE") == ["Größe"]
    assert names(api, search="%") == names(api, status="cancelled") == ["100%"]
    assert names(api, search="a_") == ["a_b"]
    assert len(names(api, search="\0")) == 1
    assert names(api, search="%", status="queued") == []

    page = api.get("/v1/jobs", params={"limit": 3}).json()
    submit(api)
    rest = api.get("/v1/jobs", params={"limit": 2, "cursor": page["next"]}).json()
    assert [job["id"] for job in page["items"] + rest["items"]] == ids[::-1]
    assert rest["next"] is None
    assert api.get("/v1/jobs?cursor=x").json()["errors"][0]["field"] == "cursor"


def test_each_action_is_refused_in_the_wrong_state(api):
    job = f"/v1/jobs/{submit(api).json()['id']}"
    assert api.post(f"{job}/resume").json()["code"] == "job_not_resumable"
    assert api.delete(job).json()["code"] == "job_is_live"
    for _ in range(2):
        assert api.post(f"{job}/cancel").json()["status"] == "cancelled"
    assert api.post(f"{job}/stop").json()["code"] == "job_has_ended"
    assert api.delete(job).status_code == 204
    for path in ("", "/steps", "/epochs.csv", "/events", "/artifacts", "/frontier", "/log"):
        assert api.get(job + path).json()["code"] == "job_not_found"


@pytest.mark.parametrize(("device", "words"), [("auto", "No worker"), ("cuda", "CUDA")])
def test_a_check_without_a_worker_says_so(open_api, device, words):
    job = DIGITS | {"training": {"device": device}}
    response = open_api(worker_timeout_seconds=1).post("/v1/jobs/check", json=job)
    assert (response.status_code, response.json()["code"]) == (503, "no_worker")
    assert words in response.json()["detail"]


def test_a_job_says_when_the_databases_disk_is_full(api, monkeypatch):
    job_id = submit(api).json()["id"]
    monkeypatch.setattr("shutil.disk_usage", lambda path: SimpleNamespace(free=0))
    waiting_for = api.get(f"/v1/jobs/{job_id}").json()["waiting_for"]
    assert ("disk is full" in waiting_for) == api.app.state.backend.database.is_sqlite
