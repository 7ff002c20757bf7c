"""From a CSV to a model that runs, through the pages and the real trainer."""

import csv
import io
import re
import subprocess
import sys

import transformers
from playwright.sync_api import expect
from sklearn.datasets import load_digits, load_wine

from tests.reporting.browser import plotted
from tests.service.running import Server, eventually
from tests.tasks.jobs import save_bert, sentences

TAG = "<img src=x id=injected>"
CUT_OFF = """[...document.querySelectorAll(".scroll")]
    .filter((table) => table.checkVisibility() && table.scrollWidth > table.clientWidth)
    .map((table) => table.ariaLabel)"""


def digits_csv():
    pixels, digits = load_digits(return_X_y=True)
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow([*(f"pixel {n}" for n in range(64)), f"{TAG} digit"])
    writer.writerows([*row, f"{TAG} {digit}"] for row, digit in zip(pixels, digits, strict=True))
    return {"name": f"{TAG}.csv", "mimeType": "text/csv", "buffer": text.getvalue().encode()}


def test_a_csv_becomes_a_model(page, tmp_path):
    with Server(tmp_path / "server", trainer="real") as site:
        page.goto(f"{site.url}/jobs/new")
        page.get_by_label("Built-in model").select_option("mlp")
        page.get_by_label("Upload: Data file").set_input_files(digits_csv())
        page.get_by_label("Label column").fill(f"{TAG} digit")
        page.get_by_label("Largest drop, in percent").fill("3")
        for fold in ("More settings", "Compression", "Training"):
            page.locator("summary").get_by_text(fold, exact=True).click()
        page.get_by_label("Precision", exact=True).select_option("f32")
        page.get_by_label("Threads", exact=True).last.fill("1")
        page.get_by_role("button", name="Start the job").click()

        # The chart grows in the page that was opened while the job was still starting.
        page.wait_for_url(lambda url: not url.endswith("/new"))
        assert plotted(page, "loss") == {}
        eventually(lambda: plotted(page, "loss"), "the chart to grow")
        expect(page.get_by_role("button", name="Stop and deliver")).to_be_visible()

        expect(page.get_by_label("Verdict")).to_contain_text("within the budget on validation")
        expect(page.get_by_label("Recall per class")).to_contain_text(f"{TAG} 7")
        assert page.locator("#injected").count() == 0
        for name in ("model.xml", "model.bin"):
            with page.expect_download() as download:
                page.get_by_role("link", name=name, exact=True).click()
            download.value.save_as(tmp_path / name)

        script, job_id = page.locator("#snippet").inner_text(), page.url.rpartition("/")[2]
        expect(page.get_by_label("Verdict")).to_contain_text(re.compile("ship it", re.IGNORECASE))
        assert page.get_by_label("Time by layer").locator("tbody tr").count() > 1
        size = page.get_by_label("Beside plain INT8").locator("tr").last.locator("td").nth(3)
        delivered = page.get_by_label("Passing models").get_by_role("row", name="Delivered")
        expect(delivered).to_contain_text(size.inner_text())

        history = page.get_by_text("The whole job took").inner_text()
        page.get_by_label("Passing models").get_by_role("button").last.click()
        expect(page.get_by_text("Picked with hindsight.", exact=True)).to_be_visible()
        assert page.get_by_text("The whole job took").inner_text() == history
        assert not re.search(
            "Delivered|\N{EN DASH}", page.get_by_label("Passing models").inner_text()
        )

        other = site.submit(None)
        site.http.post(f"/v1/jobs/{other}/cancel")
        page.set_viewport_size({"width": 390, "height": 800})
        for path in (f"/jobs/{job_id}", f"/compare?job={job_id}&job={other}"):
            page.goto(site.url + path)
            assert page.evaluate(CUT_OFF) == []
    run = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert len(run.stdout.strip("[]\n ").split()) == 10


def test_a_check_of_a_small_table_gives_the_rule_and_a_warning(page, tmp_path):
    rows = [",".join(map(str, (*x, y))) for x, y in zip(*load_wine(return_X_y=True), strict=True)]
    text = "\n".join([",".join([*"abcdefghijklm", "kind"]), *rows])
    with Server(tmp_path, trainer="real") as site:
        page.goto(f"{site.url}/jobs/new")
        table = {"name": "wine.csv", "mimeType": "text/csv", "buffer": text.encode()}
        page.get_by_label("Upload: Data file").set_input_files(table)
        page.get_by_label("Label column").fill("kind")
        page.get_by_role("button", name="Check first").click()
        expect(page.locator("#preflight")).to_contain_text("passes if it is within the budget")
        assert "18" in page.locator("#preflight .notices").inner_text()


def test_a_hub_model_is_chosen_by_name(page, tmp_path):
    cached = tmp_path / "cache/models--someone--tiny"
    save_bert(cached / "snapshots" / ("0" * 40), transformers.BertModel)
    (cached / "refs").mkdir()
    (cached / "refs/main").write_text("0" * 40)
    offline = {"HF_HUB_CACHE": str(cached.parent), "HF_HUB_OFFLINE": "1"}
    texts = {
        "name": "t.txt",
        "mimeType": "text/plain",
        "buffer": "\n".join(sentences(200)).encode(),
    }
    with Server(tmp_path, trainer="real", env=offline) as site:
        page.goto(f"{site.url}/jobs/new")
        page.get_by_label("Task", exact=True).select_option("embedding")
        page.get_by_label("Hugging Face").check()
        page.get_by_label("Name on the hub").fill("someone/tiny")
        page.get_by_label("Upload: Data file").set_input_files(texts)
        page.get_by_label("Largest drop, in percent").fill("0,5")
        page.get_by_role("button", name="Start the job").click()
        page.wait_for_url(lambda url: not url.endswith("/new"))
        job = site.wait(page.url.rpartition("/")[2])
        assert job["outcome"] == "compressed", job["error"]
        expect(page.get_by_label("Verdict")).to_contain_text("cosine")
