"""A worker's identity, its heartbeat and its share of the machine."""

import itertools
import os
import shutil
import socket
import subprocess
import sys
from datetime import timedelta
from pathlib import Path
from uuid import uuid4

import psutil
import sqlalchemy as sa
from filelock import FileLock, Timeout
from joblib import cpu_count

from prunery.service.settings import ServiceSettings
from prunery.service.store.database import now
from prunery.service.store.tables import workers
from prunery.service.store.workers import is_alive
from prunery.spec.api import Device

_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")


class Presence:
    """One worker process. It holds a numbered folder under the data folder for its lifetime.

    Whoever held that folder before is certainly dead, so its job need not wait for a timeout.
    """

    def __init__(self, settings: ServiceSettings):
        self._settings = settings
        self._host = socket.gethostname()
        self._machine = _BOOT_ID.read_text().strip() if _BOOT_ID.exists() else self._host
        # A container's quota caps its worker. It is the host's cores that workers share.
        quota = cpu_count(only_physical_cores=True)
        self._cores = max(quota, psutil.cpu_count(logical=False) or 0)
        cap = os.environ.get("OMP_NUM_THREADS", "")
        self._most_threads = min(int(cap), quota) if cap.isdigit() else quota
        self.id = f"{self._host}-{uuid4().hex[:8]}"
        self.device: Device = _detect_device() if settings.device == "auto" else settings.device
        self._lock, folder = _take_folder(settings.data_dir / "workers")
        self._id_file = folder / "id"
        self.scratch = folder / "scratch"
        shutil.rmtree(self.scratch, ignore_errors=True)
        self.scratch.mkdir(exist_ok=True)

    def arrive(self, connection: sa.Connection) -> None:
        if self._id_file.exists():
            connection.execute(sa.delete(workers).where(workers.c.id == self._id_file.read_text()))
        self._id_file.write_text(self.id)
        self.beat(connection)

    def beat(self, connection: sa.Connection) -> None:
        time = now(connection)
        alive = {
            "heartbeat_at": time,
            "expires_at": time + timedelta(seconds=self._settings.worker_timeout_seconds),
            "threads": self.threads(connection),
        }
        if connection.execute(sa.update(workers).where(workers.c.id == self.id), alive).rowcount:
            return
        who = {"id": self.id, "host": self._host, "machine": self._machine, "pid": os.getpid()}
        connection.execute(
            sa.insert(workers), who | alive | {"device": self.device, "started_at": time}
        )

    def leave(self, connection: sa.Connection) -> None:
        connection.execute(sa.delete(workers).where(workers.c.id == self.id))

    def threads(self, connection: sa.Connection) -> int:
        """This worker's share of the machine's cores."""
        beside = (workers.c.machine == self._machine, workers.c.id != self.id, is_alive(connection))
        others = connection.execute(sa.select(sa.func.count()).where(*beside)).scalar_one()
        share = min(self._cores // (1 + others), self._most_threads)
        return self._settings.threads or max(1, share)


def _take_folder(parent: Path) -> tuple[FileLock, Path]:
    for number in itertools.count():
        folder = parent / str(number)
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / "lock", blocking=False)
        try:
            lock.acquire()
        except Timeout:
            continue
        return lock, folder
    raise AssertionError("unreachable")


def _detect_device() -> Device:
    """Ask torch in another process, and only on a machine that has NVIDIA's driver."""
    if shutil.which("nvidia-smi") is None:
        return "cpu"
    probe = "import torch; raise SystemExit(not torch.cuda.is_available())"
    return "cpu" if subprocess.run([sys.executable, "-P", "-c", probe]).returncode else "cuda"
