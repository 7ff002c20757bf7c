"""Trains the baseline of a model that arrives without trained weights."""

import math
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.utils import _pytree as pytree

from prunery.models.network import Network
from prunery.trainer.candidate import Candidate
from prunery.trainer.feed import Batch
from prunery.trainer.fine_tuning import Plan, fine_tune
from prunery.trainer.goals import BestScore
from prunery.trainer.run import Run
from prunery.trainer.tuners.base import Window

MOST_HEAD_SAMPLES = 20_000
SHORTEST_COOLING = 3


def trained_baseline(run: Run) -> Candidate:
    state = run.state
    baseline = run.work.original if state.baseline is None else run.restore(state.baseline)
    for stage in _stages(run)[state.baseline_stages :]:
        run.enter("baseline")
        baseline = stage(run, run.in_training() or baseline.copy())
        run.baseline_was_stopped = run.journal.is_closed and run.interruption() is not None
        state.baseline = run.journal.keep(baseline)
        state.baseline_stages += 1
        run.journal.checkpoint()
    return baseline


def _stages(run: Run) -> list[Callable[[Run, Candidate], Candidate]]:
    model, epochs = run.work.model, run.settings.training.epochs
    head = [_fit_new_head] if model.new_head is not None else []
    if epochs is not None:
        return [*head, partial(_train, epochs=epochs)]
    levelling = partial(_train, epochs=None)
    # A body that arrived trained has been annealed already.
    return [] if model.trained else [*head, levelling] if head else [levelling, _cool_down]


def _train(run: Run, candidate: Candidate, epochs: int | None) -> Candidate:
    task = run.work.task
    goal = BestScore(task.higher_is_better[0], until_level=epochs is None)
    plan = Plan(goal, Window(task.objective(None), epochs), epochs or math.inf)
    return fine_tune(run, candidate, plan).candidate


def _cool_down(run: Run, candidate: Candidate) -> Candidate:
    """Trials anneal their step. A baseline that never had would make pruning look free."""
    trend = run.state.tuning.trend if run.state.tuning else None
    levelled_after = len(run.journal.rows.epochs) - (int(trend.epochs) if trend else 0)
    return _train(run, candidate, max(SHORTEST_COOLING, levelled_after // 3))


def _fit_new_head(run: Run, candidate: Candidate) -> Candidate:
    """Fit it to the body's stored features, so that its first gradients do not wreck the body."""
    work, objective = run.work, run.work.task.objective(None)
    if work.pooled is None or objective is None:
        return candidate
    head = candidate.network.body.get_submodule(str(work.model.new_head))
    features: list[Tensor] = []
    targets = []
    size, device = work.accelerator.scoring_batch_size, work.accelerator.device
    hook = head.register_forward_pre_hook(lambda _, inputs: features.append(inputs[0].clone()))
    with hook, torch.no_grad():
        for batch in work.pooled.sample(candidate.preprocessing, MOST_HEAD_SAMPLES, size):
            batch = batch.to(device)
            candidate.network(*batch.inputs)
            targets.append(batch.targets)
    stored = Batch((torch.cat(features),), pytree.tree_map(lambda *y: torch.cat(y), *targets))
    _fit_ridge(head, lambda: objective(Network(head), stored), len(stored))
    return candidate


def _fit_ridge(head: nn.Module, loss: Callable[[], Tensor], samples: int) -> None:
    optimizer = torch.optim.LBFGS(head.parameters(), max_iter=100, line_search_fn="strong_wolfe")

    def closure() -> Tensor:
        optimizer.zero_grad()
        total = loss() + head.get_parameter("weight").square().sum() / (2 * samples)
        total.backward()
        return total

    optimizer.step(closure)
    optimizer.zero_grad()
