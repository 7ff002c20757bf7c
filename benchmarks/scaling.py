"""Time per epoch and peak memory of one job, on a tenth of Fashion-MNIST and on all of it.

Both jobs fine-tune the same cut of `resnet8` for the same epochs, towards a budget that it cannot
meet. Neither figure should grow by more than the data does.
"""

import argparse
import json
import shutil
from pathlib import Path

import numpy as np

from benchmarks.process_cost import PRUNERY, run_measured
from benchmarks.reference.runs import make_inputs
from prunery.spec.report import Report

RATE = 0.75
BUDGET_NOT_MET = 3


def write_share(data: Path, divisor: int, path: Path) -> int:
    """Writes the start of every split, and returns the number of training samples."""
    with np.load(data / "fashion.npz") as arrays:
        share = {name: array[: len(array) // divisor] for name, array in arrays.items()}
    np.savez(path, allow_pickle=False, **share)
    return len(share["y_train"])


def measure(data: Path, divisor: int, epochs: int, threads: int, out: Path) -> dict[str, float]:
    # A job would resume from an earlier run's checkpoint.
    shutil.rmtree(out, ignore_errors=True)
    out.mkdir(parents=True)
    samples = write_share(data, divisor, out / "data.npz")
    weights = {"path": str(data / "fashion_resnet8.safetensors")}
    job = {
        "model": {"builtin": "resnet8", "weights": weights},
        "dataset": {"path": "data.npz"},
        "budget": {"maximal_absolute_accuracy_degradation": 0},
        "search": {"mode": "early_exit", "maximal_total_epochs": epochs},
        "compression": {"initial_rate": RATE, "target_rate": RATE, "precision": "f32"},
        "training": {"batch_size": 128, "threads": threads, "device": "cpu"},
    }
    (out / "job.json").write_text(json.dumps(job))
    command = [*PRUNERY, "run", str(out / "job.json"), "--out", str(out)]
    cost = run_measured(command, threads, out / "log.txt", also_fine=BUDGET_NOT_MET)
    history = Report.model_validate_json((out / "report.json").read_bytes()).history
    if cost.busy:
        print("Other processes were using the CPU, so the times are not to be trusted.")
    return {
        "Training samples": samples,
        "Seconds per epoch": sum(e.seconds for e in history) / sum(e.fraction for e in history),
        "CPU-seconds of the job": cost.cpu_seconds,
        "Peak memory in MB": cost.peak_memory_mb,
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scaling", description=__doc__)
    parser.add_argument("data", type=Path, help="as for benchmarks.reference")
    parser.add_argument("--out", type=Path, default=Path("benchmark-runs/scaling"))
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()
    data, out = arguments.data.resolve(), arguments.out.resolve()
    make_inputs(data, ["resnet8"])

    small, large = (
        measure(data, divisor, arguments.epochs, arguments.threads, out / name)
        for name, divisor in [("1x", 10), ("10x", 1)]
    )
    lines = ["| | 1x | 10x | Ratio |", "| --- | --- | --- | --- |"]
    lines += [
        f"| {name} | {small[name]:,.5g} | {large[name]:,.5g} | {large[name] / small[name]:.2f} |"
        for name in small
    ]
    (out / "results.md").write_text("\n".join(lines) + "\n")
    print(*lines, sep="\n")


if __name__ == "__main__":
    main()
