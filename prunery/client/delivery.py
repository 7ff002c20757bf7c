"""Putting a job's files in the user's folder, without mixing results or losing their inputs."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from prunery.spec.errors import InputError

REPORT = "report.json"
ARTIFACTS = frozenset(
    {
        *("model.xml", "model.bin", "model.onnx", "model.pt2", "baseline.xml", "baseline.bin"),
        *("weights.safetensors", "cuts.json", "preprocessing.json", "report.html", REPORT),
    }
)


def protect_inputs(inputs: Mapping[str, Path], out: Path) -> None:
    """Refuse a folder in which the result would overwrite an input, or become part of one."""
    folder = out.resolve()
    for key, path in inputs.items():
        real = path.resolve()
        if folder.is_relative_to(real) or (real.parent == folder and real.name in ARTIFACTS):
            raise InputError(
                f"Writing the result to {out} would change the job's {key}, {path}. "
                "Choose another folder.",
                code="out_holds_input",
            )


def make_folder(out: Path) -> None:
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot use {out} as a folder for the result: {error.strerror}. Choose another.",
            code="bad_folder",
        ) from None


@contextmanager
def delivering(out: Path, scratch: Path | None = None) -> Iterator[Path]:
    """Yield an empty folder. If the block succeeds, its files replace the result in `out`.

    An earlier result's model goes too, or it would pass for that of a job that delivered none.
    The report comes last, so that a folder with a report is complete.
    """
    make_folder(out)
    with TemporaryDirectory(prefix=".incoming-", dir=scratch or out) as staging:
        yield Path(staging)
        if (out / REPORT).exists():
            for name in (REPORT, *ARTIFACTS):
                (out / name).unlink(missing_ok=True)
        for file in sorted(Path(staging).iterdir(), key=lambda file: file.name == REPORT):
            file.replace(out / file.name)
