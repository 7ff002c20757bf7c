"""`prunery predict`, `verify` and `bundle`: using a delivered model."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from prunery.cli.exit_codes import ExitCode
from prunery.cli.options import AsJson
from prunery.cli.terminal import show, show_json, show_table, visible
from prunery.reporting.units import metric_name, milliseconds, score

if TYPE_CHECKING:
    from prunery.deployed.verify import Verification

Delivered = Annotated[
    Path, typer.Argument(exists=True, file_okay=False, help="The folder of a result.")
]


def predict(
    folder: Delivered,
    file: Annotated[
        Path, typer.Argument(exists=True, help="An image, a folder or zip of them, or a table.")
    ],
    as_json: AsJson = False,
    min_score: Annotated[
        float | None,
        typer.Option(help="For a detector: a box's least score, from 0 to 1. Without it: 0.25."),
    ] = None,
    masks: Annotated[
        Path | None, typer.Option(file_okay=False, help="For a segmenter: write PNG masks here.")
    ] = None,
) -> None:
    """Run a delivered model on raw data. Prints CSV, or a line of JSON for each sample."""

    from prunery.deployed.predict import predict as predictions
    from prunery.reporting.printing import lines

    for line in lines(predictions(folder, file, min_score), as_json, masks):
        # A file gets each name exactly, to be joined with the user's own records.
        print(visible(line) if sys.stdout.isatty() else line)


def verify(
    folder: Delivered,
    data: Annotated[Path, typer.Argument(exists=True, help="Labelled data, as a job takes it.")],
    batch_size: Annotated[
        int | None, typer.Option(min=1, help="Samples in a timed call. Without it: the job's.")
    ] = None,
    threads: Annotated[
        int | None, typer.Option(min=1, help="Threads for OpenVINO. Without it: the job's.")
    ] = None,
    seconds: Annotated[float, typer.Option(min=0.01, help="About how long to time for.")] = 2.0,
    as_json: AsJson = False,
) -> None:
    """Score and time a delivered model beside its baseline, on this machine."""

    from prunery.deployed.verify import verify as measure

    found = measure(folder, data, batch_size=batch_size, threads=threads, seconds=seconds)
    (show_json if as_json else _show_verification)(found)
    raise typer.Exit(ExitCode.DONE if found.passed else ExitCode.BUDGET_NOT_MET)


def bundle(
    folder: Delivered,
    out: Annotated[Path, typer.Option(help="An empty or new folder.")],
    layout: Annotated[
        Literal["python", "transformers", "model_server"],
        typer.Option(help="With predict.py, for optimum-intel, or for a model server."),
    ] = "python",
) -> None:
    """Write a delivered model as a folder to deploy, which needs neither torch nor Prunery."""

    from prunery.deployed.bundle import write_bundle

    write_bundle(folder, out, layout)
    show(f"The bundle is in {out}. Its README.md says how to run it.")


def _show_verification(found: "Verification") -> None:
    verdict = "The budget holds" if found.passed else "The budget does NOT hold"
    if all(budget.threshold is None for budget in found.budgets):
        verdict = "The job set no budget. It scores this"
    show(f"{verdict} on these {found.samples:,} samples, on this machine.\n", "bold")
    show_table(
        ["Metric", "Baseline", "Delivered", "Threshold", "Passed", "In the job"],
        (
            [
                metric_name(budget.metric),
                score(budget.baseline, budget.metric),
                score(budget.compressed, budget.metric),
                score(budget.threshold, budget.metric),
                "" if budget.threshold is None else "yes" if budget.passed else "no",
                score(budget.reported, budget.metric),
            ]
            for budget in found.budgets
        ),
    )
    show(
        f"\nLatency: {milliseconds(found.latency_ms)} in {found.precision}, against the baseline's "
        f"{milliseconds(found.baseline_latency_ms)}: a speed-up of {found.speedup:.2f}"
    )
    show(f"Batch size {found.batch_size}, threads {found.threads}, on {found.cpu}")
