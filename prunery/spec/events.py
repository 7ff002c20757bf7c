"""What a running job tells whoever hosts it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from prunery.spec.progress import Epoch, FrontierPoint, Phase, Round, Step
from prunery.spec.sources import Source


@dataclass(frozen=True)
class Started:
    """The first event of each run: how many rows the checkpoint covers, 0 on a fresh start.

    Rows past these counts came from a run that died, and will be emitted again.
    """

    steps: int
    epochs: int
    rounds: int


@dataclass(frozen=True)
class Resolved:
    """The job with its open choices filled in. A resumed run takes them from its checkpoint."""

    job: dict[str, Any]


@dataclass(frozen=True)
class PhaseStarted:
    phase: Phase


@dataclass(frozen=True)
class BaselineScored:
    metric: str
    higher_is_better: bool
    baseline: float
    threshold: float | None
    """None for a job with no budget."""
    search_threshold: float | None


@dataclass(frozen=True)
class Checkpointed:
    """A checkpoint is complete: `manifest` and the `files` that it needs, all in one folder.

    Files are named after their content and never change. To move a checkpoint, copy the files
    that are missing, then the manifest. It covers every row emitted before this event.
    """

    manifest: Path
    files: tuple[Path, ...]


Event = (
    Started
    | Resolved
    | PhaseStarted
    | BaselineScored
    | Epoch
    | Round
    | Step
    | FrontierPoint
    | Checkpointed
)

MANIFEST_NAME = "checkpoint.json"


class Host(Protocol):
    """Whoever runs a job: a worker's child process, `prunery run` or `prunery.compress`."""

    @property
    def checkpoint_dir(self) -> Path:
        """A local folder. The job resumes from the checkpoint in it, if there is one."""

    def locate(self, source: Source) -> Path:
        """The local file or folder behind a source's `id`, `path` or `job`."""

    def emit(self, event: Event) -> None:
        """Take an event. The job waits for this, and an exception here ends it."""

    def stop_requested(self) -> bool:
        """Whether to finish now with the best model so far. Asked often, so keep it cheap."""
