"""What each idea adds to one cut of the published ResNet-56, beside Torch-Pruning.

Every row keeps about the same MACs, and trains for the same time. Scores are on validation.
"""

import argparse
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
import torch_pruning as tp
from torch import nn

from benchmarks.published import JOBS
from prunery.compressors.registry import compressor_for, finished
from prunery.core.candidate import Candidate
from prunery.core.feed import Batch, example_batch
from prunery.core.isolation import limited_to
from prunery.core.workload import Workload
from prunery.costs.base import CostContext
from prunery.costs.latency import Latency
from prunery.costs.macs import Macs
from prunery.jobs.from_files import load_workload
from prunery.optimizers.stepper import Stepper, annealed
from prunery.spec.job import parse_job
from prunery.tasks.features import Feature
from prunery.tasks.objective import objective_for
from prunery.tasks.scoring import scorers_for
from prunery.tasks.teacher import Teacher
from prunery.tasks.variation import variation_for
from prunery.trainer.exporter import Exporter

Step = Callable[[Batch, float], object]
PEER_LEARNING_RATE = 0.01


def train(work: Workload, candidate: Candidate, step: Step, seconds: float) -> None:
    assert work.train is not None
    candidate.network.train()
    began, size = time.monotonic(), work.choices.batch_size
    for seed in range(10**6):
        for batch in work.train.shuffled(candidate.preprocessing, lambda: size, seed):
            if (progress := (time.monotonic() - began) / seconds) >= 1:
                return
            step(batch, progress)


def distilling(work: Workload, candidate: Candidate, feature: Feature | None) -> Step:
    assert work.train is not None
    objective = objective_for(work, Teacher(work.original, None, work), feature)
    assert objective is not None
    sizes = {"batch_size": work.choices.batch_size, "samples": len(work.train)}
    options = work.settings.training.optimizer
    stepper = Stepper(candidate.network, options, weight_decay=0, lr_scale=1, **sizes)

    def loss(batch: Batch) -> torch.Tensor:
        with work.accelerator.mixed_precision():
            return objective(candidate.network, batch)

    return lambda batch, progress: stepper.step(lambda: loss(batch), progress)


def peers_cut(work: Workload, share: float) -> Candidate:
    """Of each block's inner width: it cannot follow shortcuts that pad their channels."""
    candidate = work.original.copy()
    body = candidate.network.body
    whole = [
        layer
        for name, layer in body.named_modules()
        if isinstance(layer, nn.Conv2d | nn.Linear) and not name.endswith(".conv1")
    ]
    (example,) = example_batch(work.calibration, candidate.preprocessing, 2)
    importance = tp.importance.GroupMagnitudeImportance(p=2)
    tp.pruner.BasePruner(
        body, example, importance, pruning_ratio=share, ignored_layers=whole
    ).step()
    work.accelerator.place(candidate.network)
    return candidate


def peers_step(work: Workload, candidate: Candidate) -> Step:
    """Its own recipe for CIFAR: momentum SGD on the labels of shifted and mirrored images."""
    weights = candidate.network.parameters()
    optimizer = torch.optim.SGD(weights, PEER_LEARNING_RATE, momentum=0.9, weight_decay=5e-4)
    objective, vary = objective_for(work), variation_for(work.preprocessing)
    assert objective is not None and vary is not None

    def step(batch: Batch, progress: float) -> None:
        optimizer.param_groups[0]["lr"] = PEER_LEARNING_RATE * annealed(progress)
        optimizer.zero_grad()
        with work.accelerator.mixed_precision():
            loss = objective(candidate.network, replace(batch, inputs=vary(batch.inputs)))
        loss.backward()
        optimizer.step()

    return step


def rows(work: Workload, export: Exporter, rate: float, seconds: float) -> Iterator[str]:
    baseline, scorers = work.original, scorers_for(work)
    plain = export(baseline, "int8")
    context = CostContext(
        export.runtime, "int8", work.choices.threads, lambda: export.latencies([plain], 1)[0], {}
    )
    by_time, by_macs = (compressor_for(work, baseline, at) for at in (Latency(context), Macs()))
    quick = by_time.cut(baseline, rate)
    kept = work.macs(quick) / work.macs(baseline)
    narrow, peer = by_macs.cut(baseline, 1 - math.sqrt(kept)), peers_cut(work, 1 - kept)
    ways: dict[str, tuple[Candidate, Callable[[Candidate], Step]]] = {
        "Torch-Pruning": (peer, lambda cut: peers_step(work, cut)),
        "Widths, refitted, and the teacher's outputs": (
            narrow,
            lambda cut: distilling(work, cut, None),
        ),
        "Cut by time, with blocks": (quick.copy(), lambda cut: distilling(work, cut, None)),
        "With the teacher's features": (
            quick,
            lambda cut: distilling(work, cut, by_time.feature(cut)),
        ),
    }
    yield f"| Original | 1.00 | 1.00 | {scorers.in_training(baseline).values[0]:.4f} | |"
    for name, (cut, step_for) in ways.items():
        before = scorers.in_training(cut).values[0]
        train(work, cut, step_for(cut), seconds)
        after = scorers.in_training(cut).values[0]
        slow, fast = export.latencies([plain, export(finished(cut), "int8")], 2)
        fewer = work.macs(baseline) / work.macs(cut)
        yield f"| {name} | {fewer:.2f} | {slow / fast:.2f} | {before:.4f} | {after:.4f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds cifar10.npz and resnet56.pt2")
    parser.add_argument("--rate", type=float, default=0.24)
    parser.add_argument("--seconds", type=float, default=90)
    arguments = parser.parse_args()
    job = parse_job(JOBS["resnet56"] | {"training": {"threads": 1}})
    print(
        "| | Times fewer MACs | Speed over plain INT8 | Untrained | Trained |\n"
        + "| --- " * 5
        + "|"
    )
    with TemporaryDirectory() as scratch, limited_to(1):
        work = load_workload(
            job, lambda at: arguments.data / str(at.path), Path(scratch), "cpu", {}
        )
        for row in rows(work, Exporter(work, Path(scratch)), arguments.rate, arguments.seconds):
            print(row, flush=True)


if __name__ == "__main__":
    main()
