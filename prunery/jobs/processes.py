"""A job's other processes: those that torchrun started, or that `training.processes` asks for.

python -m prunery.jobs.processes    # one of the latter
"""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch import distributed

from prunery.core.isolation import limited_to
from prunery.core.team import Team
from prunery.jobs import torchrun
from prunery.jobs.from_files import load_workload
from prunery.jobs.workload import device_for, threads_for
from prunery.spec.errors import InputError, ProcessDied
from prunery.spec.job import Job, parse_job
from prunery.spec.sources import LOCATED, Locate, Source
from prunery.trainer.sharing import help_to_train

Helper = subprocess.Popen[bytes]
READY = b"ready"
GRACE_SECONDS, NOTICE_SECONDS = 10, 1
MEETING, PATIENCE = timedelta(minutes=5), timedelta(days=30)
"""A process waits through whole cuts and exports. One that dies closes its sockets at once."""


@contextmanager
def leading(job: Job, locate: Locate, scratch: Path, device: str) -> Iterator[Team | None]:
    """For rank 0. If the block fails, the others lose their connection and end."""
    started, asked = torchrun.processes(), job.training.processes
    if started > 1 and asked not in (None, started):
        cause = f"training.processes is {asked}, but torchrun started {started}. Remove it."
        raise InputError(cause, field="training.processes")
    if (size := asked or started) == 1:
        yield None
        return
    local = int(os.environ["LOCAL_WORLD_SIZE"]) if started > 1 else size
    if device == "cuda" and local > torch.cuda.device_count():
        cause = (
            f"{local} processes need a GPU each, and this machine has {torch.cuda.device_count()}."
        )
        raise InputError(
            f"{cause} Use fewer, or set training.device to cpu.", field="training.processes"
        )
    with ExitStack() as stack:
        meeting = None if started > 1 else (scratch / "meeting").as_uri()
        helpers = [_start(stack) for _ in range(1, size) if meeting]
        with _naming_a_death(helpers):
            for rank, helper in enumerate(helpers, 1):
                _instruct(helper, job, locate, meeting, rank)
            team = _joined(meeting, 0, size)
            stack.callback(distributed.destroy_process_group)
            yield team
        # The result is whole, whatever has become of the others.
        with suppress(RuntimeError):
            team.order("done")


@contextmanager
def _naming_a_death(helpers: list[Helper]) -> Iterator[None]:
    """Rank 0 only sees a connection close, which would pass for a bug."""
    try:
        yield
    except (RuntimeError, OSError) as error:
        deadline = time.monotonic() + NOTICE_SECONDS
        for helper in helpers:
            with suppress(subprocess.TimeoutExpired):
                if (code := helper.wait(max(deadline - time.monotonic(), 0))) < 0:
                    cause = f"One of the job's processes died ({signal.strsignal(-code)})."
                    raise ProcessDied(cause) from error
        raise


def help_with(job: Job, locate: Locate, meeting: str | None = None, rank: int = -1) -> None:
    """For every other rank."""
    team = _joined(meeting, rank, job.training.processes or -1)
    (earlier,) = team.order()
    with TemporaryDirectory(prefix="prunery-") as scratch, limited_to(threads_for(job, earlier)):
        device = device_for(job.training.device, job, earlier)
        help_to_train(load_workload(job, locate, Path(scratch), device, earlier), team)
    distributed.destroy_process_group()


def _joined(meeting: str | None, rank: int, size: int) -> Team:
    """With no place of meeting, torchrun's variables say everything."""
    backend = "gloo"
    if torch.cuda.is_available():
        torch.cuda.set_device(
            int(os.environ.get("LOCAL_RANK", max(rank, 0))) % torch.cuda.device_count()
        )
        backend = "cpu:gloo,cuda:nccl"
    if meeting:
        os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
    places: Any = (meeting, MEETING, size, rank) if meeting else (None, MEETING)
    distributed.init_process_group(backend, *places)
    return Team(distributed.new_group(timeout=PATIENCE))


def _start(stack: ExitStack) -> Helper:
    command = [sys.executable, "-P", "-m", __name__]
    helper = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    stack.callback(_end, helper)
    return helper


def _instruct(helper: Helper, job: Job, locate: Locate, meeting: str | None, rank: int) -> None:
    """Returns once it is about to join. At the meeting, nobody would notice that it had died."""
    sources = (source for _, source in job.sources() if source.is_located)
    told = {
        "job": job.model_dump(mode="json", exclude_unset=True),
        "paths": {_key(source): str(locate(source)) for source in sources},
        "place": [meeting, rank],
    }
    assert helper.stdin is not None and helper.stdout is not None
    with helper.stdin as pipe:
        pipe.write(json.dumps(told).encode())
    with helper.stdout as pipe:
        if not pipe.read().endswith(READY):
            raise RuntimeError(f"The process of rank {rank} ended as it started.")


def _end(process: Helper) -> None:
    try:
        process.wait(GRACE_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


def _key(source: Source) -> str:
    return source.model_dump_json(include=set(LOCATED), exclude_none=True)


if __name__ == "__main__":
    # Ctrl-C reaches the whole group, and it is for rank 0 to say what follows.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    given = json.load(sys.stdin)
    os.write(1, READY)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    help_with(parse_job(given["job"]), lambda at: Path(given["paths"][_key(at)]), *given["place"])
