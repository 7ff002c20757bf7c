"""From a CSV to a model that runs, through the pages and the real trainer."""

import csv
import io
import subprocess
import sys

from playwright.sync_api import expect
from sklearn.datasets import load_digits

from tests.reporting.browser import plotted
from tests.service.running import Server, eventually

TAG = "<img src=x id=injected>"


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

        script = page.locator("#snippet").inner_text()
    run = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert len(run.stdout.strip("[]\n ").split()) == 10
