"""Starts real jobs under an earlier commit, kills its server, and finishes them under this code.

Needs the git history, and PostgreSQL's programs.
"""

import argparse
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tests.service.postgres import Postgres
from tests.service.running import Server

SETTINGS = {"compression": {"precision": "f32"}, "training": {"threads": 1}}


def checked_out(commit: str, folder: Path) -> Path:
    repository = Path(__file__).parents[1]
    archive = subprocess.check_output(["git", "archive", commit, "prunery"], cwd=repository)
    subprocess.run(["tar", "x", "-C", folder], input=archive, check=True)
    return folder


def stored(server: Server, job_id: str) -> dict[str, Any]:
    parts = ("steps", "epochs", "artifacts")
    return {part: server.items(f"/v1/jobs/{job_id}/{part}") for part in parts}


def begins_with(rows: list[dict[str, Any]], earlier: list[dict[str, Any]]) -> bool:
    """A later version may give more fields."""
    pairs = zip(rows, earlier, strict=False)
    return len(rows) >= len(earlier) and all(new.items() >= old.items() for new, old in pairs)


def upgrade(earlier_code: Path, database_url: str | None) -> None:
    with TemporaryDirectory() as folder:
        server = Server(folder, trainer="real", database_url=database_url)
        own_code, server.code = server.code, earlier_code
        with server:
            server.wait(done := server.submit("finished", **SETTINGS))
            running, queued = (server.submit(name, **SETTINGS) for name in ("running", "queued"))
            server.wait(running, lambda job: job["progress"]["steps"] >= 2)
            before = {job_id: stored(server, job_id) for job_id in (done, running)}
            server.kill()
            server.code = own_code
            server.start()
            for job_id in (done, running, queued):
                job = server.wait(job_id)
                assert job["status"] == "succeeded", job["error"]
                assert job["report"]["outcome"] == "compressed"
            assert server.job(running)["attempts"] == 2
            for job_id, parts in before.items():
                for part, rows in stored(server, job_id).items():
                    # The last row may be newer than the checkpoint, and is then written again.
                    kept = parts[part] if job_id == done else parts[part][:-1]
                    assert begins_with(rows, kept), (part, rows, kept)
            for artifact in before[done]["artifacts"]:
                assert len(server.http.get(artifact["url"]).content) == artifact["bytes"]
            versions = [server.job(at)["report"]["versions"]["prunery"] for at in (done, running)]
    print(f"Finished, running and queued jobs all ended whole, from {' to '.join(versions)}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit", help="of the release to upgrade from")
    commit = parser.parse_args().commit
    with TemporaryDirectory() as folder, Postgres() as postgres:
        earlier_code = checked_out(commit, Path(folder))
        for database_url in (None, postgres.new_database()):
            upgrade(earlier_code, database_url)


if __name__ == "__main__":
    main()
