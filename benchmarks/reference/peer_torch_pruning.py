"""Torch-Pruning with a plain fine-tuning loop on one reference job.

Torch-Pruning has no accuracy-aware loop, so this is the one that a careful user would write: cut
by group magnitude, fine-tune until the budget is met, and after a miss try half the step.
"""

from copy import deepcopy

import torch
import torch_pruning as tp
from torch import nn

from benchmarks.reference import fashion

FIRST_RATE = 0.5
STEP = 0.1
MINIMAL_STEP = 0.025
MAXIMAL_RATE = 0.95
PATIENCE_EPOCHS = 3


def cut(parent: nn.Module, fraction: float) -> nn.Module:
    """A copy without that fraction of each group's channels."""
    model = deepcopy(parent).eval()
    *_, classifier = model.children()
    tp.pruner.BasePruner(
        model,
        torch.zeros(1, *fashion.SAMPLE_SHAPE),
        importance=tp.importance.GroupMagnitudeImportance(p=2),
        pruning_ratio=fraction,
        ignored_layers=[classifier],
    ).step()
    return model


def main() -> None:
    arguments = fashion.peer_arguments()
    train, validation = (fashion.Images.read(arguments.data, s) for s in ("train", "val"))
    best, best_rate = fashion.trained_model(arguments.data, arguments.model), 0.0
    threshold = fashion.accuracy(best, validation) * (1 - fashion.BUDGET_PERCENT / 100)
    rate, step, epochs, lowest_miss = FIRST_RATE, STEP, 0, 1.0

    while step >= MINIMAL_STEP and best_rate < rate <= MAXIMAL_RATE:
        model = cut(best, 1 - (1 - rate) / (1 - best_rate))
        score = fashion.accuracy(model, validation)
        for _ in range(PATIENCE_EPOCHS):
            if score >= threshold:
                break
            fashion.train_one_cycle(model, fashion.nesterov(model), train)
            score, epochs = fashion.accuracy(model, validation), epochs + 1
        print(f"rate {rate}: validation {score}", flush=True)
        if score >= threshold:
            best, best_rate = model, rate
        else:
            lowest_miss = rate
        while (rate := round(best_rate + step, 6)) >= min(lowest_miss, MAXIMAL_RATE + 1e-6):
            step /= 2

    fashion.store_result(arguments.out, best.state_dict(), best_rate, epochs)


if __name__ == "__main__":
    main()
