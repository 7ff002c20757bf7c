"""`prunery convert`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from rich.prompt import Confirm

from prunery.cli.terminal import messages, tell
from prunery.spec.errors import InputError
from prunery.spec.job_text import as_yaml
from prunery.spec.nncf_config import convert_nncf_config


class Scale(StrEnum):
    PERCENT = "percent"
    FRACTION = "fraction"


def convert(
    config: Annotated[Path, typer.Argument(help="An NNCF 2.x configuration file.")],
    out: Annotated[
        Path | None, typer.Option(help="A new job file. Without it, the job is printed.")
    ] = None,
    model: Annotated[str, typer.Option(help="The job's model.path.")] = "model.pt2",
    dataset: Annotated[str, typer.Option(help="The job's dataset.path.")] = "data.npz",
    absolute_budget: Annotated[
        Scale | None,
        typer.Option(help="The scale of an absolute budget. Without it, you are asked."),
    ] = None,
) -> None:
    """Turn an NNCF 2.x configuration into a job, and list the keys that have no equivalent."""
    conversion = convert_nncf_config(
        config, _ask if absolute_budget is None else lambda _: absolute_budget is Scale.PERCENT
    )
    job = {"model": {"path": model}, "dataset": {"path": dataset}, **conversion.settings}
    text = as_yaml(job)
    if out is None:
        print(text, end="")
    else:
        _write_new(out, text)
    if conversion.left_out:
        tell("These keys have no equivalent, and were left out:", "bold")
    for key, reason in conversion.left_out.items():
        tell(f"  {key}: {reason}" if reason else f"  {key}")
    for note in conversion.notes:
        tell(f"Note: {note}", "yellow")
    tell("Check the job's model, dataset and budget.metric, then try it with `prunery check`.")


def _ask(budget: float) -> bool:
    question = (
        f"The absolute budget is {budget:g}. "
        "Did your validate_fn return a percentage, such as 92.5 and not 0.925?"
    )
    try:
        # Typer's own prompt writes a space to standard output, which would indent the job.
        return Confirm.ask(question, console=messages)
    except EOFError:
        tell("")
        raise InputError(
            "The budget's scale is not known. Add --absolute-budget percent, or fraction.",
            code="ambiguous_budget",
        ) from None


def _write_new(path: Path, text: str) -> None:
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise InputError(f"Cannot create {path}: {error.strerror}. Choose another --out.") from None
