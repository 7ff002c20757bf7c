"""The default job beside a plain one, on a table and on colour images.

The plain job has the same search and optimizer, but cuts evenly by magnitude with no refit, scores
once an epoch, never gives a trial up, and trains in f32 in torch's default layout. Both start from
one stored baseline. DATA holds letter/ and cifar10-subset/, as for the examples.
"""

import argparse
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np

from prunery.cli.run_folder import LocalHost
from prunery.compressors.channels.calls import named_tensors
from prunery.compressors.channels.surgery import operate, plan_surgery
from prunery.compressors.filter_pruning import FilterPruning
from prunery.core.accelerator import ON_THE_CPU, Accelerator
from prunery.core.batch_norm import reestimate_batch_norms
from prunery.core.candidate import Candidate
from prunery.jobs.running import run_job
from prunery.reporting.result_folder import delivering
from prunery.spec.job import parse_job
from prunery.spec.report import Report

JOBS: dict[str, tuple[str, str, dict[str, Any]]] = {
    "Letter": ("mlp", "letter/letter-recognition.data", {"label": 0}),
    "CIFAR-10": ("resnet8", "cifar10-subset/cifar10.npz", {}),
}


def cut_evenly(
    self: FilterPruning, child: Candidate, rate: float
) -> tuple[Candidate, dict[str, Any]]:
    channels = self._channels.narrowed(self._survivors(child))
    body, magnitudes = child.network.body, np.zeros(channels.count)
    tensors = named_tensors(body)
    for slot, units in channels.slots.items():
        if (weights := tensors[slot.tensor]).ndim > 1:
            squares = weights.movedim(slot.dim, 0).flatten(1).square().sum(1)
            np.add.at(magnitudes, units, squares.numpy(force=True))
    widths = np.maximum(np.round(self._cost.full * (1 - rate)), 1).astype(int)
    ranked = (group.units[np.argsort(-magnitudes[group.units])] for group in channels.groups)
    keep = channels.without(units[width:] for units, width in zip(ranked, widths, strict=True))
    operate(body, surgery := plan_surgery(body, channels, keep))
    batches = self.context.calibration.sample(child.preprocessing, 1024, 128)
    reestimate_batch_norms(child.network, (batch.inputs for batch in batches))
    return child, surgery.model_dump(mode="json")


@contextmanager
def plain() -> Iterator[None]:
    with (
        patch.object(FilterPruning, "_narrow", cut_evenly),
        patch.object(Accelerator, "for_model", return_value=ON_THE_CPU),
        patch("prunery.tuning.central.CentralSession._pauses", lambda _: []),
        patch("prunery.trainer.goals.forecast_margin", return_value=np.inf),
    ):
        yield


def run(job: dict[str, Any], out: Path) -> Report:
    with TemporaryDirectory() as state, delivering(out) as staging:
        host = LocalHost(Path(state), lambda s: Path(str(s.path)), lambda _: None, lambda: False)
        return run_job(parse_job(job), host, staging)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.ablation", description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--out", type=Path, default=Path("benchmark-runs/ablation"))
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    arguments = parser.parse_args()
    print("| Data | Seed | Job | CPU s | Epochs | MACs | Validation | Test |")
    print("| --- " * 8 + "|")
    for title, seed in product(arguments.jobs, arguments.seeds):
        builtin, file, options = JOBS[title]
        dataset = {"path": str(arguments.data / file), "unseen": True, **options}
        job: dict[str, Any] = {"model": {"builtin": builtin}, "dataset": dataset}
        job["training"] = {"threads": 1, "seed": seed}
        # The seed draws the splits too, so each has a baseline of its own.
        if not (weights := arguments.out / title / str(seed) / "weights.safetensors").exists():
            run(job | {"compression": {"algorithm": "none"}}, weights.parent)
        job["model"]["weights"] = {"path": str(weights)}
        # The default goes first, so the libraries' first use counts against it.
        for name, way in (("default", nullcontext), ("plain", plain)):
            with TemporaryDirectory() as out, way():
                began = time.process_time()
                report = run(job, Path(out))
            model, seconds = report.compressed or report.baseline, time.process_time() - began
            print(
                f"| {title} | {seed} | {name} | {seconds:.0f} | {report.epochs:.1f} "
                f"| {model.macs:,} | {model.validation:.4f} | {model.test:.4f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
