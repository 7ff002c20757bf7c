"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

JobFile = Annotated[Path, typer.Argument(help="A job, in YAML or JSON.")]
JobId = Annotated[str, typer.Argument(help="A job's id on the server.")]
JobOrFolder = Annotated[
    str, typer.Argument(help="A job's id on the server, or the folder of a result.")
]
Out = Annotated[Path, typer.Option(help="The folder for the result.")]
OptionalOut = Annotated[Path | None, typer.Option("--out", help="The folder for the result.")]
Url = Annotated[
    str | None,
    typer.Option(help="The server. Without it: PRUNERY_URL, or else port 8000 of this machine."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]
Uploading = Annotated[
    bool,
    typer.Option(
        "--upload/--no-upload", help="Upload the job's paths, or take them as the server's."
    ),
]
