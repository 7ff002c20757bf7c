"""report.html, opened from disk in a browser."""

import ast
import csv

import pytest
from playwright.sync_api import expect

from prunery.reporting.html import write_report
from prunery.reporting.usage import python_snippet
from prunery.reporting.verdict import verdict_sentence
from tests.reporting.browser import plotted
from tests.reporting.samples import (
    BASELINE,
    DELIVERED,
    MARKUP,
    NOT_MET,
    TRAINED,
    sample_preprocessing,
    sample_report,
)


@pytest.fixture
def show(page, tmp_path):
    def show(report, preprocessing=None):
        write_report(report, preprocessing, tmp_path / "report.html")
        page.goto((tmp_path / "report.html").as_uri())

    return show


def test_one_file_holds_the_verdict_the_charts_and_the_rows(page, show):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    report = sample_report(hindsight=True, unmet_requirements=["It is too slow."])
    show(report)

    assert page.get_by_label("Verdict").locator("p").all_inner_texts() == [
        "Do not ship it: it misses a requirement.",
        verdict_sentence(report),
    ]
    assert plotted(page, "score")["Passed"] == [[1, 0.921], [2, 0.917], [4, 0.9125]]
    assert plotted(page, "rate")["Failed"] == [[3, 0.3]]
    assert plotted(page, "rate")["Step reduced"] == [[4, 0.25]]
    assert plotted(page, "frontier")["Delivered"] == [[0.5, 0.9125]]
    assert plotted(page, "roundBytes")["Sent"] == [[0, 8e6], [1, 2e6]]
    assert plotted(page, "roundClients")["Left out"] == [[1, 1]]
    text = " ".join(page.locator("main").text_content().split())
    for evidence in (
        "Picked with hindsight",
        "It is too slow.",
        "the drop is at most 0.88 points",
        "0.20 to 0.80 points). The budget allows 0.91 points",
        "Pruning cut the traffic by 75%",
        "It is the output layer.",
        "Cut from the training data",
        "ab" * 32,
        "2.13.0",
    ):
        assert evidence in text
    assert [url for url in requests if not url.startswith("data:")] == [page.url]

    with page.expect_download() as download:
        page.get_by_role("link", name="Steps CSV").click()
    rows = csv.DictReader(download.value.path().read_text().splitlines())
    assert [row["passed"] for row in rows] == ["true", "true", "false", "true"]


def test_a_long_curve_is_thinned_but_keeps_its_spikes(page, show):
    epoch = sample_report().history[-1]
    losses = {1234: 9.0, 2345: 0.0, 2346: None}
    show(
        sample_report(
            history=[epoch.model_copy(update={"loss": losses.get(n, 1.0)}) for n in range(3000)]
        )
    )
    curve = plotted(page, "loss")["Loss"]
    assert len(curve) <= 1002
    assert all(point in curve for point in ([1, 1], [1235, 9], [2346, 0], [3000, 1]))


def test_markup_stays_text(page, show):
    show(sample_report(MARKUP, metric=f"recall ({MARKUP})"), sample_preprocessing(MARKUP))
    assert page.locator("#injected").count() == 0
    assert page.get_by_role("heading", level=1).inner_text() == MARKUP
    assert page.get_by_label("Recall per class").locator("td").first.inner_text() == MARKUP
    assert len(plotted(page, "score")["Passed"]) == 3


def test_names_stay_data_in_the_snippet():
    name = "x'])\nimport os  # "
    tree = ast.parse(python_snippet(sample_preprocessing(name), "openvino"))
    assert sum(isinstance(node, ast.Import) for node in ast.walk(tree)) == 2
    assert sum(getattr(node, "value", None) == name for node in ast.walk(tree)) == 2


def test_a_rising_error_is_a_drop(page, show):
    scores = {"validation": 10.0, "test": 20.0}
    report = sample_report(
        metric="mae",
        higher_is_better=False,
        threshold=10.1,
        baseline=BASELINE.model_copy(update=scores),
        compressed=DELIVERED.model_copy(update=scores | {"validation": 10.05}),
    )
    show(report)
    expect(page.locator(".opinion").first).to_contain_text("Drop of 0.05. The budget allows 0.1.")
    expect(page.locator(".opinion").last).to_contain_text("The budget allows 0.2.")


@pytest.mark.parametrize("changes", [NOT_MET, TRAINED], ids=["not_met", "trained"])
def test_no_gain_is_claimed_without_a_compressed_model(page, show, changes):
    show(sample_report(**changes))
    assert page.locator(".tile .figure").all_inner_texts() == ["4.8 MB", "2 ms", "12M", "1.2M"]
    assert page.locator(".opinion").count() == 0


def test_paper_is_light_and_has_every_fold_open(page, show):
    page.emulate_media(color_scheme="dark")
    show(sample_report())
    state = """() => [document.querySelectorAll("details:not([open])").length,
                     Chart.getChart(document.querySelector("canvas")).options.scales.x.ticks.color]"""
    on_screen = page.evaluate(state)
    page.evaluate(f"addEventListener('beforeprint', () => (window.onPaper = ({state})()))")
    page.pdf()
    assert page.evaluate("onPaper") == [0, "#5b665f"] != on_screen
    assert page.evaluate(state) == on_screen
