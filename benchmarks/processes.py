"""An epoch of `resnet8` in one process and in several: on CPUs with one thread each, or on GPUs."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from prunery.cli.run_folder import LocalHost
from prunery.jobs.running import run_job
from prunery.spec.job import parse_job


def epoch_seconds(data: Path, device: str, processes: int, batch_size: int) -> float:
    """The second epoch's, with its scoring. The first also starts the other processes."""
    training = {"epochs": 2, "threads": 1, "batch_size": batch_size, "device": device}
    job = {
        "model": {"builtin": "resnet8"},
        "dataset": {"path": "fashion.npz"},
        "compression": {"algorithm": "none", "precision": "f32"},
        "training": training | {"processes": processes},
    }
    with TemporaryDirectory() as state, TemporaryDirectory() as out:
        host = LocalHost(Path(state), lambda at: data / str(at.path), lambda _: None, lambda: False)
        return run_job(parse_job(job), host, Path(out)).history[-1].seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds fashion.npz")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--processes", type=int, default=2)
    parser.add_argument("--batch-size", type=int, default=512)
    given = parser.parse_args()
    one, several = (
        epoch_seconds(given.data.resolve(), given.device, count, given.batch_size)
        for count in (1, given.processes)
    )
    print(f"{one:.1f} s alone, {several:.1f} s together: {one / several:.2f} times as fast.")


if __name__ == "__main__":
    main()
