"""The new-job form loses nothing, and starts what it shows."""

import pytest
from playwright.sync_api import expect

from tests.service.running import Server
from tests.service.web.proxy import tls_proxy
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


def test_the_columns_are_those_of_the_file_that_is_chosen(page, site):
    first = site.upload("dataset", "same.csv", b"Results\n\nheight;kind\n1,5;a\n2,5;b\n3,5;a\n")[
        "id"
    ]
    second = site.upload("dataset", "same.csv", b"x,y,z\n1,2,3\n4,5,6\n")["id"]
    page.goto(f"{site.url}/jobs/new?copy={site.submit(None, dataset={'id': first})}")
    expect(page.locator("#columns option")).to_have_text(["height", "kind"])
    page.get_by_label("Data file", exact=True).select_option(second)
    expect(page.locator("#columns option")).to_have_text(["x", "y", "z"])
    expect(page.locator(f"option[value='{second}']").first).to_contain_text(second[:6])


def test_the_goal_and_the_task_decide_what_is_asked(form, site):
    form.get_by_label("Label column").fill("kind")
    form.get_by_label("Metric", exact=True).select_option("accuracy")
    expect(form.get_by_label("Times as fast")).to_be_hidden()
    form.get_by_label("What you want").select_option("Reach this speed or size")
    form.get_by_label("Times as fast").fill("2,5")
    form.get_by_label("Task", exact=True).select_option("segmentation")
    expect(form.get_by_label("Label column")).to_be_hidden()
    metrics = form.get_by_label("Metric", exact=True).locator("option:enabled")
    assert set(metrics.all_text_contents()) == {"The task's own", "mean_iou", "dice", "agreement"}
    press(form, "Start the job")
    job = started_job(form, site)["submitted"]
    assert (job["search"], job["target"]) == ({"mode": "reach_target"}, {"speedup": 2.5})
    assert ("budget" not in job, list(job["dataset"])) == (True, ["id"])


def test_an_optional_file_that_was_refused_can_be_cleared(form, site, observed):
    form.route("**/v1/models", lambda route: route.fulfill(status=422, body='{"detail": "Empty."}'))
    weights = form.get_by_label("Upload: Weights (optional)")
    weights.set_input_files({"name": "w.safetensors", "mimeType": "text/plain", "buffer": b""})
    expect(form.locator(".error:visible")).to_have_text("Empty.")
    weights.set_input_files([])
    press(form, "Start the job")
    assert started_job(form, site)["submitted"]["model"] == {"builtin": "mlp"}
    observed.forgive(422)


def test_behind_a_tls_proxy_signing_out_elsewhere_loses_nothing(browser, tmp_path):
    token = "a-token-for-this-test"

    def sign_in(tab):
        tab.get_by_label("API token").fill(token)
        press(tab, "Sign in")
        expect(tab.get_by_role("button", name="Sign out")).to_be_visible()

    with Server(tmp_path, token=token, workers=0) as site, tls_proxy(site, tmp_path) as url:
        page = browser.new_context(ignore_https_errors=True).new_page()
        page.goto(f"{url}/jobs/new")
        sign_in(page)
        assert [cookie["secure"] for cookie in page.context.cookies()] == [True]
        page.get_by_label("Built-in", exact=True).last.check()
        page.get_by_label("Name", exact=True).fill("kept")
        page.context.clear_cookies()
        press(page, "Start the job")
        with page.context.expect_page() as opened:
            page.get_by_role("link", name="Sign in, in a new tab").click()
        sign_in(opened.value)
        press(page, "Start the job")
        assert started_job(page, site)["name"] == "kept"
        page.context.close()


def test_a_slow_upload_does_not_displace_a_later_choice(page, site):
    held = []
    page.goto(f"{site.url}/jobs/new")
    page.route("**/v1/datasets", lambda route: held.append(route), times=1)
    with page.expect_request("**/v1/datasets"):
        page.get_by_label("Upload: Data file").set_input_files(TABLE | {"name": "slow.csv"})
    page.get_by_label("Upload: Data file").set_input_files(TABLE | {"name": "meant.csv"})
    data = page.get_by_label("Data file", exact=True)
    expect(data.locator("option:checked")).to_have_text("meant.csv")
    held.pop().continue_()
    expect(data).to_contain_text("slow.csv")
    expect(data.locator("option:checked")).to_have_text("meant.csv")


def test_a_copy_keeps_an_embedders_table_keys_and_a_space_as_separator(page, site):
    dataset = {
        "id": site.upload("dataset", "t.csv", TABLE["buffer"])["id"],
        "separator": " ",
        "standardize": True,
    }
    page.goto(f"{site.url}/jobs/new?copy={site.submit(None, task='embedding', dataset=dataset)}")
    press(page, "Start the job")
    assert started_job(page, site)["submitted"]["dataset"] == dataset


def test_a_copy_keeps_the_class_of_its_tasks_own_metric(page, site):
    first = site.submit(None, task="segmentation", budget={"class": "road"})
    page.goto(f"{site.url}/jobs/new?copy={first}")
    press(page, "Start the job")
    assert started_job(page, site)["submitted"]["budget"]["class"] == "road"
