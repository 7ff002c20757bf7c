"""The pages in a browser, against a real server whose trainer is scripted."""

import re
import time
from datetime import datetime

import pytest
from playwright.sync_api import expect

from prunery.spec.job import parse_job
from tests.reporting.browser import plotted
from tests.reporting.samples import MARKUP
from tests.service.running import Server

JOB_PAGE = re.compile(r"/jobs/[0-9a-f]{32}$")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def started_job(page, site):
    page.wait_for_url(JOB_PAGE)
    return site.job(page.url.rpartition("/")[2])


@pytest.fixture(scope="module")
def marked(site):
    """A finished job with markup in its own name, its file's and its column's."""
    upload = site.upload("dataset", "<img src=x id=injected>.csv", b"a,b\n1,2\n")
    job_id = site.submit(f"federated {MARKUP}", dataset={"id": upload["id"], "label": MARKUP})
    return site.wait(job_id)["id"]


def test_a_job_is_watched_cancelled_resumed_and_deleted(page, site):
    job_id = site.submit("hold federated")
    page.goto(f"{site.url}/jobs/{job_id}")
    expect(page.locator("#steps tbody tr")).to_have_count(2)
    assert [x for x, _ in plotted(page, "loss")["Loss"]] == [1, 2, 3, 4]
    assert [x for x, _ in plotted(page, "roundLoss")["Loss"]] == [0, 1, 2, 3]

    press(page, "Cancel")
    expect(page.locator("#title .badge")).to_contain_text("Cancelled")
    press(page, "Resume")
    expect(page.get_by_label("Verdict")).to_contain_text("1.5 times smaller")
    losses = [epoch["loss"] for epoch in site.items(f"/v1/jobs/{job_id}/epochs")]
    page.wait_for_load_state()
    assert [y for _, y in plotted(page, "loss")["Loss"]] == losses

    page.once("dialog", lambda dialog: dialog.accept())
    press(page, "Delete")
    page.wait_for_url(f"{site.url}/")
    gone = site.http.get(f"/jobs/{job_id}")
    assert (gone.status_code, gone.headers["content-type"]) == (404, "text/html; charset=utf-8")


def test_stop_works_by_keyboard_while_the_page_refreshes(page, site):
    job_id = site.submit("hold")
    site.wait(job_id, lambda job: job["progress"]["steps"] == 2)
    page.goto(f"{site.url}/jobs/{job_id}")
    for key in ("Tab", "Enter", "Tab"):  # the skip link, then the first control after it
        page.keyboard.press(key)
    expect(page.locator(":focus")).to_have_text("Stop and deliver")
    expect(page.locator("#state")).not_to_have_text(page.locator("#state").text_content())
    page.keyboard.press("Enter")
    expect(page.get_by_text("it was asked to stop")).to_be_visible()
    assert site.job(job_id)["compression_rate"] == 0.2


def test_another_passing_model_is_exported(page, site, marked):
    page.goto(f"{site.url}/jobs/{marked}")
    page.get_by_label("Passing models").get_by_role("button").last.click()
    expect(page.get_by_text("Picked with hindsight.", exact=True)).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("link", name="model.xml").click()
    assert download.value.path().read_text() == "model.xml at the rate 0.1"


def test_jobs_are_found_and_compared(page, site, marked):
    other = site.submit("federated unmet", training={"seed": 7})
    site.wait(other)
    page.goto(site.url)
    page.get_by_label("Search by name").fill("FEDERATED")
    page.get_by_label("Status").select_option("succeeded")
    press(page, "Filter")
    page.wait_for_url(re.compile("FEDERATED"))
    for job_id in (other, marked):
        page.locator(f"#tick-{job_id}").check()
    newer = site.submit("federated newer")
    expect(page.locator(f"#tick-{newer}")).to_be_visible()
    assert all("federated" in name for name in page.locator(".jobs .name").all_inner_texts())

    press(page, "Compare the ticked jobs")
    expect(page.get_by_role("row", name="training.seed").locator("td")).to_have_text(["7", "0"])
    expect(page.get_by_role("row", name="Status")).to_contain_text("Budget not met")
    page.wait_for_load_state()
    assert [x for x, _ in plotted(page, "compare")[f"federated {MARKUP}"]][-1] == 0.325


def test_markup_stays_text_and_every_page_fits_a_phone(page, site, marked):
    failed = site.wait(site.submit(f"bad-input {MARKUP}"))["id"]
    page.set_viewport_size({"width": 360, "height": 700})
    for path in (
        "/",
        f"/?search={MARKUP}",
        f"/jobs/{marked}",
        f"/jobs/{failed}",
        f"/jobs/new?copy={marked}",
        f"/compare?job={marked}&job={failed}",
    ):
        policy = page.goto(site.url + path).headers["content-security-policy"]
        assert "default-src 'none'" in policy and "unsafe" not in policy
        assert page.locator("#injected").count() == 0
        assert MARKUP in page.locator("main").text_content()
        assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_errors_appear_beside_their_fields(page, site, observed):
    page.goto(f"{site.url}/jobs/new")
    press(page, "Start the job")
    expect(page.get_by_label("Data file", exact=True)).to_have_accessible_description(
        re.compile("This is needed")
    )

    table = {"name": "t.csv", "mimeType": "text/csv", "buffer": b'text,"label"\na,b\n'}
    page.get_by_label("Upload: Data file").set_input_files(table)
    patience = page.get_by_label("Patience epochs")
    patience.evaluate("(folded) => (folded.value = 'many')")
    press(page, "Start the job")
    expect(patience).to_be_focused()
    expect(patience).to_have_accessible_description(re.compile("valid integer"))
    expect(page.locator("#columns option")).to_have_count(2)

    patience.fill("2")
    page.get_by_label("Name", exact=True).fill("bad-input")
    press(page, "Check first")
    expect(page.locator("[aria-invalid]")).to_have_attribute("name", "dataset.label")
    expect(page.locator(".error:visible")).to_contain_text("Column 'lable' is not in train.csv")
    page.get_by_label("Name", exact=True).fill("mended")
    press(page, "Check first")
    expect(page.locator("#preflight")).to_contain_text("a model passes at 97.02% or more")
    observed.forgive(422)


@pytest.mark.parametrize("origin", ["builtin", "job"])
def test_a_copy_keeps_every_setting(page, site, marked, origin):
    data = {"id": site.upload("dataset", "rows.csv", b"x\n1\n")["id"]}
    weights = {"id": site.upload("model", "w.safetensors", b"weights")["id"]}
    sections = {
        "builtin": {
            "model": {"builtin": "mlp", "hidden": [8, 4], "weights": weights},
            "dataset": data
            | {"test": data, "label": "3", "ignore": [3, "a b"], "classes": ["1", "x, y"]},
            "budget": {"also": [{"metric": "recall", "class": "1"}], "confidence": 0.9},
            "training": {"optimizer": {"name": "adam", "betas": [0.5, 0.6]}, "federated": {}},
        },
        "job": {
            "model": {"job": marked, "outputs": {"a": "values"}},
            "dataset": {"train": data, "test": data, "header": False, "label": ["a", 2]},
            "budget": {"metric": "top_k_accuracy", "k": 2}
            | {"maximal_absolute_accuracy_degradation": 0},
            "compression": {"ignored_scopes": ["[ab]*", "head"], "precision": "int8"},
        },
    }[origin]
    original = site.job(site.submit("007", **sections))
    page.goto(f"{site.url}/jobs/new?copy={original['id']}")
    press(page, "Start the job")
    copy = started_job(page, site)
    assert copy["id"] != original["id"]
    assert parse_job(copy["submitted"]) == parse_job(original["submitted"])


def test_the_token_is_asked_for_and_then_the_example_starts(page, tmp_path, observed):
    token = "a-token-for-this-test"
    with Server(tmp_path, token=token, workers=0) as site:
        page.goto(f"{site.url}/jobs/new")
        page.get_by_label("API token").fill("wrong")
        press(page, "Sign in")
        expect(page.get_by_text("That is not this server's token.")).to_be_visible()
        observed.forgive(403)
        page.get_by_label("API token").fill(token)
        press(page, "Sign in")
        page.wait_for_url(f"{site.url}/jobs/new")
        (cookie,) = page.context.cookies()
        assert (cookie["httpOnly"], cookie["sameSite"]) == (True, "Strict")

        press(page, "Run the example")
        assert started_job(page, site)["submitted"]["dataset"] == {"builtin": "digits"}
        press(page, "Sign out")
        expect(page.get_by_label("API token")).to_be_visible()
        assert page.context.cookies() == []


@pytest.mark.parametrize("outside", ["//a.invalid", "/\\a.invalid", "/\t/a.invalid", "http://a"])
def test_signing_in_never_leads_to_another_site(open_api, outside):
    token = "a-token-for-this-test"
    answer = open_api(api_token=token).post(
        "/sign-in", params={"next": outside}, data={"token": token}, follow_redirects=False
    )
    assert answer.headers["location"] == "/"


def test_a_wait_is_not_counted_as_work_and_a_resumed_job_has_no_old_phase(tmp_path):
    with Server(tmp_path) as site:
        job_id = site.submit("hold")
        site.wait(job_id, lambda job: job["progress"]["steps"] == 2)
        worked = site.http.post(f"/v1/jobs/{job_id}/cancel").json()["worked_seconds"]
        time.sleep(1)
        resumed = site.http.post(f"/v1/jobs/{job_id}/resume").json()
        assert (resumed["worked_seconds"], resumed["progress"]["phase"]) == (worked, None)
        job = site.wait(job_id)
    start, end = (datetime.fromisoformat(job[key]) for key in ("started_at", "finished_at"))
    assert worked < job["worked_seconds"] <= (end - start).total_seconds() - 1


def test_an_alert_ends_with_its_outage(page, site, marked, observed):
    page.goto(f"{site.url}/jobs/{marked}")
    page.route(f"**/v1/jobs/{marked}", lambda route: route.abort())
    page.once("dialog", lambda dialog: dialog.accept())
    press(page, "Delete")
    expect(page.locator("#alert")).to_contain_text("not answering")
    expect(page.locator("#alert")).to_be_hidden()
    observed.errors[:] = [error for error in observed.errors if "ERR_FAILED" not in error]
