"""Kills children, workers and whole servers at random moments, on SQLite and on PostgreSQL.

Every job must end with exactly the rows of an unbroken run. Needs PostgreSQL's programs.
"""

import argparse
import json
import random
import time
from collections import Counter
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tests.service.postgres import Postgres
from tests.service.running import Server

VICTIMS = ("child", "worker", "server")
SETTINGS = {"training": {"threads": 1}, "compression": {"precision": "f32"}}


def soak(trainer: str, database_url: str | None, kills: int, seed: int) -> dict[str, Any]:
    chance, struck, jobs = random.Random(seed), Counter[str](), 0
    # By default, five kills in a row before any checkpoint would rightly fail a job.
    options = {"trainer": trainer, "database_url": database_url, "max_tries": kills + 1}
    with TemporaryDirectory() as folder, Server(folder, **options) as server:
        unbroken = server.outcome(first := server.submit("slow", **SETTINGS))
        start, end = (server.job(first)[key] for key in ("started_at", "finished_at"))
        seconds = (datetime.fromisoformat(end) - datetime.fromisoformat(start)).total_seconds()
        while struck.total() < kills:
            job_id, jobs = server.submit("slow", **SETTINGS), jobs + 1
            while struck.total() < kills and _is_running(server, job_id):
                time.sleep(chance.uniform(0, seconds))
                victim = VICTIMS[struck.total() % len(VICTIMS)]
                struck[victim] += server.strike(victim, job_id)
            if server.outcome(job_id) != unbroken:
                raise SystemExit(f"A job differs from the unbroken run: {server.log_of(job_id)}")
            print(f"{struck.total()} kills, {jobs} jobs, all equal to the unbroken run", flush=True)
    return {"kills": dict(struck), "jobs": jobs, "epochs_in_a_job": len(unbroken["epochs"])}


def _is_running(server: Server, job_id: str) -> bool:
    return server.wait(job_id, lambda job: job["status"] != "queued")["status"] == "running"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100, help="half on each database")
    parser.add_argument("--trainer", choices=["real", "scripted"], default="real")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path("benchmark-runs"))
    options = parser.parse_args()
    half = options.kills // 2
    with Postgres() as postgres:
        results = {
            "trainer": options.trainer,
            "sqlite": soak(options.trainer, None, half, options.seed),
            "postgresql": soak(
                options.trainer, postgres.new_database(), options.kills - half, options.seed + 1
            ),
        }
    options.out.mkdir(parents=True, exist_ok=True)
    (options.out / f"soak-{options.trainer}.json").write_text(json.dumps(results, indent=2))
    print(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
