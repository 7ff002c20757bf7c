"""A job's other processes: those that torchrun started, or that `training.processes` asks for.

python -m prunery.jobs.processes    # one of the latter
"""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch import distributed

from prunery.core.isolation import limited_to
from prunery.core.team import Team
from prunery.jobs.from_files import load_workload
from prunery.jobs.workload import device_for, threads_for
from prunery.spec.errors import InputError
from prunery.spec.job import Job, parse_job
from prunery.spec.sources import Locate, Source
from prunery.trainer.sharing import help_to_train

GRACE_SECONDS = 10
MEETING, PATIENCE = timedelta(minutes=5), timedelta(days=30)
"""A process waits through whole cuts and exports. One that dies closes its sockets at once."""


@contextmanager
def leading(job: Job, locate: Locate, scratch: Path, device: str) -> Iterator[Team | None]:
    """For rank 0. If the block fails, the others lose their connection and end."""
    started, asked = (
        int(os.environ.get("WORLD_SIZE", 1)) if "TORCHELASTIC_RUN_ID" in os.environ else 1,
        job.training.processes,
    )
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
        for rank in range(1, size) if meeting else ():
            _start(stack, job, locate, meeting, rank)
        team = _joined(meeting, 0, size)
        stack.callback(distributed.destroy_process_group)
        yield team
        team.order("done")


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


def _start(stack: ExitStack, job: Job, locate: Locate, meeting: str | None, rank: int) -> None:
    sources = (source for _, source in job.sources() if {"id", "path", "job"} & set(source.origins))
    told = {
        "job": job.model_dump(mode="json", exclude_unset=True),
        "paths": {_key(source): str(locate(source)) for source in sources},
        "place": [meeting, rank],
    }
    command = [sys.executable, "-P", "-m", __name__]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
    stack.callback(_end, process)
    assert process.stdin is not None
    with process.stdin as pipe:
        pipe.write(json.dumps(told).encode())


def _end(process: subprocess.Popen[bytes]) -> None:
    try:
        process.wait(GRACE_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


def _key(source: Source) -> str:
    return source.model_dump_json(include={"id", "path", "job"}, exclude_none=True)


if __name__ == "__main__":
    # Ctrl-C reaches the whole group, and it is for rank 0 to say what follows.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    given = json.load(sys.stdin)
    help_with(parse_job(given["job"]), lambda at: Path(given["paths"][_key(at)]), *given["place"])
