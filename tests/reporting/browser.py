"""Fixtures that drive a real Chromium, and fail a test whose page logs an error or calls out."""

import os
import shutil
from dataclasses import dataclass, field
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
PATIENCE_MS = 240_000


@dataclass
class Observed:
    errors: list[str] = field(default_factory=list)
    hosts: set[str] = field(default_factory=set)

    def forgive(self, status):
        """Chromium logs every refused request, even one that a test provokes on purpose."""
        self.errors[:] = [error for error in self.errors if f"status of {status}" not in error]


# Playwright runs an event loop while it is open, which must not outlive the module that uses it.
@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if chromium is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH.")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=chromium, args=OFFLINE)
        yield launched
        launched.close()


@pytest.fixture
def observed():
    return Observed()


@pytest.fixture
def page(browser, observed):
    with browser.new_context() as context:
        page = context.new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("console", lambda line: line.type == "error" and observed.errors.append(line.text))
        page.on("pageerror", lambda error: observed.errors.append(str(error)))
        page.on("request", lambda request: observed.hosts.add(urlsplit(request.url).netloc))
        yield page
        assert not observed.errors, observed.errors
        assert observed.hosts <= {"", urlsplit(page.url).netloc}, observed.hosts


def plotted(page, chart):
    """Each series of a chart, by its label, as (x, y) pairs."""
    return page.evaluate(
        """(name) => Object.fromEntries(
             (Chart.getChart(document.querySelector(`[data-chart=${name}]`))?.data.datasets ?? [])
               .map((set) => [set.label, set.data.map(({ x, y }) => [x, y])]))""",
        chart,
    )
