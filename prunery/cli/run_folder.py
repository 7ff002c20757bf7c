"""Hosting a job in this process: its inputs are local files, and its state is below `--out`."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import TypeAdapter, ValidationError

from prunery.client.job_file import LocalJob
from prunery.reporting.result_folder import STAGING, checksums, delivering, make_folder
from prunery.spec.delivered import REPORT
from prunery.spec.errors import InputError
from prunery.spec.events import Event
from prunery.spec.report import Report
from prunery.spec.sources import Source


@dataclass(frozen=True)
class LocalInputs:
    """The file or folder behind each of a job's sources, all found before any work starts."""

    by_key: dict[str, Path]
    job: LocalJob

    @classmethod
    def of(cls, local: LocalJob) -> "LocalInputs":
        for key, source in local.job.sources():
            if source.id is not None:
                raise InputError(
                    f"{key}.id: An id names an upload on a server. "
                    "Give the file's `path` instead, or use `prunery submit`.",
                    code="needs_server",
                    field=f"{key}.id",
                )
        found = local.files()
        if local.job.model.job is not None:
            found["model"] = local.find(local.job.model.job, "model.job")
        return cls(found, local)

    def locate(self, source: Source) -> Path:
        if source.path is None:
            return self.by_key["model"]
        return self.job.find(source.path, "path")


class RunFolder:
    """A run's result, with what is needed to resume it in a hidden folder."""

    def __init__(self, out: Path) -> None:
        self.out = out
        self._state = out / ".prunery"
        self._job = self._state / "job.json"
        self._its_report = self._state / "report.sha256"
        self.checkpoint = self._state / "checkpoint"
        self._set_aside = self._state / "checkpoint-before-restart"

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keep other runs out: two would overwrite each other's checkpoints."""
        make_folder(self.out)
        make_folder(self.checkpoint)
        try:
            lock = FileLock(self._state / "lock").acquire(blocking=False)
        except Timeout:
            raise InputError(
                f"Another prunery command is working in {self.out}. "
                "Wait for it, or choose another folder.",
                code="folder_in_use",
            ) from None
        with lock:
            for abandoned in self._state.glob(f"{STAGING}*"):
                shutil.rmtree(abandoned)
            self._keep_one_checkpoint()
            yield

    def delivering(self) -> AbstractContextManager[Path]:
        return delivering(self.out, self._state)

    @contextmanager
    def afresh(self) -> Iterator[None]:
        """Start with no checkpoint. The old one returns if the new job is refused or never runs."""
        self.checkpoint.rename(self._set_aside)
        self.checkpoint.mkdir()
        try:
            yield
        except InputError:
            shutil.rmtree(self.checkpoint)
            self.checkpoint.mkdir()
            raise
        finally:
            self._keep_one_checkpoint()

    def _keep_one_checkpoint(self) -> None:
        if not self._set_aside.exists():
            return
        if any(self.checkpoint.iterdir()):
            shutil.rmtree(self._set_aside)
        else:
            self.checkpoint.rmdir()
            self._set_aside.rename(self.checkpoint)

    def remember(self, local: LocalJob) -> None:
        self._job.write_bytes(TypeAdapter(LocalJob).dump_json(local, exclude_unset=True))
        self._its_report.write_text(self._report_digest(), encoding="ascii")

    def _report_digest(self) -> str:
        return "".join(checksums(self.out, [REPORT] * (self.out / REPORT).exists()).values())

    def job(self) -> LocalJob:
        # A download may since have put another job's result beside the checkpoint.
        known = self._its_report.read_text(encoding="ascii") if self._its_report.exists() else None
        if not self._job.exists() or known not in (None, self._report_digest()):
            raise InputError(
                f"{self.out} holds no finished `prunery run`. Give the folder that was its --out, "
                "or the id of a job on a server.",
                code="not_a_run",
            )
        return TypeAdapter(LocalJob).validate_json(self._job.read_bytes())

    def report(self) -> Report:
        try:
            return Report.stored((self.out / REPORT).read_bytes())
        except (OSError, ValidationError):
            raise InputError(
                f"{self.out} holds no readable {REPORT}. Give a finished job's folder.",
                code="not_a_run",
            ) from None


@dataclass
class LocalHost:
    checkpoint_dir: Path
    locate: Callable[[Source], Path]
    emit: Callable[[Event], None]
    stop_requested: Callable[[], bool]
