"""Trains the baseline of a model that arrives without trained weights."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn
from torch.utils import _pytree as pytree

from prunery.core.candidate import Candidate
from prunery.core.feed import Batch
from prunery.core.workload import Workload
from prunery.models.network import Network
from prunery.spec.report import Notice
from prunery.spec.seams import READERS
from prunery.tasks.objective import objective_for
from prunery.trainer.checkpoint.journal import Journal
from prunery.trainer.constants import (
    BASELINE_SHARE,
    DELIVERY_SHARE,
    MOST_HEAD_SAMPLES,
    SHORTEST_COOLING,
)
from prunery.trainer.fine_tuning import FineTuning, Plan
from prunery.trainer.goals import BestScore
from prunery.tuning.base import Window

CUT_SHORT = Notice(
    code="baseline_cut_short",
    message="The baseline had used its share of search.time_limit_seconds before its training was "
    "over. With more time, both it and the delivered model may score higher.",
)


@dataclass(frozen=True)
class Baseline:
    candidate: Candidate
    is_trained: bool
    """False if the job was stopped too soon: a budget means nothing against half a baseline."""
    warnings: Sequence[Notice] = ()


def trained_baseline(
    work: Workload, higher_is_better: bool, fine_tune: FineTuning, journal: Journal
) -> Baseline:
    def train(candidate: Candidate, epochs: int | None) -> Candidate:
        goal = BestScore(higher_is_better, until_level=epochs is None)
        plan = Plan(
            goal, Window(objective_for(work), epochs, has_teacher=False), epochs or math.inf
        )
        return fine_tune(candidate, plan).candidate

    def cool_down(candidate: Candidate) -> Candidate:
        """Trials anneal their step. A baseline that never had would make pruning look free."""
        levelled_after = len(journal.rows.epochs) - int(
            state.tuning.trend.epochs if state.tuning else 0
        )
        return train(candidate, max(SHORTEST_COOLING, levelled_after // 3))

    state, model, epochs = journal.state, work.model, work.settings.training.epochs
    stages: list[Callable[[Candidate], Candidate]] = []
    if model.new_head is not None:
        stages.append(partial(_fit_new_head, work))
    if work.trains_baseline:
        stages.append(partial(train, epochs=epochs))
    # A body that arrived trained has been annealed already.
    if not model.trained and epochs is None and model.new_head is None:
        stages.append(cool_down)

    journal.reserve(
        DELIVERY_SHARE / 4 if work.settings.compression.only_trains else 1 - BASELINE_SHARE
    )
    baseline, was_stopped = stored_baseline(work, journal), False
    for stage in stages[state.baseline_stages :]:
        journal.enter("baseline")
        baseline = stage(journal.in_training(work) or baseline.copy())
        ended = journal.interruption()
        was_stopped = ended == "stopped" and journal.is_closed
        state.baseline_ran_out_of_time |= ended == "time_limit"
        state.baseline = journal.keep(baseline)
        state.baseline_stages += 1
        journal.checkpoint()
    return judged(baseline, work, journal, was_stopped)


def judged(
    baseline: Candidate, work: Workload, journal: Journal, was_stopped: bool = False
) -> Baseline:
    has_an_epoch = any(epoch.fraction == 1 for epoch in journal.rows.epochs)
    if was_stopped:
        return Baseline(baseline, work.settings.compression.only_trains and has_an_epoch)
    if not journal.state.baseline_ran_out_of_time:
        return Baseline(baseline, True)
    is_usable = has_an_epoch or work.model.new_head is not None
    return Baseline(baseline, is_usable, [CUT_SHORT] * is_usable)


def stored_baseline(work: Workload, journal: Journal) -> Candidate:
    stored = journal.state.baseline
    return work.original if stored is None else journal.restore(stored, work)


def _fit_new_head(work: Workload, candidate: Candidate) -> Candidate:
    """Fit it to the body's stored features, so that its first gradients do not wreck the body."""
    objective = objective_for(work)
    # A head that answers for each token has no row of features for each sample.
    if work.pooled is None or objective is None or work.settings.task_name in READERS:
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
