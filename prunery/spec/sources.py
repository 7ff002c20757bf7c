"""Where a model, its weights or a dataset come from."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import Field, model_validator

from prunery.spec.base import Section

LOCATED = ("id", "path", "job")


class Source(Section):
    """An upload or a file."""

    ORIGINS: ClassVar[tuple[str, ...]] = ("id", "path")

    id: str | None = Field(default=None, min_length=1, max_length=64)
    """The id of an upload."""
    path: str | None = Field(default=None, min_length=1, max_length=4096)
    """A file or folder, relative to the job file. A server takes one only below its path root."""

    @property
    def origins(self) -> list[str]:
        return [key for key in self.ORIGINS if getattr(self, key) is not None]

    @property
    def is_located(self) -> bool:
        """Whether a `Locate` finds it."""
        return not set(LOCATED).isdisjoint(self.origins)

    @model_validator(mode="before")
    @classmethod
    def _is_not_a_bare_name(cls, given: Any) -> Any:
        if isinstance(given, str):
            origins = ", ".join(cls.ORIGINS)
            raise ValueError(f"Say which of {origins} this is, as in {{path: {given}}}.")
        return given

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if len(self.origins) != 1:
            raise ValueError(f"Give exactly one of: {', '.join(self.ORIGINS)}.")
        return self


Locate = Callable[[Source], Path]
"""Finds the local file or folder behind a source's `id`, `path` or `job`.

An upload keeps its original file name. An earlier job is the folder of its artifacts.
"""
