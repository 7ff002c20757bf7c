"""The commands, and how their failures reach the shell."""

import logging
import sys
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from prunery import __version__
from prunery.cli import convert, deployed, either, local, remote, serving
from prunery.cli.exit_codes import ExitCode
from prunery.cli.terminal import LogLines, show, show_json, tell
from prunery.client import ServerError
from prunery.spec.errors import InputError, ProcessDied, is_disk_full, is_out_of_memory

Command = Callable[..., None]

PANELS: dict[str, list[Command]] = {
    "Compress": [
        local.run,
        either.check,
        either.compare,
        either.show,
        either.export,
        convert.convert,
    ],
    "Use a delivered model": [deployed.predict, deployed.verify, deployed.bundle],
    "Run a server": [serving.serve, serving.worker],
    "Use a server": [
        *(remote.submit, remote.jobs, remote.watch, remote.download),
        *(remote.stop, remote.cancel, remote.resume),
    ],
}

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Exit codes: 0 compressed or trained, 1 failed or cancelled, 2 bad input, "
    "3 budget not met, 4 a `require` not met.",
)


def _show_version(asked: bool) -> None:
    if asked:
        show(f"prunery {__version__}")
        raise typer.Exit


@app.callback()
def prunery(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    """Compress a PyTorch model within an accuracy budget, and deliver it for OpenVINO."""
    if context.invoked_subcommand not in ("serve", "worker"):  # They set up their own logs.
        handler = LogLines()
        logging.getLogger("prunery").addHandler(handler)
        for name in ("prunery.client", "prunery.progress"):
            logging.getLogger(name).setLevel(logging.INFO)
        context.call_on_close(lambda: logging.getLogger("prunery").removeHandler(handler))


def _disk_is_full(out: Path | None) -> str:
    places = f"{out} or the temporary folder" if out else "the temporary folder"
    return f"The disk is full, under {places}. Make room, and run the same command to go on."


def _explaining(command: Command) -> Command:
    """Say in a sentence what the user can mend. Only a fault of ours keeps its traceback."""

    @wraps(command)
    def explained(**arguments: Any) -> None:
        try:
            return command(**arguments)
        except BrokenPipeError:
            raise  # The reader, such as `head`, has seen enough. Typer ends quietly.
        except InputError as error:
            status, code, detail = ExitCode.BAD_INPUT, error.code, str(error)
        except ServerError as error:
            status, code, detail = ExitCode.FAILED, error.code, str(error)
        except Exception as error:
            if is_disk_full(error):
                status, code, detail = (
                    ExitCode.FAILED,
                    "disk_full",
                    _disk_is_full(arguments.get("out")),
                )
            elif is_out_of_memory(error):
                status, code = ExitCode.FAILED, "out_of_memory"
                detail = "Out of memory. Lower training.batch_size, or run it with more memory."
            elif isinstance(error, ProcessDied):
                status, code, detail = ExitCode.FAILED, "child_died", str(error)
            elif isinstance(error, OSError):
                status, code, detail = ExitCode.FAILED, "system_error", str(error)
            else:
                raise
        except KeyboardInterrupt:
            status, code, detail = ExitCode.FAILED, "interrupted", "Interrupted."
        tell(f"Error: {detail}", "red")
        if arguments.get("as_json"):
            show_json({"error": {"code": code, "detail": detail}})
        raise typer.Exit(status)

    return explained


for panel, commands in PANELS.items():
    for command in commands:
        app.command(rich_help_panel=panel)(_explaining(command))


def main() -> None:
    # A name that the terminal's encoding lacks must not end a job that has finished.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    app(prog_name="prunery")
