"""A job's progress: a line for each step, and on a terminal a live line below them."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from prunery.cli.terminal import messages, tell, visible
from prunery.reporting import units
from prunery.spec import api
from prunery.spec.events import BaselineScored, PhaseStarted, Started
from prunery.spec.progress import Epoch, Round, Step

BYTES_PER_LOG_LINE = 50_000_000


class JobProgress:
    """Shows a local job's events, or a server's."""

    def __init__(self, live: Progress) -> None:
        self._live = live
        self._line = live.add_task("")
        self._status = ""
        self._phases: set[str] = set()
        self._metric = ""
        self._rows = 0
        self._job: api.JobSummary | None = None

    def status(self, text: str) -> None:
        """Something that is soon out of date: the live line shows it, and a log keeps it."""
        self._live.update(self._line, description=visible(text))
        if not messages.is_interactive and text != self._status:
            tell(f"  {text}")
        self._status = text

    def phase(self, phase: str) -> None:
        if phase not in self._phases:
            self._phases.add(phase)
            title = units.PHASES.get(phase, phase)
            tell(title, "bold")
            self._live.update(self._line, description=visible(title))

    def transfer(self, name: str, done: int, total: int) -> None:
        if not messages.is_interactive and done < total:
            done -= done % max(total // 10, BYTES_PER_LOG_LINE)
        if done:
            self.status(f"{name}  {units.size(done)} of {units.size(total)}")

    def show(self, event: object) -> None:
        match event:
            case Started() if event.steps or event.epochs:
                tell(f"Resuming after {event.steps} steps and {event.epochs} epochs")
            case PhaseStarted():
                self.phase(event.phase)
            case BaselineScored():
                self._baseline(event)
            case Epoch():
                self.phase(event.phase)
                self.status(
                    f"epoch {event.index:<3} rate {event.rate:.3f}  "
                    f"validation {self._score(event.metric)}  loss {units.number(event.loss)}"
                )
            case Round() if messages.is_interactive:
                self.status(f"round {event.index}  validation {self._score(event.metric)}")
            case Step():
                self.phase(event.phase)
                tell(self._step_line(event), "green" if event.passed else "red")
            case api.JobSummary():
                self._job = event
                if event.status == "queued":
                    self.status(f"Queued. {event.waiting_for or ''}".strip())
                elif event.waiting_for:
                    self.status(event.waiting_for)
                self._baseline(event.progress)
        self._rows += isinstance(event, Epoch | Step)
        self._catch_up()

    def _catch_up(self) -> None:
        """A server tells its phase at once, but the heading belongs after the earlier rows."""
        progress = self._job.progress if self._job else None
        if progress and progress.phase and self._rows >= progress.steps + progress.epochs:
            self.phase(progress.phase)

    def _baseline(self, scored: BaselineScored | api.Progress) -> None:
        if scored.metric and not self._metric:
            self._metric = scored.metric
            line = f"  Baseline {units.metric_name(scored.metric)} {self._score(scored.baseline)}"
            if (mark := scored.search_threshold) is not None:
                way = "more" if scored.higher_is_better else "less"
                line += f"; a step is sure to pass at {self._score(mark)} or {way}"
            tell(line)

    def _score(self, value: float | None) -> str:
        return units.score(value, self._metric)

    def _step_line(self, step: Step) -> str:
        effort = "as before" if step.repeated else f"epochs {round(step.epochs, 2):g}"
        return (
            f"  step {step.index:<4} rate {step.rate:.3f}  validation {self._score(step.metric)}  "
            f"{step.verdict}  MACs {units.count(step.macs)}  {effort}"
        )


@contextmanager
def job_progress() -> Iterator[JobProgress]:
    with Progress(
        SpinnerColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.description}", markup=False),
        console=messages,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,  # A forked child must not wait for the display's lock.
        refresh_per_second=4,
        disable=not messages.is_interactive,
    ) as live:
        yield JobProgress(live)
