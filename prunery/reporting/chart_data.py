"""What `static/charts.js` draws."""

from collections.abc import Sequence

from pydantic import Field

from prunery.reporting import units
from prunery.spec.base import Record
from prunery.spec.progress import Epoch, FrontierPoint, Round, Step
from prunery.spec.report import Measurements, Report


class RoundPoint(Record):
    """A federated round without its list of clients, which may be thousands long."""

    index: int
    clients: int
    left_out: int
    bytes_sent: int
    loss: float | None
    metric: float | None


class Scale(Record):
    """The main metric and its reference lines, in the metric's units."""

    name: str
    is_percentage: bool
    baseline: float | None = None
    threshold: float | None = None
    search_threshold: float | None = None

    @classmethod
    def of(cls, metric: str, **lines: float | None) -> "Scale":
        return cls(
            name=units.metric_name(metric), is_percentage=units.is_percentage(metric), **lines
        )


class ChartData(Record):
    """A job's rows, whether it is running or has finished."""

    scale: Scale
    steps: Sequence[Step]
    epochs: Sequence[Epoch]
    rounds: Sequence[RoundPoint]
    frontier: Sequence[FrontierPoint] = Field(default_factory=list)
    baseline: Measurements | None = None
    delivered: Measurements | None = None

    @classmethod
    def of(cls, report: Report) -> "ChartData":
        return cls(
            scale=Scale.of(
                report.metric,
                baseline=report.baseline.validation,
                threshold=report.threshold if report.has_budget else None,
                search_threshold=report.search_threshold if report.has_budget else None,
            ),
            steps=report.steps,
            epochs=report.history,
            rounds=round_points(report.rounds),
            frontier=report.frontier,
            baseline=report.baseline,
            delivered=report.compressed,
        )


def round_points(rounds: Sequence[Round]) -> list[RoundPoint]:
    return [
        RoundPoint(
            index=row.index,
            clients=len(row.clients),
            left_out=len(row.left_out),
            bytes_sent=row.bytes_sent,
            loss=row.loss,
            metric=row.metric,
        )
        for row in rounds
    ]
