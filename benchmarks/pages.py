"""How long the pages of a 10,000-epoch job take to open in Chromium, beside a 10-epoch job's.

    python -m benchmarks.pages [--epochs N] [--repeats N] [--out DIR]

The server is real, and the jobs' epochs are made up: one job has finished, and one stays queued.
Each time runs from the request until every chart is on screen, in a fresh browser context, so
nothing is cached.
"""

import argparse
import json
import random
import shutil
import statistics
import tempfile
import time
from pathlib import Path

import sqlalchemy as sa
from playwright.sync_api import Browser, sync_playwright

from prunery.reporting.html import write_report
from prunery.service.backend import Backend
from prunery.service.settings import ServiceSettings
from prunery.service.store import tables
from prunery.service.store.rows import as_columns, drop_rows
from prunery.spec.progress import Epoch
from prunery.spec.report import Report
from tests.reporting.browser import OFFLINE
from tests.service.running import Server

SMALL = 10
# Resolves once the frame that follows the page's scripts has been painted.
PAINTED = """async () => {
  await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  const chart = Chart.getChart(document.querySelector("[data-chart=loss]"));
  return [performance.now(), chart.data.datasets[0].data.at(-1).x];
}"""


def made_up_epochs(count: int) -> list[Epoch]:
    """Noisy curves, which cost a browser more to draw than smooth ones."""
    noise = random.Random(0)
    return [
        Epoch(
            index=index,
            phase="search",
            step=0,
            rate=0.9 * index / count,
            total_epochs=index + 1,
            loss=noise.uniform(0.1, 0.3),
            metric=noise.uniform(0.95, 0.98),
            step_size=noise.uniform(0.01, 0.05),
            seconds=noise.random(),
        )
        for index in range(count)
    ]


def store_epochs(backend: Backend, job_id: str, epochs: list[Epoch]) -> None:
    with backend.database.write() as connection:
        drop_rows(connection, job_id, Epoch, 0)
        connection.execute(sa.insert(tables.epochs), [as_columns(job_id, row) for row in epochs])
        this_job = sa.update(tables.jobs).where(tables.jobs.c.id == job_id)
        connection.execute(this_job.values(epochs=len(epochs)))


def seconds_to_open(browser: Browser, url: str, epochs: int) -> float:
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(url)
        milliseconds, drawn = page.evaluate(PAINTED)
    if drawn != epochs:
        raise SystemExit(f"{url} drew {drawn} of {epochs} epochs.")
    return milliseconds / 1000


def measure(folder: Path, browser: Browser, epochs: int, repeats: int) -> dict[str, list[float]]:
    """Median seconds for each page, with few epochs and with many."""
    medians: dict[str, list[float]] = {}
    with Server(folder) as server:
        finished = server.submit()
        result = Report.model_validate(server.wait(finished)["report"])
        # The worker has no GPU, so this job keeps the page of a live one.
        waiting = server.submit(training={"device": "cuda"})
        backend = Backend(ServiceSettings(data_dir=server.data_dir, database_url=None))
        report = folder / "report.html"
        pages = {
            "live job": f"{server.url}/jobs/{waiting}",
            "result": f"{server.url}/jobs/{finished}",
            "report.html": report.as_uri(),
        }
        for count in (SMALL, epochs):
            rows = made_up_epochs(count)
            store_epochs(backend, finished, rows)
            store_epochs(backend, waiting, rows)
            start = time.perf_counter()
            write_report(result.model_copy(update={"history": rows}), None, report)
            medians.setdefault("writing report.html", []).append(time.perf_counter() - start)
            for name, address in pages.items():
                times = [seconds_to_open(browser, address, count) for _ in range(repeats)]
                medians.setdefault(name, []).append(statistics.median(times))
    return medians


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=10_000)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--out", type=Path, default=Path("benchmark-runs"))
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        medians = measure(Path(folder), browser, arguments.epochs, arguments.repeats)

    print(f"| Seconds | {SMALL} epochs | {arguments.epochs:,} epochs | Ratio |")
    print("| --- | --- | --- | --- |")
    for name, (few, many) in medians.items():
        print(f"| {name} | {few:.2f} | {many:.2f} | {many / few:.1f} |")
    arguments.out.mkdir(parents=True, exist_ok=True)
    results = {"epochs": [SMALL, arguments.epochs], "seconds": medians}
    (arguments.out / "pages.json").write_text(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
