"""`prunery.compress`, called by every rank of a process group that the user started."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from torch import distributed
from torch.utils.data import DataLoader, DistributedSampler

from prunery.core.candidate import Candidate
from prunery.core.team import Team
from prunery.core.workload import Workload
from prunery.jobs.from_module.arguments import Arguments
from prunery.jobs.processes import MEETING, PATIENCE
from prunery.spec.errors import InputError
from prunery.spec.report import Report
from prunery.spec.settings import Settings
from prunery.trainer.checkpoint.journal import rebuilt
from prunery.trainer.sharing import for_sending, help_to_train

ALONE = 'To call it on one rank alone, pass training={"processes": 1}.'


@contextmanager
def users_team(given: Arguments, settings: Settings) -> Iterator[Team | None]:
    """None if this process works alone."""
    size = distributed.get_world_size() if distributed.is_initialized() else 1
    if (asked := settings.training.processes) not in (None, 1, size):
        cause = f"training.processes is {asked}, but compress starts none. Use torchrun."
        raise InputError(cause, field="training.processes")
    if 1 in (size, asked):
        yield None
        return
    if given.configure_optimizers_fn or given.validate_fn:
        # Only rank 0 would call them, and so hang in a collective or see one shard.
        cause = "In a process group, compress trains and scores by itself, from your loaders."
        raise InputError(
            f"{cause} {ALONE}",
            field="validate_fn" if given.validate_fn else "configure_optimizers_fn",
        )
    backend = "cpu:gloo,cuda:nccl" if "nccl" in distributed.get_backend() else "gloo"
    try:
        distributed.destroy_process_group(distributed.new_group(timeout=MEETING, backend="gloo"))
    except distributed.DistError as error:
        cause = "In a process group, every rank must call compress, and some have not."
        raise InputError(f"{cause} {ALONE}", field="training.processes") from error
    team = Team(distributed.new_group(timeout=PATIENCE, backend=backend))
    try:
        yield team
    finally:
        distributed.destroy_process_group(team.group)


def with_whole_splits(given: Arguments) -> Arguments:
    """Rank 0 deals out what is scored, so it must read every sample, and once."""
    names = ("validation_loader", "test_loader", "calibration_loader")
    whole: dict[str, Any] = {name: _whole(getattr(given, name)) for name in names}
    return replace(given, **whole)


def run_together(
    work: Workload, team: Team, lead: Callable[[], tuple[Report, Candidate | None]]
) -> tuple[Report, Candidate | None]:
    """Rank 0 runs the job, and the others help it. All get its result, or its refusal."""
    _require_equal_epochs(work, team)
    if team.rank:
        match help_to_train(work, team):
            case ("refused", message, code, field):
                raise InputError(message, code=code, field=field)
            case ("failed", message):
                raise RuntimeError(f"compress failed on rank 0: {message}")
            case (_, report, stored):
                return report, stored and rebuilt(work, *stored)
    try:
        report, winner = lead()
    except InputError as error:
        if not team.is_in_a_step:
            team.order("refused", str(error), error.code, error.field)
        raise
    except Exception as error:
        if not team.is_in_a_step:
            team.order("failed", repr(error))
        raise
    team.order("done", report, winner and for_sending(winner))
    return report, winner


def _require_equal_epochs(work: Workload, team: Team) -> None:
    assert work.train is not None
    if len(set(sizes := team.gathered((len(work.train), work.choices.batch_size)))) > 1:
        raise InputError(
            "train_loader must have as many samples, in batches of one size, on every rank, as a "
            f"DistributedSampler gives. Here they are: {', '.join(map(str, sizes))}.",
            code="invalid_loader",
            field="train_loader",
        )


def _whole(loader: Iterable[Any] | None) -> Iterable[Any] | None:
    if not (isinstance(loader, DataLoader) and isinstance(loader.sampler, DistributedSampler)):
        return loader
    return DataLoader(
        loader.dataset,
        loader.batch_size,
        num_workers=loader.num_workers,
        collate_fn=loader.collate_fn,
        worker_init_fn=loader.worker_init_fn,
    )
