"""Two plots of the results, with a panel for each job and a point for each run."""

from collections.abc import Callable
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter

from benchmarks.reference.measure import BASELINE, Row

Points = Callable[[Row, Row], list[tuple[float, float]]]


def draw(results: dict[str, dict[str, Row]], folder: Path) -> None:
    def cost(row: Row, baseline: Row) -> list[tuple[float, float]]:
        runs = zip(row.costs, row.models, strict=False)
        return [(cost.cpu_seconds, model.macs) for cost, model in runs if not cost.busy]

    def speed(row: Row, baseline: Row) -> list[tuple[float, float]]:
        return [(baseline.latency_ms(64) / m.latency_ms[64], m.test) for m in row.models]

    _scatter(results, cost, "CPU-seconds", "MACs", "log").savefig(folder / "reference-cost.png")
    faster = "Throughput at batch 64, over the f32 baseline's"
    _scatter(results, speed, faster, "Test accuracy", "linear").savefig(
        folder / "reference-speed.png"
    )


def _scatter(
    results: dict[str, dict[str, Row]], points: Points, x_label: str, y_label: str, y_scale: str
) -> Figure:
    figure = Figure(figsize=(5 * len(results), 4.5), dpi=120, layout="constrained")
    titles = list(dict.fromkeys(title for rows in results.values() for title in rows))
    legend = {}
    panels = figure.subplots(1, len(results), squeeze=False)[0]
    for axes, (model, rows) in zip(panels, results.items(), strict=True):
        for title, row in rows.items():
            if found := points(row, rows[BASELINE]):
                number = titles.index(title)
                style = {"color": f"C{number}", "marker": "o^vsDPX*"[number]}
                legend[title] = axes.scatter(*zip(*found, strict=True), **style)
        axes.set(title=model, xlabel=x_label, ylabel=y_label, xscale="log", yscale=y_scale)
        axes.grid(alpha=0.3)
        for axis in (axes.xaxis, axes.yaxis) if y_scale == "log" else (axes.xaxis,):
            axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            axis.set_major_formatter(EngFormatter())
            axis.set_minor_formatter(NullFormatter())
    figure.legend(legend.values(), legend, loc="outside lower center", ncols=2 * len(results))
    return figure
