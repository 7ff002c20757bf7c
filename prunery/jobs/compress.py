"""`prunery.compress`: the whole method, on the user's own module."""

import logging
import shutil
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch import Tensor, nn

from prunery.compressors.registry import finished
from prunery.core.candidate import Candidate
from prunery.core.isolation import limited_to
from prunery.core.team import Team
from prunery.core.workload import ConfigureOptimizers, TrainEpoch, Workload
from prunery.jobs.from_module.arguments import Arguments
from prunery.jobs.from_module.fingerprint import call_fingerprint
from prunery.jobs.from_module.in_a_group import run_together, users_team, with_whole_splits
from prunery.jobs.from_module.reading import ModuleReader
from prunery.jobs.from_module.user_scores import ScoreFunction
from prunery.jobs.tracking import require_tracking, run_tracked
from prunery.jobs.unused_keys import is_trained_at_all
from prunery.jobs.workload import device_for, threads_for
from prunery.models.copying import moved
from prunery.models.example_call import require_module
from prunery.models.export_model import labels_in_order, raw_steps
from prunery.models.hub.resizing import with_true_config
from prunery.reporting.result_folder import delivering
from prunery.reporting.shelf import shelve
from prunery.spec.cuts import Cut
from prunery.spec.errors import InputError
from prunery.spec.events import Event, Host
from prunery.spec.preprocessing import OutputKind
from prunery.spec.progress import Step
from prunery.spec.report import Report
from prunery.spec.settings import Settings
from prunery.spec.sources import Source
from prunery.trainer.checkpoint.journal import Journal
from prunery.trainer.method import Method

log = logging.getLogger(__name__)

CHECKPOINT = ".compress-checkpoint"


@dataclass(frozen=True)
class Compressed:
    model: nn.Module | None
    """The user's own class, narrower, in f32 and eval mode. None if nothing met the budget."""
    cuts: list[Cut]
    """What `prunery.load` replays on a fresh copy."""
    report: Report


def compress(
    module: nn.Module,
    example_input: Any,
    *,
    out: str | PathLike[str] | None = None,
    train_loader: Iterable[Any] | None = None,
    loss_fn: Callable[[Any, Any], Tensor] | None = None,
    train_epoch_fn: TrainEpoch | None = None,
    configure_optimizers_fn: ConfigureOptimizers | None = None,
    calibration_loader: Iterable[Any] | None = None,
    validation_loader: Iterable[Any] | None = None,
    test_loader: Iterable[Any] | None = None,
    validate_fn: ScoreFunction | None = None,
    test_fn: ScoreFunction | None = None,
    higher_is_better: bool = True,
    outputs: OutputKind | list[OutputKind] | dict[str, OutputKind] | None = None,
    task: str | None = None,
    preprocessing: Mapping[str, Any] | None = None,
    classes: Iterable[Any] | None = None,
    budget: Mapping[str, Any] | None = None,
    search: Mapping[str, Any] | None = None,
    compression: Mapping[str, Any] | None = None,
    training: Mapping[str, Any] | None = None,
    target: Mapping[str, Any] | None = None,
    tracking: Mapping[str, Any] | None = None,
) -> Compressed:
    """Find the most compressed copy of a trained `module` that stays within the budget.

    `example_input` is one batch: a tensor, a tuple of arguments or a dict of keyword arguments.
    With `out`, the deliverable files are written into that folder, and a call that was killed goes
    on where it was. `module` is left untouched. In a process group every rank makes the same call,
    and gets the same result.

    To train, give `train_loader` and `loss_fn(outputs, targets)`, or your own
    `train_epoch_fn(module, optimizer, epoch)` with `configure_optimizers_fn(module)` and a loader
    to calibrate on. To score, give `validation_loader`, or `validate_fn(module)`, which returns
    the metric or, better, each sample's score. `outputs` is a job's `model.outputs`, `task` and
    the last six arguments are a job's keys, and `preprocessing` and `classes` are as in
    `export_model`.

    Raises `InputError` for a fault in any of them.
    """
    require_module(module)
    given = Arguments(
        train_loader,
        loss_fn,
        train_epoch_fn,
        configure_optimizers_fn,
        calibration_loader,
        validation_loader,
        test_loader,
        validate_fn,
        test_fn,
        higher_is_better,
        outputs,
        *raw_steps(preprocessing),
        None if classes is None else labels_in_order(classes),
    )
    settings = given.settings(
        task=task,
        budget=budget,
        search=search,
        compression=compression,
        training=training,
        target=target,
        tracking=tracking,
    )
    require_tracking(settings)
    if (weights := next(module.parameters(), None)) is None:
        raise InputError("The module has no parameters to compress.", field="module")
    if (device := settings.training.device) == "auto" and given.feeds_the_module:
        # The user's functions put their data where their module is.
        device = "cuda" if weights.is_cuda else "cpu"
    with (
        torch.cuda.device(weights.device) if weights.is_cuda else nullcontext(),
        users_team(given, settings) as team,
        limited_to(threads_for(settings, {})),
    ):
        given = with_whole_splits(given) if team else given
        torch.manual_seed(settings.training.seed)
        reader = ModuleReader(module, example_input, given, settings)
        work = reader.workload(device_for(device, settings, {}))
        idle = given.idle(settings, out is not None, is_trained_at_all(work))
        work = replace(work, warnings=[*work.warnings, *idle])
        folder = None if out is None else Path(out)
        if team is None:
            report, winner = _run(work, given, folder, None)
        else:
            report, winner = run_together(work, team, partial(_run, work, given, folder, team))
    if winner is None:
        return Compressed(None, [], report)
    body = moved(finished(winner).network.body, weights.device).eval()
    was_frozen = not any(tensor.requires_grad for tensor in module.parameters())
    for tensor in (body.requires_grad_(False) if was_frozen else body).parameters():
        tensor.data = tensor.data.clone(memory_format=torch.contiguous_format)
    return Compressed(with_true_config(body), list(winner.cuts), report)


def _run(
    work: Workload, given: Arguments, out: Path | None, team: Team | None
) -> tuple[Report, Candidate | None]:
    with TemporaryDirectory(prefix="prunery-") as scratch:
        with nullcontext() if out is None else delivering(out) as staging:
            host = _Logging(Path(out or scratch, CHECKPOINT))
            journal = _journal(host, work.settings, call_fingerprint(work, given) if out else "")
            if out is None:
                journal.close()
            method = Method(work, journal, Path(scratch), team)
            report, winner = run_tracked(method, staging)
        if out is not None:
            shelve(report, out, method.export_in_f32)
    # The next call's functions or data may differ in ways that no fingerprint sees.
    shutil.rmtree(host.checkpoint_dir, ignore_errors=True)
    return report, winner.candidate if winner else None


def _journal(host: Host, settings: Settings, fingerprint: str) -> Journal:
    try:
        return Journal(host, settings.search.time_limit_seconds, fingerprint)
    except InputError as error:
        log.warning("Starting afresh, as an earlier call's checkpoint does not serve: %s", error)
        shutil.rmtree(host.checkpoint_dir)
        return Journal(host, settings.search.time_limit_seconds, fingerprint)


@dataclass(frozen=True)
class _Logging:
    """A host that sends progress to the `prunery` logger."""

    checkpoint_dir: Path

    def locate(self, source: Source) -> Path:
        raise LookupError("A module has no sources.")

    def emit(self, event: Event) -> None:
        if isinstance(event, Step):
            log.info("Rate %.3g %s after %g epochs", event.rate, event.verdict, event.epochs)

    def stop_requested(self) -> bool:
        return False
