"""Models that others trained, with default settings and a time limit, beside plain INT8.

DATA holds cifar10.npz with resnet56.pt2, sst2/, or what `benchmarks.reference` needs.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from prunery.cli.run_folder import LocalHost
from prunery.jobs.running import run_job
from prunery.reporting.result_folder import delivering
from prunery.spec.events import Event
from prunery.spec.job import parse_job
from prunery.spec.progress import Epoch, Step

JOBS: dict[str, dict[str, Any]] = {
    "resnet56": {
        "model": {"path": "resnet56.pt2"},
        "dataset": {"path": "cifar10.npz"},
        "target": {"batch_size": 64},
    },
    "distilbert": {
        "model": {"hub": "distilbert/distilbert-base-uncased-finetuned-sst-2-english"},
        "dataset": {"path": "sst2", "text": "text", "label": "label"},
    },
    "resnet8-12x": {
        "model": {"builtin": "resnet8", "weights": {"path": "fashion_resnet8.safetensors"}},
        "dataset": {"path": "fashion.npz"},
        "search": {"mode": "reach_target"},
        "target": {"batch_size": 64, "speedup": 12},
    },
}


def show(event: Event) -> None:
    if isinstance(event, Step | Epoch):
        print(event.model_dump_json(exclude_none=True), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("job", choices=JOBS)
    parser.add_argument("--out", type=Path, default=Path("benchmark-runs/published"))
    parser.add_argument("--seconds", type=float, default=1800)
    parser.add_argument("--threads", type=int, default=2)
    arguments = parser.parse_args()

    job = JOBS[arguments.job] | {"training": {"threads": arguments.threads}}
    job["search"] = job.get("search", {}) | {"time_limit_seconds": arguments.seconds}
    with TemporaryDirectory() as state, delivering(arguments.out / arguments.job) as out:
        host = LocalHost(Path(state), lambda at: arguments.data / str(at.path), show, lambda: False)
        report = run_job(parse_job(job), host, out)
    print("| Model | Validation | Test | MACs | Bytes | Milliseconds |\n" + "| --- " * 6 + "|")
    rows = {
        "Baseline": report.baseline,
        "Plain INT8": report.int8_alone,
        "Prunery": report.compressed,
    }
    for name, row in rows.items():
        if row is not None:
            print(
                f"| {name} | {row.validation:.4f} | {row.test:.4f} | {row.macs:,} | {row.bytes:,} "
                f"| {row.latency_ms:.3f} |"
            )
    print(f"{report.seconds:.0f} seconds, {report.epochs:.1f} epochs. {report.time_by_operator}")


if __name__ == "__main__":
    main()
