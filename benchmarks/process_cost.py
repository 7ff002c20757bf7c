"""What a command costs. The caller must stay small, so it should not import torch.

Linux counts the parent's memory at the start of a child into that child's peak.
"""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

PRUNERY = (sys.executable, "-m", "prunery")
BUSY_CORES = 0.2
"""The machine counts as busy when other processes use this many cores, on average."""


@dataclass(frozen=True)
class ProcessCost:
    cpu_seconds: float
    peak_memory_mb: float
    busy: bool
    """Whether other processes were using the CPU, which inflates `cpu_seconds`."""


def run_measured(
    command: Sequence[str | Path], threads: int, log: Path, also_fine: int = 0
) -> ProcessCost:
    """Run `command` from the repository's root, with its output in `log`.

    Exits if the command's exit code is neither 0 nor `also_fine`.
    """
    pools = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
    environment = os.environ | dict.fromkeys(pools, str(threads))
    started, machine_before = time.monotonic(), _machine_cpu_seconds()
    with (
        log.open("wb") as output,
        subprocess.Popen(
            command, stdout=output, stderr=output, env=environment, cwd=Path(__file__).parents[1]
        ) as process,
    ):
        _, status, usage = os.wait4(process.pid, 0)
    if (code := os.waitstatus_to_exitcode(status)) not in (0, also_fine):
        sys.exit(f"{' '.join(map(str, command))} exited with {code}. Its output is in {log}.")
    cpu_seconds = usage.ru_utime + usage.ru_stime
    others = _machine_cpu_seconds() - machine_before - cpu_seconds
    busy = others > BUSY_CORES * (time.monotonic() - started)
    return ProcessCost(cpu_seconds, usage.ru_maxrss / 1024, busy)


def _machine_cpu_seconds() -> float:
    times = psutil.cpu_times()
    return times.user + times.nice + times.system
