"""Errors in the form that the API answers with, and that a failed job keeps."""

from collections.abc import Sequence
from http import HTTPStatus

from prunery.spec.api import FieldError, Problem
from prunery.spec.errors import InputError, ProcessDied, is_disk_full, is_out_of_memory


def problem(status: int, code: str, detail: str, errors: Sequence[FieldError] = ()) -> Problem:
    title = HTTPStatus(status).phrase
    return Problem(title=title, status=status, code=code, detail=detail, errors=list(errors))


class Refusal(Exception):
    """Ends a request with a problem."""

    def __init__(self, problem: Problem):
        super().__init__(problem.detail)
        self.problem = problem


def refuse(status: int, code: str, detail: str) -> Refusal:
    return Refusal(problem(status, code, detail))


def explain(error: Exception) -> Problem | None:
    """The problem behind an error that the user or the operator can mend, or None for a bug."""
    if isinstance(error, Refusal):
        return error.problem
    if isinstance(error, ProcessDied):
        return problem(500, "child_died", str(error))
    if isinstance(error, InputError):
        fields = [FieldError(field=error.field, message=str(error))] if error.field else []
        return problem(422, error.code, str(error), fields)
    if is_disk_full(error):
        return problem(
            507,
            "disk_full",
            "The server's disk is full. Free some space, then try again or resume the job.",
        )
    if is_out_of_memory(error):
        return out_of_memory("The job ran out of memory.")
    return None


def out_of_memory(cause: str) -> Problem:
    remedy = "Lower training.batch_size, or give the worker more memory and resume the job."
    return problem(500, "out_of_memory", f"{cause} {remedy}")
