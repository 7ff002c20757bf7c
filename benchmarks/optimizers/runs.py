"""One optimizer on one problem, and the search for a rival's best rate."""

import math
import time
from collections.abc import Callable
from copy import deepcopy
from functools import partial

import torch
from pydantic import BaseModel, ConfigDict
from torch import Tensor, nn

from benchmarks.optimizers.problems import Problem
from prunery.core.accelerator import Accelerator
from prunery.optimizers.stepper import Stepper
from prunery.spec.optimizers import OPTIONS_BY_NAME, OptimizerOptions, parse_optimizer

OURS = "adaptive_sgd"
# With no weight decay, AdamW is Adam.
NAMES = [name for name in OPTIONS_BY_NAME if name != "adamw"]
BATCH_SIZE = 128
MOVING_SAMPLES = 1280
GRID_RATIO = 3.0
FURTHEST_RUNG = 6


class Figures(BaseModel):
    """A run that diverges leaves figures that are not finite."""

    model_config = ConfigDict(ser_json_inf_nan="strings")


class Moment(Figures):
    """Training's own view of itself, as moving averages over the last ten batches or so."""

    epoch: float
    cpu_seconds: float
    loss: float
    accuracy: float


class EpochEnd(Figures):
    cpu_seconds: float
    validation: float
    test: float


class Run(Figures):
    optimizer: str
    rung: int
    """The rate is the default times GRID_RATIO to this power."""
    moments: list[Moment]
    epochs: list[EpochEnd]

    @property
    def validation(self) -> float:
        last = self.epochs[-1].validation
        return last if math.isfinite(last) else -math.inf


def options_at(name: str, rung: int) -> OptimizerOptions:
    """A2Grad's rate is the inverse of its two constants."""
    defaults, factor = parse_optimizer({"name": name}).model_dump(), GRID_RATIO**rung
    if "lr" in defaults:
        return parse_optimizer(defaults | {"lr": defaults["lr"] * factor})
    if "beta" in defaults:
        defaults |= {key: defaults[key] / factor for key in ("beta", "lipschitz")}
    return parse_optimizer(defaults)


def has_rate(name: str) -> bool:
    return options_at(name, 0) != options_at(name, 1)


def tuned(run_at: Callable[[int], Run]) -> Run:
    """Walks the grid from the default rate for as long as validation improves."""
    best = run_at(0)
    for direction in (1, -1):
        for rung in range(direction, direction * (FURTHEST_RUNG + 1), direction):
            run = run_at(rung)
            # Two rates that both diverge say nothing, except that a lower one is needed.
            lost = direction < 0 and best.validation == -math.inf
            if run.validation <= best.validation and not lost:
                break
            best = run
        if best.rung:
            break
    return best


def train(problem: Problem, name: str, rung: int, *, scored: bool = True) -> Run:
    """Every optimizer starts from the same weights and sees the samples in the same order."""
    layout = Accelerator(torch.device("cpu"), True, bf16=False, scoring_batch_size=BATCH_SIZE)
    network = layout.place(deepcopy(problem.network))  # type: ignore[arg-type]
    stepper = Stepper(
        network,
        options_at(name, rung),
        weight_decay=0.0,
        lr_scale=1.0,
        batch_size=BATCH_SIZE,
        samples=problem.samples,
    )
    shuffler = torch.Generator().manual_seed(0)
    run = Run(optimizer=name, rung=rung, moments=[], epochs=[])
    seconds = loss = accuracy = 0.0
    for epoch in range(problem.epochs):
        order, seen = torch.randperm(problem.samples, generator=shuffler), 0
        network.train()
        while seen < problem.samples:
            started = time.process_time()
            rows, hits = order[seen : seen + stepper.batch_size()], list[Tensor | None]()
            progress = (epoch + seen / problem.samples) / problem.epochs
            batch_loss = stepper.step(partial(_loss, problem, network, rows, hits), progress)
            seconds += time.process_time() - started
            seen += len(rows)
            done = epoch * problem.samples + seen
            share = 1.0 if hits[0] is None else len(rows) / min(done, MOVING_SAMPLES)
            loss = (1 - share) * loss + share * batch_loss
            if hits[0] is not None:
                accuracy += share * (hits[0].float().mean().item() - accuracy)
            at = done / problem.samples
            run.moments.append(Moment(epoch=at, cpu_seconds=seconds, loss=loss, accuracy=accuracy))
        with stepper.evaluated():
            validation, test = problem.scores(network) if scored else (math.nan, math.nan)
        run.epochs.append(EpochEnd(cpu_seconds=seconds, validation=validation, test=test))
    return run


def _loss(problem: Problem, network: nn.Module, rows: Tensor, hits: list[Tensor | None]) -> Tensor:
    loss, right = problem.loss(network, rows)
    hits.append(right)
    return loss
