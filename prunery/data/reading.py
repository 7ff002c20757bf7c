"""Tells what a file or folder holds, and hands it to the right reader."""

from pathlib import Path

from prunery.data.arrays import read_npz
from prunery.data.samples import Parts, Request, Samples


def read_parts(path: Path, request: Request, like: Samples | None = None) -> Parts:
    return read_npz(path, request)
