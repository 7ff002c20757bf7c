"""Several jobs side by side."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from prunery.reporting.chart_data import Scale
from prunery.service.backend import Backend
from prunery.service.problems import Refusal
from prunery.service.web.rendering import PageRoute, render
from prunery.spec.api import JobDetail
from prunery.spec.base import Record
from prunery.spec.job import parse_job
from prunery.spec.preprocessing import STATED_STEPS

MOST_JOBS = 6

router = APIRouter(route_class=PageRoute)


class Curve(Record):
    """A job's baseline and passing models, each as a rate and a validation score."""

    name: str
    points: list[tuple[float, float]]


class Curves(Record):
    """What `static/compare.js` draws."""

    scale: Scale
    jobs: list[Curve]


@router.get("/compare")
def compare(request: Request, job: Annotated[list[str], Query(default_factory=list)]) -> Response:
    backend: Backend = request.app.state.backend
    jobs = []
    for job_id in list(dict.fromkeys(job))[: MOST_JOBS + 1]:
        with suppress(Refusal):  # It has been deleted.
            jobs.append(backend.jobs.get(job_id))
    return render(
        request,
        "compare.html",
        jobs=jobs,
        titles={each.id: _title(each, jobs) for each in jobs},
        most=MOST_JOBS,
        curves=_curves(backend, jobs),
        settings=_differing_settings(jobs),
    )


def _title(job: JobDetail, jobs: Sequence[JobDetail]) -> str:
    """A copy has its original's name."""
    is_unique = sum(other.name == job.name for other in jobs) == 1
    return job.name if job.name and is_unique else f"{job.name or 'Job'} {job.id[:8]}"


def _curves(backend: Backend, jobs: Sequence[JobDetail]) -> Curves | None:
    """None unless the jobs share a metric, and so an axis."""
    metrics = [metric for metric in {job.progress.metric for job in jobs} if metric]
    if len(metrics) != 1:
        return None
    curves = []
    for job in jobs:
        if job.progress.baseline is not None:
            passed = [(point.rate, point.validation) for point in backend.results.frontier(job.id)]
            points = [(0.0, job.progress.baseline), *sorted(passed)]
            curves.append(Curve(name=_title(job, jobs), points=points))
    return Curves(scale=Scale.of(metrics[0]), jobs=curves)


def _as_meant(detail: JobDetail) -> dict[str, Any]:
    """With its defaults, but for those that may follow the task or the model."""
    job = parse_job(detail.submitted).with_its_metric
    steps = job.dataset.preprocessing
    unset = {*STATED_STEPS} - (steps.model_fields_set if steps else set())
    left_open: dict[str, Any] = {"dataset": {"preprocessing": unset}}
    left_open |= {} if job.budget.names_metric else {"budget": {"metric"}}
    return job.model_dump(mode="json", exclude=left_open)


def _differing_settings(jobs: Sequence[JobDetail]) -> dict[str, list[str | None]]:
    """Each dotted key that the jobs do not agree on, with every job's value for it."""
    settings = [dict(_flattened("", _as_meant(job))) for job in jobs]
    keys = dict.fromkeys(key for each in settings for key in each if key != "name")
    rows = {key: [each.get(key) for each in settings] for key in keys}
    return {key: values for key, values in rows.items() if len(set(values)) > 1}


def _flattened(prefix: str, section: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for name, value in section.items():
        if isinstance(value, dict):
            yield from _flattened(f"{prefix}{name}.", value)
        elif isinstance(value, str):
            yield prefix + name, value
        elif value is not None:
            yield prefix + name, json.dumps(value, ensure_ascii=False)
