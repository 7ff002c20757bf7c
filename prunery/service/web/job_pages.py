"""One job: live while it runs, then its result and the results of its exports."""

from typing import Annotated, Any

from fastapi import APIRouter, Path, Query, Request, Response

from prunery.reporting.chart_data import ChartData, Scale, round_points
from prunery.service.backend import Backend
from prunery.service.web.rendering import PageRoute, render
from prunery.spec.api import FrontierExport, JobDetail
from prunery.spec.delivered import PREPROCESSING
from prunery.spec.preprocessing import Preprocessing
from prunery.spec.report import Report

LOG_LINES = 300

router = APIRouter(route_class=PageRoute)
RowsSeen = Annotated[int, Query(ge=0, lt=2**31)]


@router.get("/jobs/{job_id}")
def show_job(request: Request, job_id: str, epochs: RowsSeen = 0, rounds: RowsSeen = 0) -> Response:
    """A page that is refreshing itself says how many rows it has, and gets only the later ones."""
    backend: Backend = request.app.state.backend
    job = backend.jobs.get(job_id)
    if job.report is not None:
        return _result(request, job, job.report)
    progress = job.progress
    scale = Scale.of(
        progress.metric or job.job["budget"]["metric"],
        baseline=progress.baseline,
        threshold=progress.threshold,
        search_threshold=progress.search_threshold,
    )
    chart_data = ChartData(
        scale=scale,
        steps=list(backend.rows.every(job_id, "steps")),
        epochs=backend.rows.page(job_id, "epochs", epochs, progress.epochs or 1).items,
        rounds=round_points(
            backend.rows.page(job_id, "rounds", rounds, progress.rounds or 1).items
        ),
    )
    kept = backend.results.artifacts(job_id)
    return render(request, "job.html", chart_data=chart_data, kept=kept, **_about(backend, job))


@router.get("/jobs/{job_id}/exports/{step}")
def show_export(
    request: Request, job_id: str, step: Annotated[int, Path(ge=0, lt=2**31)]
) -> Response:
    backend: Backend = request.app.state.backend
    job, export = backend.jobs.get(job_id), backend.results.export(job_id, step)
    if export.report is None:
        return render(request, "export.html", job=job, export=export)
    # An export is made from the last checkpoint, and the job may have gone on from there.
    history = ("steps", "epochs", "seconds", "stop_reason")
    told = {key: getattr(job.report, key) for key in history} if job.report else {}
    return _result(request, job, export.report.model_copy(update=told), export)


def _result(
    request: Request, job: JobDetail, report: Report, export: FrontierExport | None = None
) -> Response:
    backend: Backend = request.app.state.backend
    artifacts = export.artifacts if export else backend.results.artifacts(job.id)
    preprocessing = None
    if not job.files_expired and any(file.name == PREPROCESSING for file in artifacts):
        stored = backend.results.read(job.id, PREPROCESSING, export.step if export else None)
        preprocessing = Preprocessing.model_validate_json(stored)
    rows = {
        "history": list(backend.rows.every(job.id, "epochs")),
        "rounds": list(backend.rows.every(job.id, "rounds")),
    }
    return render(
        request,
        "job_result.html",
        report=report,
        export=export,
        artifacts=[] if job.files_expired else artifacts,
        preprocessing=preprocessing,
        chart_data=ChartData.of(report.model_copy(update=rows)),
        **_about(backend, job),
    )


def _about(backend: Backend, job: JobDetail) -> dict[str, Any]:
    """The templates' variables that a job has in every state."""
    return {
        "job": job,
        "log": backend.logs.tail(job.id, LOG_LINES),
        "frontier": backend.results.frontier(job.id),
        "csv_links": {
            rows: f"/v1/jobs/{job.id}/{rows}.csv" for rows in ("steps", "epochs", "rounds")
        },
    }
