"""Example jobs through a server of their own, each beside plain INT8.

DATA stands for the examples' `data` folder.
"""

import argparse
import json
from pathlib import Path
from tempfile import TemporaryDirectory

import prunery
from prunery.spec.job import read_job
from prunery.spec.report import Report
from tests.service.running import Server

EXAMPLES = Path(__file__).parents[1] / "examples"


def row(name: str, report: Report) -> str:
    plain, own = report.int8_alone, report.compressed
    if plain is None or own is None:
        return f"| {name} | {report.outcome} |"
    scores = (f"{each.test or each.validation:.3f}" for each in (report.baseline, plain, own))
    return (
        f"| {name} | {report.metric} | {', '.join(scores)} | {plain.macs / own.macs:.1f} "
        f"| {plain.latency_ms / own.latency_ms:.2f} | {own.bytes / plain.bytes:.2f} "
        f"| {report.seconds:.0f} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("jobs", nargs="+", help="such as camvid, for examples/camvid.yaml")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--seconds", type=float, help="in place of each job's time limit")
    parser.add_argument("--out", type=Path, default=Path("benchmark-runs/tasks"))
    arguments = parser.parse_args()
    print("| Job | Metric | Original, INT8, Prunery | Fewer MACs | Speed | Bytes | Seconds |")
    with (
        TemporaryDirectory() as folder,
        Server(folder, trainer="real", threads=arguments.threads) as server,
        prunery.Client(server.url) as client,
    ):
        Path(folder, "data-of-jobs").mkdir()
        Path(folder, "data-of-jobs/data").symlink_to(arguments.data.resolve())
        for name in arguments.jobs:
            job = read_job(EXAMPLES / f"{name}.yaml").model_dump(mode="json", exclude_unset=True)
            if arguments.seconds:
                job["search"] = job.get("search", {}) | {"time_limit_seconds": arguments.seconds}
            (file := Path(folder, "data-of-jobs/job.json")).write_text(json.dumps(job))
            done = client.wait(client.submit(file).id)
            if done.report is None:
                print(
                    f"| {name} | {done.error.detail if done.error else done.status} |", flush=True
                )
                continue
            client.download(done.id, arguments.out / name)
            print(row(name, done.report), flush=True)


if __name__ == "__main__":
    main()
