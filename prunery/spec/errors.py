"""The error for anything that the user can mend."""

import errno
import os
from collections.abc import Iterable
from difflib import get_close_matches

from pydantic import ValidationError


class InputError(ValueError):
    """A fault in a job, model or dataset. The message names the thing, the cause and the remedy.

    `code` is stable, for programs. `field` is the job key at fault, such as `dataset.label`.
    """

    def __init__(self, message: str, *, code: str = "invalid_input", field: str | None = None):
        super().__init__(message)
        self.code = code
        self.field = field

    @classmethod
    def from_validation(cls, error: ValidationError) -> "InputError":
        faults = [fault_at(fault["loc"], fault["msg"]) for fault in error.errors()]
        return cls(fault_lines(faults), code="invalid_job", field=faults[0][0] or None)


def fault_at(place: Iterable[int | str], message: str) -> tuple[str, str]:
    """One of pydantic's faults, as a dotted key and a cause."""
    return ".".join(map(str, place)), message.removeprefix("Value error, ")


def fault_lines(faults: Iterable[tuple[str, str]]) -> str:
    return "\n".join(f"{field}: {cause}" if field else cause for field, cause in faults)


class ProcessDied(RuntimeError):
    """One of a job's several processes was killed. The job can be resumed."""


def suggestion(wrong: str, valid: Iterable[str]) -> str:
    """A sentence that offers the nearest valid name, or lists them when none is near."""
    names = list(valid)
    if nearest := get_close_matches(wrong, names, n=1):
        return f"Did you mean '{nearest[0]}'?"
    return f"Choose from: {', '.join(names[:30])}{', ...' if len(names) > 30 else ''}."


def is_disk_full(error: BaseException | None) -> bool:
    """Native libraries report it as text, in exceptions of their own."""
    signs = (os.strerror(errno.ENOSPC), os.strerror(errno.EDQUOT), "disk is full")
    while error is not None:
        if any(sign in str(error) for sign in signs):
            return True
        error = error.__cause__
    return False


def is_out_of_memory(error: BaseException) -> bool:
    """Torch reports it as text, in a `RuntimeError`."""
    signs = ("allocate memory", "out of memory")
    return isinstance(error, MemoryError) or any(sign in str(error) for sign in signs)
