"""How a candidate and its objective reach the job's other processes."""

from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

from prunery.core.candidate import Candidate
from prunery.core.heap import reuse_large_blocks
from prunery.core.team import Team
from prunery.core.workload import Workload
from prunery.tasks.features import Feature
from prunery.tasks.objective import DistillingObjective, objective_for
from prunery.tasks.teacher import Teacher
from prunery.trainer.checkpoint.journal import rebuilt
from prunery.tuning.base import Window, no_penalty
from prunery.tuning.registry import tuner_for
from prunery.tuning.shared import follow


@dataclass(frozen=True)
class _Described:
    candidate: tuple[Any, Any]
    baseline: tuple[Any, Any] | None
    """None when there is no teacher."""
    feature: Feature | None
    window: Window
    """Without its objective, which each process builds."""


def help_to_train(work: Workload, team: Team) -> tuple[Any, ...]:
    """Returns rank 0's last words."""
    teachers: list[Teacher] = []
    reuse_large_blocks()

    def rebuild(told: _Described) -> tuple[Candidate, Window]:
        if told.baseline and not teachers:
            teachers.append(Teacher(rebuilt(work, *told.baseline), None, work))
        objective = objective_for(work, teachers[0] if told.baseline else None, told.feature)
        return rebuilt(work, *told.candidate), replace(told.window, objective=objective)

    with closing(tuner := tuner_for(work)):
        return follow(tuner, team, rebuild)


def describe_for_others(candidate: Candidate, window: Window) -> _Described | None:
    if not window.can_be_shared:
        return None
    taught = window.objective if isinstance(window.objective, DistillingObjective) else None
    return _Described(
        for_sending(candidate),
        for_sending(taught.teacher.baseline) if taught else None,
        taught.feature if taught else None,
        replace(window, objective=None, penalty=no_penalty),
    )


def for_sending(candidate: Candidate) -> tuple[Any, Any]:
    return candidate.cuts, {
        name: each.cpu() for name, each in candidate.network.state_dict().items()
    }
