"""The bodies of the HTTP API, shared by the service and the client. Enumerations may grow."""

from datetime import datetime
from typing import Any, Generic, Literal, TypeVar

from pydantic import Field

from prunery.spec.base import Record
from prunery.spec.progress import FrontierPoint, Phase
from prunery.spec.report import Outcome, Report

DEFAULT_PORT = 8000

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
LIVE: tuple[Status, ...] = ("queued", "running")
UploadKind = Literal["model", "dataset"]
Device = Literal["cpu", "cuda"]

Item = TypeVar("Item")


class Page(Record, Generic[Item]):
    """A part of a list."""

    items: list[Item]
    """The items of this part."""
    next: str | None
    """Pass this as `cursor` for the following part. Null when nothing follows yet."""


class FieldError(Record):
    """One fault in a request."""

    field: str
    """The dotted key at fault, such as `budget.metric`. Empty for the whole body."""
    message: str
    """The cause and the remedy."""


class Problem(Record):
    """An error, as in RFC 9457."""

    type: str = "about:blank"
    """Always `about:blank`: `code` tells the kinds apart."""
    title: str
    """The phrase of the HTTP status."""
    status: int
    """The HTTP status. In a job's `error`, 422 is a fault in its inputs and 500 any other."""
    code: str
    """A stable name for the kind of error."""
    detail: str
    """The cause and the remedy."""
    errors: list[FieldError] = Field(default_factory=list)
    """Each key at fault, when the error has any."""


class Upload(Record):
    """An uploaded model or dataset."""

    id: str
    """What a job gives as a source's `id`."""
    kind: UploadKind
    """Whether it is a model or a dataset."""
    name: str
    """The file's name. Its ending tells the format."""
    bytes: int
    """The file's size in bytes."""
    sha256: str
    """The file's SHA-256, in hexadecimal."""
    created_at: datetime
    """When it was uploaded."""


class Progress(Record):
    """How far a job has come."""

    phase: Phase | None = None
    """What it is doing, or did last. Null before it starts."""
    steps: int = 0
    """The number of rows in its list of steps."""
    epochs: int = 0
    """The number of rows in its list of epochs."""
    rounds: int = 0
    """The number of rows in its list of federated rounds."""
    metric: str | None = None
    """The main budget's metric. Null until the baseline is scored."""
    higher_is_better: bool | None = None
    """The metric's direction."""
    baseline: float | None = None
    """The baseline's validation score, in the metric's units."""
    threshold: float | None = None
    """The worst validation score that passes, in the metric's units. Null with no budget."""
    search_threshold: float | None = None
    """The threshold for the steps, in the metric's units."""
    best_rate: float | None = None
    """The highest rate that has passed so far, as a fraction."""


class JobSummary(Record):
    """A job, as lists and events show it."""

    id: str
    """The job's id."""
    name: str | None
    """Its name for people."""
    status: Status
    """Where it is. `succeeded` means that it finished: `outcome` says how."""
    waiting_for: str | None = None
    """Why a live job stands still: no worker has its device, or its own worker has died."""
    stop_requested: bool = False
    """Whether it was asked to finish now with the best model so far."""
    progress: Progress
    """How far it has come."""
    outcome: Outcome | None = None
    """How it ended. Null unless it succeeded."""
    compression_rate: float | None = None
    """The delivered model's rate, as a fraction. Null when there is no model."""
    error: Problem | None = None
    """Why it failed. Null unless it did."""
    attempts: int = 0
    """How many times a worker has started it."""
    worker: str | None = None
    """The id of the worker that runs it, or ran it last."""
    files_expired: bool = False
    """Whether the server's retention period has removed its files."""
    created_at: datetime
    """When it was submitted."""
    started_at: datetime | None = None
    """When a worker first started it."""
    finished_at: datetime | None = None
    """When it ended. Null while it is queued or running."""
    worked_seconds: float | None = None
    """How long workers have run it, without the waits between. Null before it starts."""

    @property
    def rate_to_show(self) -> float | None:
        """The delivered model's, or the best so far. None for a job that only trained."""
        if self.outcome is None:
            return self.progress.best_rate
        return None if self.outcome == "trained" else self.compression_rate


class JobDetail(JobSummary):
    """A job with its settings and its report."""

    job: dict[str, Any]
    """The job as submitted, with its defaults, and its open choices once they are made."""
    submitted: dict[str, Any]
    """Only the keys that were submitted: the place to start from for a changed copy."""
    report: Report | None = None
    """The result, without `history` and `rounds`. Null unless it succeeded."""

    @property
    def is_unfinished(self) -> bool:
        """Whether it has ended with work left, which resuming would do."""
        was_stopped = self.report is not None and self.report.stop_reason == "stopped"
        return was_stopped or self.status in ("failed", "cancelled")


class Artifact(Record):
    """A delivered file."""

    name: str
    """The file's name."""
    bytes: int
    """Its size in bytes."""
    sha256: str
    """Its SHA-256, in hexadecimal."""
    url: str
    """The path on this server from which to download it."""


class FrontierExport(Record):
    """The export of one passing model, made on request."""

    step: int
    """The index of the step that made the model."""
    status: Status
    """Where the export is."""
    error: Problem | None = None
    """Why it failed. Null unless it did."""
    report: Report | None = None
    """This model's own report, marked as picked with hindsight. Null until it succeeded."""
    artifacts: list[Artifact] = Field(default_factory=list)
    """Its files, once it succeeded."""


class FrontierEntry(FrontierPoint):
    """A model that passed, and whether it has been exported on request."""

    export: Status | None = None
    """The status of its export. Null when none was asked for."""


class LogLine(Record):
    """One entry of a job's own log."""

    index: int
    """Its position. The same number, as `cursor`, gives this entry and the later ones."""
    time: datetime
    """When it was written."""
    level: str
    """`info`, `warning` or `error`."""
    message: str
    """The text."""


class Worker(Record):
    """A process that runs jobs."""

    id: str
    """The worker's id."""
    host: str
    """Its machine's name."""
    pid: int
    """Its process id on that machine."""
    device: Device
    """What it trains on. A `cuda` worker also runs CPU jobs."""
    threads: int
    """The cores that it gives a job: its share of the machine's."""
    alive: bool
    """Whether its heartbeat is recent. Other workers take over the job of one that is not alive."""
    job: str | None
    """The id of the job that it is running."""
    started_at: datetime
    """When it started."""
    heartbeat_at: datetime
    """When it was last heard from, by the database's clock."""


class Health(Record):
    """The server is up, and its database answers."""

    status: Literal["ok"] = "ok"
    """Always `ok`: a server that cannot work answers 503."""
    version: str
    """Prunery's version."""


def upload_path(kind: UploadKind) -> str:
    return f"/v1/{kind}s"
