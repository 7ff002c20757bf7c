"""What the shell is told."""

from enum import IntEnum
from http import HTTPStatus

from prunery.spec.api import JobDetail
from prunery.spec.report import Report


class ExitCode(IntEnum):
    DONE = 0
    FAILED = 1
    BAD_INPUT = 2
    BUDGET_NOT_MET = 3
    REQUIREMENT_NOT_MET = 4

    @classmethod
    def of(cls, report: Report) -> "ExitCode":
        if report.outcome == "budget_not_met":
            return cls.BUDGET_NOT_MET
        return cls.REQUIREMENT_NOT_MET if report.unmet_requirements else cls.DONE

    @classmethod
    def of_job(cls, job: JobDetail) -> "ExitCode":
        """What `prunery run` would have given for a job that has ended."""
        if job.report is not None:
            return cls.of(job.report)
        if job.error is not None and job.error.status == HTTPStatus.UNPROCESSABLE_ENTITY:
            return cls.BAD_INPUT
        return cls.FAILED
