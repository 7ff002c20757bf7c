"""The new-job form loses nothing, and starts what it shows."""

import pytest
from playwright.sync_api import expect

from tests.service.web.test_pages import press, started_job

TABLE = {"name": "t.csv", "mimeType": "text/csv", "buffer": b"x,kind\n1,a\n"}


@pytest.fixture
def form(page, site):
    page.goto(f"{site.url}/jobs/new")
    page.get_by_label("Upload: Data file").set_input_files(TABLE)
    return page


@pytest.mark.parametrize("typed", ["0,2", "0.2 %", ".2"])
def test_going_back_keeps_the_settings(form, site, typed):
    form.get_by_label("Label column").fill("kind")
    form.get_by_label("Largest drop, in percent").fill(typed)
    press(form, "Start the job")
    first = started_job(form, site)
    form.go_back()
    expect(form.get_by_label("Label column")).to_have_value("kind")
    press(form, "Start the job")
    second = started_job(form, site)
    assert first["id"] != second["id"]
    assert first["submitted"] == second["submitted"]
    assert first["submitted"]["budget"] == {"maximal_relative_accuracy_degradation": 0.2}


def test_a_check_that_is_overtaken_shows_nothing_and_holds_up_no_start(form, site):
    held = []
    form.route("**/v1/jobs/check", lambda route: held.append(route))
    with form.expect_request("**/v1/jobs/check"):
        press(form, "Check first")
    form.get_by_label("Name", exact=True).fill("overtaken")
    held.pop().continue_()
    expect(form.locator("#working")).to_be_empty()
    expect(form.locator("#preflight")).to_be_empty()

    with form.expect_request("**/v1/jobs/check"):
        press(form, "Check first")
    form.get_by_role("button", name="Start the job").dblclick()
    job = started_job(form, site)
    assert [each["id"] for each in site.items("/v1/jobs") if each["name"] == "overtaken"] == [
        job["id"]
    ]


def test_an_upload_that_failed_is_sent_again(page, site, observed):
    page.goto(f"{site.url}/jobs/new")
    page.route("**/v1/datasets", lambda route: route.fulfill(status=503, body=""), times=1)
    page.get_by_label("Upload: Data file").set_input_files(TABLE)
    expect(page.locator(".error:visible")).to_contain_text("503")
    press(page, "Start the job")
    assert "id" in started_job(page, site)["submitted"]["dataset"]
    observed.forgive(503)


def test_a_job_is_found_as_it_is_listed_and_every_address_has_a_page(site):
    job_id, html = site.submit(None), {"Accept": "text/html"}
    assert f"/jobs/{job_id}" in site.http.get("/", params={"search": f"Job {job_id[:8]}"}).text
    assert site.http.get("/jobs").headers["location"] == "/"
    missing = site.http.get("/nope", headers=html)
    assert (missing.status_code, missing.headers["content-type"][:9]) == (404, "text/html")
    copy = site.submit(None, budget={"maximal_relative_accuracy_degradation": 2})
    compared = site.http.get("/compare", params={"job": [job_id, "0" * 32, copy]})
    assert compared.status_code == 200
    assert "maximal_relative" in compared.text and "training.threads" not in compared.text
