"""What each idea adds to one cut of a published model, beside Torch-Pruning.

Every row keeps about the same MACs, and trains for the same time. Scores are on validation.
"""

import argparse
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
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
INNER_LAYERS = (".conv1", ".lin1")
RATES = {"resnet56": 0.24, "distilbert": 0.35}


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
        if isinstance(layer, nn.Conv2d | nn.Linear | nn.Embedding)
        and not name.endswith(INNER_LAYERS)
    ]
    example = example_batch(work.calibration, candidate.preprocessing, 2)
    importance = tp.importance.GroupMagnitudeImportance(p=2)
    tp.pruner.BasePruner(
        candidate.network, example, importance, pruning_ratio=share, ignored_layers=whole
    ).step()
    work.accelerator.place(candidate.network)
    return candidate


def peers_step(work: Workload, candidate: Candidate) -> Step:
    """Momentum SGD on the labels of shifted and mirrored images, or AdamW on those of texts."""
    weights, is_text = candidate.network.parameters(), work.preprocessing.text is not None
    optimizer = (
        torch.optim.AdamW(weights, 2e-5, fused=True)
        if is_text
        else torch.optim.SGD(weights, 0.01, momentum=0.9, weight_decay=5e-4)
    )
    objective, vary = objective_for(work), variation_for(work.preprocessing)
    assert objective is not None and vary is not None

    def step(batch: Batch, progress: float) -> None:
        optimizer.param_groups[0]["lr"] = optimizer.defaults["lr"] * annealed(progress)
        optimizer.zero_grad()
        with work.accelerator.mixed_precision():
            inputs = batch.inputs if is_text else vary(batch.inputs)
            loss = objective(candidate.network, replace(batch, inputs=inputs))
        loss.backward()
        optimizer.step()

    return step


def rows(
    work: Workload, export: Exporter, rate: float, seconds: float, each_idea: bool
) -> Iterator[str]:
    baseline, scorers = work.original, scorers_for(work)
    plain = export(baseline, "int8")
    context = CostContext(
        export.runtime, "int8", work.choices.threads, lambda: export.latencies([plain], 1)[0], {}
    )
    by_time, by_macs = (compressor_for(work, baseline, at) for at in (Latency(context), Macs()))
    quick = by_time.cut(baseline, rate)
    kept = work.macs(quick) / work.macs(baseline)
    # Its share is of the inner widths, which hold only some of the MACs.
    reach = 1 - work.macs(peers_cut(work, 0.5)) / work.macs(baseline)
    peer = peers_cut(work, 0.5 * (1 - kept) / reach)
    ways: dict[str, tuple[Candidate, Callable[[Candidate], Step]]] = {
        "Torch-Pruning": (peer, lambda cut: peers_step(work, cut))
    }
    if each_idea:
        narrow = by_macs.cut(baseline, 1 - math.sqrt(kept))
        plainly = partial(distilling, work, feature=None)
        ways["Widths, refitted, and the teacher's outputs"] = narrow, plainly
        ways["Cut by time, with blocks"] = quick.copy(), plainly
    ways["With the teacher's features"] = (
        quick,
        lambda cut: distilling(work, cut, by_time.feature(cut)),
    )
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
    parser.add_argument("data", type=Path, help="as for benchmarks.published")
    parser.add_argument("job", choices=RATES)
    parser.add_argument("--each-idea", action="store_true", help="and not only all together")
    parser.add_argument("--seconds", type=float, default=90)
    arguments = parser.parse_args()
    job = parse_job(JOBS[arguments.job] | {"training": {"threads": 1}})
    print(
        "| | Times fewer MACs | Speed over plain INT8 | Untrained | Trained |\n"
        + "| --- " * 5
        + "|"
    )
    with TemporaryDirectory() as scratch, limited_to(1):
        work = load_workload(
            job, lambda at: arguments.data / str(at.path), Path(scratch), "cpu", {}
        )
        export, rate = Exporter(work, Path(scratch)), RATES[arguments.job]
        for row in rows(work, export, rate, arguments.seconds, arguments.each_idea):
            print(row, flush=True)


if __name__ == "__main__":
    main()
