"""`prunery serve` and `prunery worker`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from prunery.spec.api import DEFAULT_PORT
from prunery.spec.errors import InputError

DataDir = Annotated[
    Path | None,
    typer.Option(help="The folder for the database and the files. Without it: ./prunery-data."),
]
PathRoot = Annotated[
    Path | None, typer.Option(help="Let jobs name files by `path` below this folder.")
]
Device = Annotated[
    Literal["auto", "cpu", "cuda"] | None, typer.Option(help="What workers train on.")
]


def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(min=1, max=65535, help="The port to listen on.")
    ] = DEFAULT_PORT,
    data_dir: DataDir = None,
    workers: Annotated[int, typer.Option(min=0, help="Workers to start. 0: the API alone.")] = 1,
    path_root: PathRoot = None,
    device: Device = None,
    allow_unauthenticated: Annotated[
        bool,
        typer.Option(
            "--allow-unauthenticated", help="Listen beyond loopback without PRUNERY_API_TOKEN."
        ),
    ] = False,
) -> None:
    """Migrate the database, then start the API, the web pages and the workers."""
    from prunery.service import server
    from prunery.service.settings import load_settings

    if device and not workers:
        raise InputError("--device is for workers, and there are none. Give it to prunery worker.")
    settings = load_settings(
        data_dir=data_dir,
        path_root=path_root,
        device=device,
        allow_unauthenticated=allow_unauthenticated or None,
    )
    server.serve(settings, host=host, port=port, workers=workers)


def worker(data_dir: DataDir = None, path_root: PathRoot = None, device: Device = None) -> None:
    """Start one more worker, on any machine that reaches the database and the storage."""
    from prunery.service.settings import load_settings
    from prunery.service.worker import work

    work(load_settings(data_dir=data_dir, path_root=path_root, device=device))
