"""The examples in the API's documentation. They are real values of the types that they show."""

from datetime import UTC, datetime
from typing import Any

from fastapi.openapi.models import Example

from prunery import __version__
from prunery.spec import api
from prunery.spec.base import Record
from prunery.spec.comparison import Comparison, Standing
from prunery.spec.job import parse_job
from prunery.spec.preflight import Preflight
from prunery.spec.progress import Epoch, Round, Step
from prunery.spec.report import LayerWidth, SplitInfo, WholeLayer

JOB_ID = "5f0c1e9a7b3d4c62a1e8f4b09d27c6e3"
UPLOAD_ID = "c41d8e07f2a94b5d8c3e6a1f90b7d254"

DIGITS_JOB: dict[str, Any] = {
    "name": "digits",
    "model": {"builtin": "mlp"},
    "dataset": {"builtin": "digits"},
    "budget": {"maximal_relative_accuracy_degradation": 1.0},
}
JOB_EXAMPLES = {
    "digits": Example(
        summary="A built-in model and dataset: it runs as it stands", value=DIGITS_JOB
    )
}


def response_examples() -> list[Record]:
    """One value of each type that a route answers with."""
    time, digest = datetime(2026, 1, 5, 9, 30, tzinfo=UTC), "9f86d081884c7d65" * 4
    progress = api.Progress(
        phase="search",
        steps=4,
        epochs=31,
        metric="accuracy",
        higher_is_better=True,
        baseline=0.98,
        threshold=0.9702,
        search_threshold=0.9702,
        best_rate=0.4,
    )
    summary = api.JobSummary(
        id=JOB_ID,
        name="digits",
        status="running",
        progress=progress,
        attempts=1,
        worker="lab-3e1f09ab",
        created_at=time,
        started_at=time,
    )
    standing = Standing(
        model="linear_svm",
        weighting=None,
        parameters={},
        accuracy=0.96,
        accuracy_error=0.005,
        micro_f1=0.96,
        macro_f1=0.96,
        bytes=2600,
        microseconds=0.4,
    )
    job = parse_job(DIGITS_JOB).model_dump(mode="json")
    return [
        summary,
        api.JobDetail(**dict(summary), job=job, submitted=DIGITS_JOB),
        Step(index=3, phase="search", rate=0.4, step=0.1, epochs=1, metric=0.975, passed=True),
        Epoch(index=30, phase="search", step=3, rate=0.4, loss=0.08, metric=0.975, seconds=0.2),
        Round(index=0, epoch=0, clients=[2, 7], bytes_sent=800_000, loss=0.4, metric=0.91),
        api.LogLine(index=0, time=time, level="info", message="Submitted."),
        api.Upload(
            id=UPLOAD_ID,
            kind="dataset",
            name="wine.csv",
            bytes=84_199,
            sha256=digest,
            created_at=time,
        ),
        api.Artifact(
            name="model.xml",
            bytes=7412,
            sha256=digest,
            url=f"/v1/jobs/{JOB_ID}/artifacts/model.xml",
        ),
        api.FrontierEntry(step=3, rate=0.4, validation=0.975, parameters=15_722, macs=15_540),
        api.FrontierExport(step=3, status="queued"),
        api.Worker(
            id="lab-3e1f09ab",
            host="lab",
            pid=4120,
            device="cpu",
            threads=8,
            alive=True,
            job=JOB_ID,
            started_at=time,
            heartbeat_at=time,
        ),
        api.Health(version=__version__),
        Comparison(folds=5, samples=1437, standings=[standing], warnings=[]),
        Preflight(
            parameters=9610,
            macs=9472,
            needs_baseline_training=True,
            splits={"train": SplitInfo(samples=1437, origin="given")},
            prunable=[LayerWidth(layer="hidden", before=128, after=128)],
            left_whole=[WholeLayer(layer="output", reason="It makes the model's output.")],
            epoch_seconds=0.1,
            budget_is_visible=None,
            warnings=[],
        ),
    ]
