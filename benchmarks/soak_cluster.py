"""Three workers on PostgreSQL and S3. Each job must finish once, though one worker is killed,
one is frozen, and the object store is stopped and started again.

Needs PostgreSQL's programs, and SeaweedFS's `weed` on the PATH. All of it runs on loopback.
"""

import argparse
import hashlib
import io
import json
import os
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import s3fs
from sklearn.datasets import load_digits

from tests.service.postgres import Postgres
from tests.service.running import Server, eventually, free_port

KEY, SECRET, BUCKET = "dummy-key", "dummy-secret", "prunery"
OUTAGE_SECONDS = 5


@contextmanager
def seaweed(folder: Path) -> Iterator[tuple[dict[str, str], Callable[[], None]]]:
    """Runs an S3 server with an empty bucket. Gives a client's variables, and an outage."""
    identity = {"name": "test", "credentials": [{"accessKey": KEY, "secretKey": SECRET}]}
    identities = folder / "identities.json"
    identities.write_text(json.dumps({"identities": [identity | {"actions": ["Admin"]}]}))
    parts = ("master", "volume", "filer", "s3")
    ports = {f"{part}.port{kind}": free_port() for part in parts for kind in ("", ".grpc")}
    command = [
        *("weed", "server", "-s3", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3.ip.bind=127.0.0.1"),
        *("-master.telemetry=false", "-master.volumeSizeLimitMB=256", "-volume.max=50"),
        *("-s3.port.iceberg=0", f"-s3.config={identities}", f"-dir={folder}"),
        *(f"-{name}={port}" for name, port in ports.items()),
    ]
    variables = {
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['s3.port']}",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }

    def takes_a_file() -> bool:
        with suppress(Exception):
            files = bucket(variables)
            files.makedirs(BUCKET, exist_ok=True)
            files.pipe(f"{BUCKET}/ready", b"yes")
            return True
        return False

    started: list[subprocess.Popen[bytes]] = []

    def start() -> None:
        with (folder / "weed.log").open("ab") as log:
            started.append(subprocess.Popen(command, stdout=log, stderr=log, cwd=folder))
        eventually(takes_a_file, "SeaweedFS")

    def outage() -> None:
        started[-1].terminate()
        started[-1].wait()
        time.sleep(OUTAGE_SECONDS)
        start()

    try:
        start()
        yield variables, outage
    finally:
        for process in started:
            process.kill()
            process.wait()


def bucket(variables: dict[str, str]) -> s3fs.S3FileSystem:
    os.environ.update(variables)
    endpoint = variables["AWS_ENDPOINT_URL"]
    return s3fs.S3FileSystem(
        key=KEY, secret=SECRET, endpoint_url=endpoint, use_listings_cache=False
    )


def disturb(server: Server, outage: Callable[[], None]) -> None:
    """Kill one worker and freeze another, each in the middle of a job. Wake the second later."""

    def training(skip: str | None = None) -> tuple[str, Any] | None:
        for job in server.items("/v1/jobs", status="running"):
            is_midway = 1 <= job["progress"]["epochs"] <= 6 and job["id"] != skip
            if is_midway and (worker := server.worker_of(job["id"])):
                return job["id"], worker
        return None

    eventually(training, "a job to lose its storage")
    outage()
    orphan, killed = eventually(training, "a job to kill")
    killed.kill()
    stalled, frozen = eventually(lambda: training(orphan), "a job to freeze")
    frozen.suspend()
    # It wakes while its job is running elsewhere, which is when it could do the most harm.
    server.wait(stalled, lambda job: job["attempts"] > 1)
    frozen.resume()


def run(
    server: Server, files: s3fs.S3FileSystem, outage: Callable[[], None], count: int
) -> dict[str, Any]:
    for number in range(3):
        server.add_worker(data_dir=server.folder / f"machine-{number}")
    digits, content = load_digits(), io.BytesIO()
    np.savez(content, x=(digits.data / 16).astype("float32"), y=digits.target)
    dataset = server.upload("dataset", "digits.npz", content.getvalue())["id"]
    job = {"dataset": {"id": dataset}, "training": {"threads": 1}}
    job["compression"] = {"precision": "f32"}
    unbroken = server.outcome(server.submit("slow", **job))

    jobs = [server.submit("slow", **job) for _ in range(count)]
    disturb(server, outage)
    for job_id in jobs:
        assert server.outcome(job_id) == unbroken, server.log_of(job_id)
    for job_id in jobs:
        assert sum(line.startswith("Finished") for line in server.log_of(job_id)) == 1
        for artifact in server.items(f"/v1/jobs/{job_id}/artifacts"):
            downloaded = server.http.get(artifact["url"]).content
            assert hashlib.sha256(downloaded).hexdigest() == artifact["sha256"]
    restarted = sum(server.job(job_id)["attempts"] > 1 for job_id in jobs)
    assert restarted >= 2

    for listed in server.items("/v1/jobs"):
        server.http.delete(f"/v1/jobs/{listed['id']}").raise_for_status()
    server.http.delete(f"/v1/datasets/{dataset}").raise_for_status()
    left = files.find(f"{BUCKET}/service", detail=True).values()
    assert [entry for entry in left if entry["type"] == "file"] == []
    assert SECRET not in server.log_file.read_text()
    return {"jobs_finished_once": len(jobs), "jobs_taken_over": restarted}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=20)
    parser.add_argument("--trainer", choices=["real", "scripted"], default="real")
    parser.add_argument("--out", type=Path, default=Path("benchmark-runs"))
    options = parser.parse_args()
    with (
        TemporaryDirectory() as folder,
        Postgres() as postgres,
        seaweed(Path(folder)) as (variables, outage),
    ):
        server = Server(
            folder,
            trainer=options.trainer,
            workers=0,
            env=variables,
            database_url=postgres.new_database(),
            storage_url=f"s3://{BUCKET}/service",
            worker_timeout_seconds=15,
        )
        with server:
            results = {
                "trainer": options.trainer,
                **run(server, bucket(variables), outage, options.jobs),
            }
    options.out.mkdir(parents=True, exist_ok=True)
    (options.out / f"soak-cluster-{options.trainer}.json").write_text(json.dumps(results, indent=2))
    print(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
