"""Logs a job to the operator's MLflow server. A server that is down costs only a warning."""

import logging
import os
import re
import time
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from prunery.spec.errors import InputError
from prunery.spec.report import Notice, Report
from prunery.spec.settings import Settings
from prunery.trainer.checkpoint.journal import Journal
from prunery.trainer.delivery.artifacts import write_reports
from prunery.trainer.delivery.finalists import Finalist
from prunery.trainer.method import Method

log = logging.getLogger(__name__)

QUIET_AFTER_FAILURE_SECONDS = 300
"""Each try at a server that is down costs its timeout."""
UNREACHED = Notice(
    code="tracking_failed",
    message="The MLflow server could not be reached or refused, so its run may be incomplete.",
)


def run_tracked(method: Method, out: Path | None) -> tuple[Report, Finalist | None]:
    """The same as `method.run`."""
    if method.work.settings.tracking.mlflow is None:
        return method.run(out)
    tracker = _Tracker(method.work.settings, method.journal)
    method.journal.on_checkpoint = tracker.catch_up
    try:
        report, winner = method.run(out)
    except Exception:
        tracker.end("FAILED")
        raise
    if not tracker.end("FINISHED", report, out):
        report = report.model_copy(update={"warnings": [*report.warnings, UNREACHED]})
        if out is not None:
            report = write_reports(report, winner.model.preprocessing if winner else None, out)
    return report, winner


def require_tracking(settings: Settings) -> None:
    if settings.tracking.mlflow is None:
        return
    if find_spec("mlflow") is None:
        cause, code = "needs its package: pip install 'prunery[mlflow]'", "missing_dependency"
    elif not os.environ.get("MLFLOW_TRACKING_URI"):
        cause, code = "needs MLFLOW_TRACKING_URI to be set where the job runs", "invalid_setting"
    else:
        return
    raise InputError(f"tracking.mlflow {cause}.", code=code, field="tracking.mlflow")


class _Tracker:
    def __init__(self, settings: Settings, journal: Journal) -> None:
        os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
        os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "1")
        os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "20")
        os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
        import mlflow

        self._mlflow: Any = mlflow
        self._settings, self._journal, self._next_try = settings, journal, 0.0
        self._logged: int | None = None
        self._tried(self._client)  # The first checkpoint then has the run's id.

    def catch_up(self) -> None:
        if self._logged != len(self._journal.rows.steps) and time.monotonic() >= self._next_try:
            self._tried(self._log_steps)

    def end(self, status: str, report: Report | None = None, out: Path | None = None) -> bool:
        def finish() -> None:
            client, run = self._client()
            if report is not None:
                self._log_steps()
                rows = report.model_dump(include={"baseline", "int8_alone", "compressed"})
                numbers = {key: at for key, at in _flat(rows) if isinstance(at, int | float)}
                client.log_batch(run, metrics=self._metrics(numbers, 0))
            if out is not None:
                client.log_artifacts(run, str(out))
            client.set_terminated(run, status)

        return self._tried(finish)

    def _client(self) -> tuple[Any, str]:
        client, state = (
            self._mlflow.MlflowClient(os.environ["MLFLOW_TRACKING_URI"]),
            self._journal.state,
        )
        if state.tracked_run is None:
            name = self._settings.tracking.mlflow
            found = client.get_experiment_by_name(name)
            experiment = found.experiment_id if found else client.create_experiment(name)
            state.tracked_run = client.create_run(
                experiment, run_name=self._settings.name
            ).info.run_id
            keys = _flat(self._settings.model_dump(mode="json", exclude_none=True))
            params = [self._mlflow.entities.Param(key, str(value)[:500]) for key, value in keys]
            client.log_batch(state.tracked_run, params=params)
        return client, state.tracked_run

    def _log_steps(self) -> None:
        client, run = self._client()
        if self._logged is None:
            self._logged = len(client.get_metric_history(run, "rate"))
        for step in self._journal.rows.steps[self._logged :]:
            numbers = step.model_dump(exclude={"index", "step", "phase"}, exclude_none=True)
            client.log_batch(run, metrics=self._metrics(numbers, step.index))
            self._logged += 1

    def _metrics(self, numbers: dict[str, Any], step: int) -> list[Any]:
        now, metric = int(1000 * time.time()), self._mlflow.entities.Metric
        return [metric(key, float(value), now, step) for key, value in numbers.items()]

    def _tried(self, work: Callable[[], object]) -> bool:
        try:
            work()
        except (self._mlflow.MlflowException, OSError) as error:
            # Its message may hold the server's address, with a password.
            log.warning("%s (%s)", UNREACHED.message, type(error).__name__)
            self._logged, self._next_try = None, time.monotonic() + QUIET_AFTER_FAILURE_SECONDS
            return False
        return True


def _flat(document: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in document.items():
        name = prefix + re.sub(r"[^\w-]", "_", key, flags=re.ASCII)
        yield from _flat(value, f"{name}.") if isinstance(value, dict) else [(name, value)]
