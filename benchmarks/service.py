"""The API's latency while a job trains, its lists at two sizes, and its memory in an upload."""

import argparse
import json
import statistics
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from uuid import uuid4

import psutil
import sqlalchemy as sa

from prunery.service.settings import ServiceSettings
from prunery.service.store import tables
from prunery.service.store.database import Database
from tests.service.postgres import Postgres
from tests.service.running import Server

EPOCHS_PER_JOB = 100
LONG_JOB = {"model": {"builtin": "resnet8"}, "training": {"epochs": 100_000}}


def milliseconds(server: Server, path: str) -> float:
    began = time.perf_counter()
    server.http.get(path).raise_for_status()
    return (time.perf_counter() - began) * 1000


def reads_while_training(server: Server, finished: str, requests: int) -> dict[str, Any]:
    """The job trains on every core. The finished one has steps and a report to read."""
    training = server.submit(**LONG_JOB)
    server.wait_for_epochs(training, 2)
    paths = {
        "status": f"/v1/jobs/{training}",
        "status_with_report": f"/v1/jobs/{finished}",
        "steps": f"/v1/jobs/{finished}/steps",
    }
    results = {}
    for name, path in paths.items():
        cuts = statistics.quantiles([milliseconds(server, path) for _ in range(requests)], n=100)
        results[name] = {"median_ms": round(cuts[49], 1), "p99_ms": round(cuts[98], 1)}
    assert server.job(training)["status"] == "running"
    server.http.post(f"/v1/jobs/{training}/cancel")
    server.http.delete(f"/v1/jobs/{training}")
    return results


def fill(database: Database, job: dict[str, Any], epoch: dict[str, Any], count: int) -> str:
    """Add copies of a real job, report and all. Gives the id of one in the middle."""
    ids = [uuid4().hex for _ in range(count)]
    with database.write() as connection:
        for number, job_id in enumerate(ids):
            own = {"id": job_id, "name": f"job {number}", "folded_name": f"job {number}"}
            status = "succeeded" if number % 10 else "failed"
            connection.execute(sa.insert(tables.jobs), job | own | {"status": status})
            rows = [epoch | {"job_id": job_id, "index": i} for i in range(EPOCHS_PER_JOB)]
            connection.execute(sa.insert(tables.epochs), rows)
        connection.execute(sa.text("ANALYZE"))
    return ids[count // 2]


def lists_at_two_sizes(
    real: Database, urls: list[str | None], jobs: int, requests: int
) -> dict[str, Any]:
    with real.read() as connection:
        job = connection.execute(sa.select(tables.jobs)).one()._asdict()
        epoch = connection.execute(sa.select(tables.epochs).limit(1)).one()._asdict()
    del job["number"]
    times: dict[str, list[list[float]]] = {}
    with ExitStack() as stack:
        targets = []
        for count, url in zip((jobs // 10, jobs), urls, strict=True):
            folder = stack.enter_context(TemporaryDirectory())
            server = stack.enter_context(Server(folder, workers=0, database_url=url))
            middle = fill(database_of(server, url), job, epoch, count)
            paths = {
                "jobs": "/v1/jobs",
                "jobs_from_a_cursor": f"/v1/jobs?cursor={count // 2}",
                "jobs_by_status": "/v1/jobs?status=failed",
                "jobs_by_a_name_that_none_has": "/v1/jobs?search=nothing",
                "epochs": f"/v1/jobs/{middle}/epochs",
            }
            targets.append((server, paths))
        # Interleaved, so that both sizes meet the same noise.
        for _ in range(requests):
            for size, (server, paths) in enumerate(targets):
                for name, path in paths.items():
                    times.setdefault(name, [[], []])[size].append(milliseconds(server, path))
    medians = {name: [statistics.median(size) for size in both] for name, both in times.items()}
    return {
        name: {"small_ms": round(a, 1), "large_ms": round(b, 1), "ratio": round(b / a, 2)}
        for name, (a, b) in medians.items()
    }


def memory_through_an_upload(server: Server, megabytes: int) -> dict[str, Any]:
    def body() -> Iterator[bytes]:
        yield b'--b\r\nContent-Disposition: form-data; name="file"; filename="big.npz"\r\n\r\n'
        yield from [bytes(range(256)) * 4096] * megabytes
        yield b"\r\n--b--\r\n"

    def watch() -> None:
        while not done.wait(0.01):
            seen.append(process.memory_info().rss)

    process, done = psutil.Process(server.process.pid), threading.Event()
    seen = [process.memory_info().rss]
    threading.Thread(target=watch, daemon=True).start()
    kind = {"Content-Type": "multipart/form-data; boundary=b"}
    upload = server.http.post("/v1/datasets", content=body(), headers=kind).json()
    done.set()
    assert upload["bytes"] == megabytes * 2**20
    return {"upload_mib": megabytes, "before_mb": seen[0] // 10**6, "peak_mb": max(seen) // 10**6}


def database_of(server: Server, url: str | None) -> Database:
    return Database(ServiceSettings(data_dir=server.data_dir, database_url=url))


def measure(urls: list[str | None], options: argparse.Namespace) -> dict[str, Any]:
    url, requests = urls[0], options.requests
    with TemporaryDirectory() as folder, Server(folder, trainer="real", database_url=url) as server:
        finished = server.wait(server.submit())["id"]
        return {
            "reads": reads_while_training(server, finished, requests),
            "lists": lists_at_two_sizes(
                database_of(server, url), urls[1:], options.jobs, requests // 10
            ),
            "upload": memory_through_an_upload(server, options.upload_mib),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=10_000, help="each with 100 epoch rows")
    parser.add_argument("--requests", type=int, default=1000, help="of each kind")
    parser.add_argument("--upload-mib", type=int, default=2048)
    parser.add_argument("--out", type=Path, default=Path("benchmark-runs"))
    options = parser.parse_args()
    results = {"sqlite": measure([None] * 3, options)}
    with Postgres() as postgres:
        results["postgresql"] = measure([postgres.new_database() for _ in range(3)], options)
    options.out.mkdir(parents=True, exist_ok=True)
    (options.out / "service.json").write_text(json.dumps(results, indent=2))
    print(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
