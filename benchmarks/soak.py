"""Kills children, single ranks, workers and whole servers at random moments, on both databases.

PostgreSQL is also stopped and started again. Every job must end with exactly the rows and the
weights of an unbroken run. Needs PostgreSQL's programs.
"""

import argparse
import json
import random
import time
from collections import Counter
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tests.service.postgres import Postgres
from tests.service.running import Server, eventually

SETTINGS = {"compression": {"precision": "f32"}, "search": {"finishing_epochs": 4}}
DATABASES = ("sqlite", "postgresql")
OUTAGE_SECONDS = 2
KILLS_IN_A_JOBS_TIME = 4


def soak(trainer: str, postgres: Postgres | None, kills: int, seed: int) -> dict[str, Any]:
    """On PostgreSQL, real jobs have two ranks."""
    chance, struck, phases, jobs = random.Random(seed), Counter[str](), Counter[str](), 0
    ranks = 2 if postgres and trainer == "real" else 1
    victims = cycle(["child", "worker", "server", *["rank"] * (ranks - 1)])
    settings = SETTINGS | {"training": {"threads": 1, "processes": ranks}}
    # By default, five kills in a row before any checkpoint would rightly fail a job.
    options = {"database_url": postgres and postgres.new_database(), "max_tries": kills + 1}
    with TemporaryDirectory() as folder, Server(folder, trainer=trainer, **options) as server:
        unbroken = server.outcome(first := server.submit("slow", **settings))
        seconds = server.job(first)["worked_seconds"]
        while struck.total() < kills:
            job_id, jobs = server.submit("slow", **settings), jobs + 1
            while struck.total() < kills and _is_running(server, job_id):
                time.sleep(chance.expovariate(KILLS_IN_A_JOBS_TIME / seconds))
                if postgres and chance.random() < 0.1:
                    postgres.stop()
                    time.sleep(OUTAGE_SECONDS)
                    postgres.start()
                    phases["outages"] += 1
                    eventually(lambda: server.http.get("/healthz").is_success)
                phase = server.job(job_id)["progress"]["phase"]
                if server.strike(victim := next(victims), job_id):
                    struck[victim] += 1
                    phases[phase] += 1
            if server.outcome(job_id) != unbroken:
                raise SystemExit(f"A job differs from the unbroken run: {server.log_of(job_id)}")
            print(f"{struck.total()} kills, {jobs} jobs, all equal to the unbroken run", flush=True)
    return {"kills": dict(struck), "phases": dict(phases), "jobs": jobs}


def _is_running(server: Server, job_id: str) -> bool:
    return server.wait(job_id, lambda job: job["status"] != "queued")["status"] == "running"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100, help="shared among the databases")
    parser.add_argument("--databases", nargs="+", choices=DATABASES, default=DATABASES)
    parser.add_argument("--trainer", choices=["real", "scripted"], default="real")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path("benchmark-runs"))
    options = parser.parse_args()
    kills, results = options.kills // len(options.databases), {"trainer": options.trainer}
    with Postgres() as postgres:
        for seed, name in enumerate(options.databases, options.seed):
            results[name] = soak(
                options.trainer, None if name == "sqlite" else postgres, kills, seed
            )
            print(name, json.dumps(results[name]), flush=True)
    options.out.mkdir(parents=True, exist_ok=True)
    (options.out / f"soak-{options.trainer}.json").write_text(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
