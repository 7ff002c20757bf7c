"""The pages' routes and their static files."""

import json
from typing import Annotated, Any, Literal, get_args

from fastapi import APIRouter, FastAPI, Query, Request, Response
from fastapi.responses import RedirectResponse
from fastapi.staticfiles import StaticFiles

from prunery.service.backend import Backend
from prunery.service.examples import DIGITS_JOB
from prunery.service.store.sources import continuable
from prunery.service.web import comparison, job_pages, sign_in
from prunery.service.web.columns import column_names
from prunery.service.web.job_form import JobForm
from prunery.service.web.rendering import PageRoute, render
from prunery.spec.api import Status
from prunery.spec.budget import DEFAULT_RELATIVE_BUDGET
from prunery.spec.preflight import Preflight
from prunery.spec.seams import AIMED_SEARCH, METRICS_OF_A_CLASS

OFFERED = 200
"""How many of the newest uploads and results the form offers."""

router = APIRouter(route_class=PageRoute)


class RevalidatedFiles(StaticFiles):
    """Browsers ask before reusing these, so an upgrade never mixes old scripts with new pages."""

    def file_response(self, *args: Any, **kwargs: Any) -> Response:
        response = super().file_response(*args, **kwargs)
        response.headers["Cache-Control"] = "no-cache"
        return response


def install(app: FastAPI) -> None:
    """Add the pages to an app whose state has a `backend` and a `guard`."""
    for pages in (router, job_pages.router, comparison.router, sign_in.router):
        app.include_router(pages, include_in_schema=False)
    folders = [("prunery.service.web", "static"), ("prunery.reporting", "static")]
    app.mount("/static", RevalidatedFiles(packages=[*folders]))


@router.get("/")
def list_jobs(
    request: Request,
    status: Status | Literal[""] = "",
    search: str = "",
    cursor: Annotated[int | None, Query(ge=0, lt=2**31)] = None,
) -> Response:
    backend: Backend = request.app.state.backend
    jobs = backend.jobs.page(
        status or None, search.strip(), None if cursor is None else str(cursor)
    )
    return render(
        request,
        "jobs.html",
        jobs=jobs,
        status=status,
        statuses=get_args(Status),
        search=search,
        cursor=cursor,
        example=DIGITS_JOB,
    )


@router.get("/jobs")
def go_to_jobs() -> Response:
    return RedirectResponse("/")


@router.get("/jobs/new")
def new_job(request: Request, copy: str | None = None) -> Response:
    backend: Backend = request.app.state.backend
    given = backend.jobs.get(copy).submitted if copy else {}
    with backend.database.read() as connection:
        names = continuable(connection, OFFERED)
    earlier = {job_id: f"{name or 'Job'} ({job_id[:8]})" for job_id, name in names.items()}
    if continued := given.get("model", {}).get("job"):
        earlier.setdefault(continued, continued)
    has_class = "class" in given.get("budget", {})  # The task's own metric may take one.
    return render(
        request,
        "new_job.html",
        form=JobForm(given, takes_paths=backend.settings.path_root is not None),
        uploads={
            "model": backend.uploads.page("model", limit=OFFERED).items,
            "dataset": backend.uploads.page("dataset", limit=OFFERED).items,
        },
        earlier=earlier,
        usual_budget=f"{DEFAULT_RELATIVE_BUDGET:g}",
        aimed_search=json.dumps(AIMED_SEARCH),
        class_metrics=list(map(json.dumps, [*METRICS_OF_A_CLASS, *[None] * has_class])),
        settings=backend.settings,
        example=DIGITS_JOB,
    )


@router.get("/jobs/new/columns")
def suggest_columns(request: Request, dataset: str) -> list[str]:
    return column_names(request.app.state.backend, dataset)


@router.post("/jobs/new/preflight")
def show_preflight(request: Request, preflight: Preflight) -> Response:
    """The API's answer to a check, as a part of the form's page."""
    return render(request, "preflight.html", preflight=preflight)
