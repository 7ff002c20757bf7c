import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.service.running import DIGITS, Server


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server")) as server:
        yield server


@pytest.fixture
def remote(prunery, server):
    return lambda *arguments: prunery(*arguments, "--url", server.url)


@pytest.fixture
def submit(remote):
    def submit(name, *options):
        Path("job.json").write_text(json.dumps(DIGITS | {"name": name}))
        return remote("submit", "job.json", *options)

    return submit


def test_submit_follows_downloads_and_exports(submit, remote):
    result = submit("plain", "--out", "result")
    job_id = json.loads(remote("jobs", "--json", "--search", "plain").stdout)[0]["id"]

    assert result.exit_code == 0
    assert "Test drop in accuracy" in result.stdout
    assert result.stderr.count("  step ") == 6
    assert Path("result/model.xml").read_text().endswith("0.325")
    assert [p["step"] for p in json.loads(remote("export", job_id, "--json").stdout)] == [
        0,
        1,
        2,
        5,
    ]
    assert remote("export", job_id, "--step", 1, "--out", "milder").exit_code == 0
    assert Path("milder/model.xml").read_text().endswith("0.2")
    assert remote("export", job_id, "--step", 3, "--out", "failed").exit_code == 2


@pytest.mark.parametrize(
    ("name", "status", "words"),
    [("unmet", 3, "No compressed model"), ("bad-input", 2, "lable"), ("bug", 1, "failed")],
)
def test_the_exit_code_is_the_jobs(submit, remote, name, status, words):
    result = submit(name, "--out", "result", "--json")
    watched = remote("watch", json.loads(result.stdout)["id"])

    assert result.exit_code == watched.exit_code == status
    assert words in watched.stdout
    assert [path.name for path in Path("result").glob("model.*")] == []


def test_stop_delivers_the_best_so_far(submit, remote, server):
    job_id = submit("hold").stdout.strip()
    server.wait(job_id, lambda job: job["progress"]["steps"] == 2)

    assert "The highest passing rate: 0.2" in remote("show", job_id).stdout
    assert remote("download", job_id, "--out", "result").exit_code == 2
    assert remote("stop", job_id).exit_code == 0
    assert "stop reason: stopped" in remote("watch", job_id).stdout
    assert "result/model.xml" in remote("download", job_id, "--out", "result").stdout.split()


def test_a_cancelled_job_fails_the_pipeline_until_it_is_resumed(submit, remote, server):
    job_id = submit("hold [red]x[/] \x1b[2J").stdout.strip()
    server.wait(job_id, lambda job: job["progress"]["steps"] == 2)

    assert remote("cancel", job_id).exit_code == 0
    assert remote("watch", job_id).exit_code == 1
    (row,) = remote("jobs", "--status", "cancelled").stdout.splitlines()[2:]
    assert job_id in row
    assert r"hold [red]x[/] \x1b[2J" in row
    assert remote("resume", job_id).exit_code == 0
    assert remote("watch", job_id).exit_code == 0


def test_a_check_on_the_server(remote):
    Path("job.json").write_text(json.dumps(DIGITS))

    assert "98.00%, with the threshold at 97.02%" in remote("check", "job.json").stdout


def test_an_unknown_job_is_bad_input(remote):
    result = remote("watch", "nope", "--json")

    assert result.exit_code == 2
    assert "nope" in json.loads(result.stdout)["error"]["detail"]


@pytest.mark.parametrize("command", ["--help", "submit job.json --out result --url {url}"])
def test_it_runs_without_the_training_libraries(server, tmp_path, command):
    (tmp_path / "job.json").write_text(json.dumps(DIGITS))
    program = [sys.executable, "-X", "importtime", "-m", "prunery"]
    result = subprocess.run(
        program + command.format(url=server.url).split(),
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}

    assert "prunery.client" in imported
    assert not imported & {"torch", "nncf", "openvino", "numpy", "fastapi", "sqlalchemy"}


def test_a_comparison_on_the_server(remote):
    Path("job.json").write_text(json.dumps(DIGITS | {"compare": {"models": ["knn", "mlp"]}}))
    rows = remote("compare", "job.json").stdout.splitlines()[2:4]

    assert [row.split()[0] for row in rows] == ["knn", "mlp"]


def test_a_folder_that_is_in_the_way_is_refused_before_the_job_is_queued(submit, remote):
    Path("result").mkdir()
    Path("result/model.onnx").write_text("mine")

    assert submit("never", "--out", "result").exit_code == 2
    assert json.loads(remote("jobs", "--json", "--search", "never").stdout) == []
