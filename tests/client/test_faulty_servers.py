"""The client against answers that a sound Prunery server never gives."""

import hashlib
import json
import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from prunery import Client, InputError
from prunery.client import ServerError
from prunery.spec.base import GROWING_FIELDS, Record
from tests.reporting.samples import sample_report

JOB = {
    "id": "j",
    "name": "two\u2028lines",
    "status": "succeeded",
    "progress": {},
    "created_at": "2026-01-01T00:00:00Z",
    "job": {},
    "submitted": {},
}
STEP = {"phase": "search", "rate": 0.1, "step": 0.1, "epochs": 0, "metric": 1, "passed": True}
DIGITS = {"model": {"builtin": "mlp"}, "dataset": {"builtin": "digits"}}
HANG_UP = None
ANSWERING_MODULES = {
    f"prunery.spec.{name}" for name in ("api", "comparison", "preflight", "progress", "report")
}


@pytest.fixture
def canned():
    """A server that gives `answers` in turn, and keeps each request's headers."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.heard.append(self.headers)
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            answer = server.answers.pop(0)
            time.sleep(server.delay)
            if answer is not HANG_UP:
                status, body = answer if isinstance(answer, tuple) else (200, answer)
                self.send_response(status)
                if isinstance(body, bytes) and b"event: " in body:
                    self.send_header("Content-Type", "text/event-stream; charset=utf-8")
                self.end_headers()
                self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

        do_POST = do_DELETE = do_GET

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.answers, server.heard, server.delay = [], [], 0
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        with Client(server.url, patience_seconds=30) as server.client:
            yield server
        server.shutdown()


def listing(name="model.bin", url="/v1/jobs/j/artifacts/model.bin"):
    sha256 = hashlib.sha256(b"weights").hexdigest()
    return {"items": [{"name": name, "bytes": 7, "sha256": sha256, "url": url}], "next": None}


def event(kind, data, event_id):
    text = json.dumps(data, ensure_ascii=False)
    return f"id: {event_id}\r\nevent: {kind}\r\ndata: {text}\r\n\r\n".encode()


@pytest.mark.parametrize("name", ["../escaped", "{tmp}/escaped", "..\\escaped", "C:x", "..", ""])
def test_an_artifacts_name_cannot_leave_the_folder(canned, tmp_path, name):
    canned.answers = [JOB, listing(name=name.format(tmp=tmp_path)), b"weights"]

    with pytest.raises(ServerError, match="plain file name"):
        canned.client.download("j", tmp_path / "result")
    assert list(tmp_path.iterdir()) == []


def test_an_artifact_is_never_fetched_from_an_absolute_url(canned, tmp_path):
    canned.answers = [JOB, listing(url=f"{canned.url}/v1/elsewhere"), b"weights"]

    with pytest.raises(ServerError):
        canned.client.download("j", tmp_path)
    assert canned.answers == [b"weights"]


def test_a_damaged_download_leaves_the_earlier_result(canned, tmp_path):
    earlier = {"model.bin": "earlier", "report.json": sample_report().model_dump_json()}
    for name, text in earlier.items():
        (tmp_path / name).write_text(text)
    canned.answers = [JOB, listing(), b"weighed"]

    with pytest.raises(ServerError, match="damaged"):
        canned.client.download("j", tmp_path)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == earlier


def test_a_submission_whose_answer_is_lost_is_repeated_under_one_key(canned):
    canned.answers = [HANG_UP, (502, b"<h1>Bad Gateway</h1>"), JOB, JOB]
    for _ in range(2):
        canned.client.submit(DIGITS)

    *retried, other = (headers["Idempotency-Key"] for headers in canned.heard)
    assert len(retried) == 3
    assert len(set(retried)) == 1
    assert other not in retried


@pytest.mark.parametrize(
    ("action", "status", "code"),
    [
        ("stop", 409, "job_has_ended"),
        ("resume", 409, "job_not_resumable"),
        ("delete", 404, "job_not_found"),
    ],
)
def test_a_change_whose_answer_is_lost_is_not_refused_for_having_worked(
    canned, action, status, code
):
    refused = status, {"title": "Refused", "status": status, "code": code, "detail": "Too late."}
    canned.answers = [refused, HANG_UP, refused, JOB]
    with pytest.raises(InputError, match="Too late"):
        getattr(canned.client, action)("j")
    job = getattr(canned.client, action)("j")
    assert (job and job.id) == (None if action == "delete" else "j")


def test_a_stream_cut_in_mid_event_resumes_after_the_last_whole_one(canned):
    second = event("step", STEP | {"index": 1}, "2-0-0")
    canned.answers = [
        event("step", STEP | {"index": 0}, "1-0-0") + second[:-20],
        b": ping\n\n" + event("later_kind", {}, "1-0-0") + second + event("end", JOB, "2-0-0"),
    ]
    *steps, end = canned.client.follow("j")

    assert [step.index for step in steps] == [0, 1]
    assert end.name == JOB["name"]
    assert [headers["Last-Event-ID"] for headers in canned.heard] == [None, "1-0-0"]


@pytest.mark.parametrize("answer", [b"<html>", (404, b"<html>"), (302, b"")])
def test_another_programs_answer_is_explained(canned, answer):
    canned.answers = [answer]

    with pytest.raises(ServerError, match="Prunery server's"):
        canned.client.health()


def test_a_page_in_place_of_the_events_is_explained(canned):
    canned.answers = [b"<html>Sign in</html>"]

    with pytest.raises(ServerError, match="Prunery server's"):
        canned.client.wait("j")


def test_work_that_ran_past_the_servers_limit_is_not_asked_for_again(canned):
    canned.answers = [
        (status, {"title": "", "status": status, "code": code, "detail": ""})
        for status, code in [(503, "database_unavailable"), (504, "time_limit_exceeded")]
    ]
    with pytest.raises(ServerError) as raised:
        canned.client.compare(DIGITS)

    assert (raised.value.code, len(canned.heard)) == ("time_limit_exceeded", 2)


def test_slow_failures_use_up_the_patience_but_the_first_does_not(canned):
    canned.answers, canned.delay = [(504, b"<h1>Gateway Timeout</h1>")] * 4, 0.5

    with Client(canned.url, patience_seconds=0.4) as client, pytest.raises(ServerError):
        client.health()
    assert len(canned.heard) == 2


def test_it_gives_up_on_a_port_where_nothing_listens_and_keeps_the_password_out():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        url = f"http://user:secret@127.0.0.1:{held.getsockname()[1]}"
        with pytest.raises(ServerError, match="prunery serve") as raised:
            Client(url, patience_seconds=0).health()

    assert "secret" not in str(raised.value)


def test_a_faulty_url_or_token_is_refused_without_repeating_the_token(canned):
    with pytest.raises(InputError, match="http://HOST:PORT"):
        Client(canned.url.removeprefix("http://"))
    with pytest.raises(InputError) as raised:
        Client(canned.url, "sec\nret")

    assert "sec" not in str(raised.value)


def test_a_later_servers_new_names_are_passed_on(canned):
    canned.answers = [JOB | {"status": "paused", "progress": {"phase": "distilling"}, "more": 1}]

    job = canned.client.job("j")

    assert (job.status, job.progress.phase) == ("paused", "distilling")


def test_every_enumeration_in_an_answer_may_grow():
    records = [kind for kind in Record.__subclasses__() if kind.__module__ in ANSWERING_MODULES]
    fields = [item for kind in records for item in kind.model_fields.items()]

    enumerated = {name for name, field in fields if "Literal[" in str(field.annotation)}

    # An upload's kind is the one that the client asked for.
    assert {"status", "phase"} <= enumerated - {"kind"} <= set(GROWING_FIELDS)
