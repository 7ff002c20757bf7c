"""What an operator caps, and what stays secret."""

import pytest

from tests.service.running import DIGITS, Server

TOKEN, STORAGE_SECRET = "the-servers-own-token", "a-storage-secret"


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    with Server(
        tmp_path_factory.mktemp("strict"),
        token=TOKEN,
        env={"AWS_SECRET_ACCESS_KEY": STORAGE_SECRET},
        max_child_memory="200MB",
        max_job_seconds=12,
        max_task_seconds=1,
        max_tries=2,
    ) as server:
        yield server


def test_a_child_over_the_memory_limit_fails_after_its_tries(strict):
    job = strict.wait(strict.submit("hog"))
    assert (job["error"]["code"], job["attempts"]) == ("out_of_memory", 2)
    assert "PRUNERY_MAX_CHILD_MEMORY" in job["error"]["detail"]


def test_a_job_over_the_time_limit_delivers_its_best_and_a_task_is_ended(strict):
    job_id = strict.submit("hold")
    checked = strict.http.post("/v1/jobs/check", json=DIGITS | {"name": "stubborn"})
    assert (checked.status_code, checked.json()["code"]) == (504, "time_limit_exceeded")
    assert strict.wait(job_id)["report"]["stop_reason"] == "stopped"
    assert any("time limit" in line for line in strict.log_of(job_id))


def test_the_child_gets_no_secret_and_none_that_it_finds_is_shown(strict):
    job = strict.wait(strict.submit(f"leak {TOKEN[::-1]} {STORAGE_SECRET[::-1]}"))
    assert job["error"]["code"] == "internal_error"
    for shown in (
        job["error"]["detail"],
        " ".join(strict.log_of(job["id"])),
        strict.log_file.read_text(),
    ):
        assert "TMPDIR" in shown
        for secret in (TOKEN, STORAGE_SECRET, "PRUNERY_API_TOKEN", "AWS_SECRET_ACCESS_KEY"):
            assert secret not in shown
