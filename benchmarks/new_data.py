"""How often the budget holds on the test split, and what the margin costs in compression.

DATA holds letter/ and, for resnet8, what `benchmarks.reference` needs.
"""

import argparse
import statistics
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from prunery.cli.run_folder import LocalHost
from prunery.jobs.running import run_job
from prunery.spec.job import parse_job
from prunery.spec.report import Report

JOBS: dict[str, dict[str, Any]] = {
    "letter": {
        "model": {"builtin": "mlp"},
        "dataset": {"path": "letter/letter-recognition.data", "label": 0},
    },
    "resnet8": {
        "model": {"builtin": "resnet8", "weights": {"path": "fashion_resnet8.safetensors"}},
        "dataset": {"path": "fashion.npz"},
    },
}


def run(data: Path, job: dict[str, Any]) -> Report:
    with TemporaryDirectory() as out, TemporaryDirectory() as checkpoint:
        host = LocalHost(
            Path(checkpoint), lambda at: data / str(at.path), lambda _: None, lambda: False
        )
        return run_job(parse_job(job), host, Path(out))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("job", choices=JOBS)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(100, 116))
    parser.add_argument("--holds-on", choices=("new_data", "validation"), default="new_data")
    arguments = parser.parse_args()
    gains, over = [], 0
    for seed in arguments.seeds:
        settings = {
            "budget": {"holds_on": arguments.holds_on},
            "training": {"seed": seed, "threads": 1},
        }
        report = run(arguments.data, JOBS[arguments.job] | settings)
        before, after = report.baseline, report.compressed or report.baseline
        assert before.test is not None and after.test is not None
        gains.append(before.macs / after.macs)
        over += after.test < 0.99 * before.test
        print(
            f"Seed {seed}: {gains[-1]:.1f} times fewer MACs, validation {before.validation:.4f} to "
            f"{after.validation:.4f}, test {before.test:.4f} to {after.test:.4f}, "
            f"{sum(attempt.vetoed for attempt in report.exports)} vetoed, {report.seconds:.0f} s",
            flush=True,
        )
    print(f"Over on test: {over} of {len(gains)}. Median: {statistics.median(gains):.1f} times.")


if __name__ == "__main__":
    main()
