"""A job's memory: it tells the host each row, and takes the checkpoints."""

import logging
import math
import time
from collections.abc import Callable, Iterable
from typing import Any

from pydantic import ValidationError

from prunery.compressors.registry import replay
from prunery.core.candidate import Candidate
from prunery.core.heap import return_free_memory
from prunery.core.workload import Workload
from prunery.spec.cuts import Cut
from prunery.spec.errors import InputError
from prunery.spec.events import Checkpointed, Host, PhaseStarted, Started
from prunery.spec.progress import Epoch, Phase, Round, Step
from prunery.spec.report import StopReason
from prunery.trainer.checkpoint.state import Passed, Rows, State
from prunery.trainer.checkpoint.store import Store
from prunery.trainer.constants import MOST_ROWS_IN_MANIFEST, QUIET_SECONDS

progress_log = logging.getLogger("prunery.progress")


class Journal:
    """Resumes from the host's checkpoint, if it has one."""

    def __init__(
        self,
        host: Host,
        time_limit: float | None,
        fingerprint: str,
        in_0_1: Callable[[], list[str]] = list,
    ) -> None:
        self.host, self.time_limit, self.reserved = host, time_limit, 0.0
        self.phase: Phase = "loading"
        self.store = Store(host.checkpoint_dir)
        self.state = self._read(fingerprint, in_0_1)
        self.rows = Rows()
        sealed = [Rows.model_validate(self.store.get(name)) for name in self.state.sealed_rows]
        for part in (*sealed, self.state.rows):
            self.rows.steps += part.steps
            self.rows.epochs += part.epochs
            self.rows.rounds += part.rounds
        self._began = time.monotonic() - self.state.seconds
        self._last_word = time.monotonic()
        self.is_closed = False
        self.on_checkpoint: Callable[[], None] = lambda: None
        """Called once the rows so far are sure to stand."""
        host.emit(Started(len(self.rows.steps), len(self.rows.epochs), len(self.rows.rounds)))
        for passed in self.state.frontier:
            host.emit(passed.point)

    @property
    def frontier(self) -> list[Passed]:
        return self.state.frontier

    @property
    def seconds(self) -> float:
        """Over every run of this job, less what was lost with a run that died."""
        return time.monotonic() - self._began

    def enter(self, phase: Phase) -> None:
        if phase != self.phase:
            self.phase = phase
            return_free_memory()
            self.host.emit(PhaseStarted(phase))

    def interruption(self) -> StopReason | None:
        """Why training must end now, if it must."""
        if self.host.stop_requested():
            return "stopped"
        return "time_limit" if self.seconds_left <= 0 else None

    @property
    def seconds_left(self) -> float:
        """Until the time limit, less what is `reserved` for the stages that follow."""
        return (self.time_limit or math.inf) - self.reserved - self.seconds

    def reserve(self, share: float, most_seconds: float = math.inf) -> None:
        self.reserved = min(share * (self.time_limit or 0), most_seconds)

    def still_at(self, work: str) -> None:
        """Say so, if nothing has been said for a while."""
        if time.monotonic() - self._last_word > QUIET_SECONDS:
            self._last_word = time.monotonic()
            progress_log.info("%s", work)

    def record(self, row: Step | Epoch | Round) -> None:
        kind = {Step: "steps", Epoch: "epochs", Round: "rounds"}[type(row)]
        for rows in (self.rows, self.state.rows):
            getattr(rows, kind).append(row)
        self.host.emit(row)
        self._last_word = time.monotonic()

    def keep(self, candidate: Candidate) -> str:
        """Store a candidate. It lasts as long as the state names it."""
        cuts = [cut.model_dump(mode="json") for cut in candidate.cuts]
        weights = dict(candidate.network.state_dict(keep_vars=True))
        return self.store.put({"cuts": cuts, "weights": weights})

    def restore(self, name: str, work: Workload) -> Candidate:
        stored = self.store.get(name)
        return rebuilt(work, map(Cut.model_validate, stored["cuts"]), stored["weights"])

    def in_training(self, work: Workload) -> Candidate | None:
        """The candidate whose training the last checkpoint caught between two epochs."""
        return None if self.state.tuning is None else self.restore(self.state.tuning.model, work)

    def checkpoint(self) -> None:
        if self.is_closed:
            self.on_checkpoint()
            return
        state = self.state
        if len(state.rows.steps + state.rows.epochs + state.rows.rounds) > MOST_ROWS_IN_MANIFEST:
            state.sealed_rows.append(self.store.put(state.rows.model_dump(mode="json")))
            state.rows = Rows()
        state.seconds = self.seconds
        self.store.commit(state.model_dump_json())
        files = tuple(self.store.folder / name for name in sorted(state.files))
        self.host.emit(Checkpointed(self.store.manifest, files))
        self.store.drop_all_but(state.files)
        self.on_checkpoint()

    def close(self) -> None:
        """Take no more checkpoints: a resumed job goes on from the last, as if never stopped."""
        self.is_closed, self.state.tuning = True, None

    def _read(self, fingerprint: str, in_0_1: Callable[[], list[str]]) -> State:
        if not self.store.manifest.exists():
            return State(fingerprint=fingerprint)
        try:
            state = State.model_validate_json(self.store.manifest.read_bytes())
        except ValidationError as error:
            raise self.store.damaged(error) from None
        is_of_0_1 = state.choices.get("dataset.screen") is False
        if state.fingerprint != fingerprint and not (is_of_0_1 and state.fingerprint in in_0_1()):
            raise InputError(
                "The checkpoint belongs to another job, or the model or data has changed since. "
                "Start the job afresh, or use another output folder.",
                code="checkpoint_mismatch",
            )
        self.store.require_intact(state.files)
        return state


def rebuilt(work: Workload, cuts: Iterable[Cut], weights: dict[str, Any]) -> Candidate:
    candidate = replay(work.original.copy(), cuts)
    candidate.network.load_state_dict(weights)
    work.accelerator.place(candidate.network).eval()
    return candidate
