"""A job together with the folder that its paths start from."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from prunery.spec.errors import InputError
from prunery.spec.job import Job, parse_job, read_job


@dataclass(frozen=True)
class LocalJob:
    job: Job
    folder: Path

    @classmethod
    def read(cls, job_file: Path) -> Self:
        return cls.of(read_job(job_file), job_file.absolute().parent)

    @classmethod
    def of(cls, job: Job, folder: Path) -> Self:
        """A `hub` that names a folder becomes a `path`, so what is left is a name on the hub."""
        local = cls(job, folder)
        if job.model.hub is None or not local.is_folder(job.model.hub):
            return local
        document = job.model_dump(exclude_unset=True)
        document["model"]["path"] = document["model"].pop("hub")
        return cls(parse_job(document), folder)

    def is_folder(self, path: str) -> bool:
        return os.path.isdir(self._place(path))  # noqa: PTH112

    def find(self, path: str, key: str) -> Path:
        """The file or folder that the job's dotted `key` names."""
        found = self._place(path)
        # Unlike Path's, these tests are false for a name that is too long or not allowed.
        if not os.path.exists(found):  # noqa: PTH110
            raise InputError(
                f"{key}: Cannot find {found}. A path starts from the job file's folder.",
                code="missing_file",
                field=key,
            )
        return found

    def files(self) -> dict[str, Path]:
        """Every `path` in the job, by its source's dotted key."""
        return {
            key: self.find(source.path, f"{key}.path")
            for key, source in self.job.sources()
            if source.path is not None
        }

    def _place(self, path: str) -> Path:
        return self.folder / (Path(path).expanduser() if path.startswith("~/") else path)
