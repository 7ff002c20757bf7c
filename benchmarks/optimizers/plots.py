"""The comparison's figures. Each rival is drawn at its best rate."""

from pathlib import Path

from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks.optimizers.runs import NAMES, OURS, Run

COLOURS = dict(zip(NAMES, ["black", *colormaps["tab10"](range(10))], strict=True))


def plot_learning(task: str, runs: list[Run], path: Path) -> None:
    """Moving loss, running accuracy and test accuracy, against epochs and against CPU time."""
    figure = Figure(figsize=(13, 7), layout="constrained")
    by_epoch, by_time = figure.subplots(2, 3, sharey="col")
    for run in runs:
        epochs = ([m.epoch for m in run.moments], list(range(1, len(run.epochs) + 1)))
        seconds = ([m.cpu_seconds for m in run.moments], [e.cpu_seconds for e in run.epochs])
        for row, (during, ends) in ((by_epoch, epochs), (by_time, seconds)):
            _draw(row[0], run, during, [moment.loss for moment in run.moments])
            _draw(row[1], run, during, [moment.accuracy for moment in run.moments])
            _draw(row[2], run, ends, [end.test for end in run.epochs], marker="o")
    for row, across in ((by_epoch, "Epochs"), (by_time, "CPU seconds")):
        for axes, up in zip(row, ("Moving loss", "Running accuracy", "Test accuracy"), strict=True):
            axes.set(xlabel=across, ylabel=up)
    by_epoch[0].set_yscale("log")
    last = [run.moments[-1].accuracy for run in runs]
    by_epoch[1].set_ylim(bottom=max(0, min(last) - 0.05), top=min(1, max(last) + 0.03))
    figure.suptitle(task)
    _save(figure, by_epoch[0], path)


def plot_functions(runs: dict[str, list[Run]], path: Path) -> None:
    figure = Figure(figsize=(13, 4.5), layout="constrained")
    row = figure.subplots(1, len(runs), squeeze=False)[0]
    for axes, (task, best) in zip(row, runs.items(), strict=True):
        for run in best:
            values = [max(-end.test, 1e-16) for end in run.epochs]
            _draw(axes, run, [moment.epoch for moment in run.moments], values)
        axes.set(title=task, xlabel="Steps", ylabel="Value above the minimum", yscale="log")
    _save(figure, row[0], path)


def _draw(axes: Axes, run: Run, x: list, y: list[float], marker: str = "") -> None:
    width = 2.2 if run.optimizer == OURS else 1.0
    axes.plot(
        x, y, color=COLOURS[run.optimizer], linewidth=width, marker=marker, label=run.optimizer
    )
    axes.grid(alpha=0.25)


def _save(figure: Figure, labelled: Axes, path: Path) -> None:
    figure.legend(*labelled.get_legend_handles_labels(), loc="outside lower center", ncols=6)
    figure.savefig(path, dpi=80)
