"""The files that a job delivered, read back."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from prunery.spec.base import Record
from prunery.spec.cuts import Cuts
from prunery.spec.errors import InputError
from prunery.spec.preprocessing import Preprocessing
from prunery.spec.report import Report
from prunery.spec.settings import TERM_ALGORITHMS
from prunery.trainer.export.runtime import Compiled

R = TypeVar("R", bound=Record)
BATCH_VALUES = 2**21
"""About how many input values go into one call, which bounds its memory."""


@dataclass(frozen=True)
class Delivered:
    """One of a folder's OpenVINO models."""

    xml: Path
    preprocessing: Preprocessing

    @classmethod
    def model(cls, folder: Path) -> "Delivered":
        return cls(
            _existing(folder / "model.xml"), _read(Preprocessing, folder / "preprocessing.json")
        )

    @classmethod
    def baseline(cls, folder: Path) -> "Delivered":
        steps = baseline_steps(folder) or _read(Preprocessing, folder / "preprocessing.json")
        return cls(_existing(folder / "baseline.xml"), steps)

    @property
    def batch_size(self) -> int:
        shapes = [spec.shape[1:] for spec in self.preprocessing.inputs]
        if any(None in shape for shape in shapes):
            return 16
        values = sum(math.prod(filter(None, shape)) for shape in shapes)
        return max(1, min(BATCH_VALUES // values, 256))

    def load(self, threads: int) -> Compiled:
        weights = _existing(self.xml.with_suffix(".bin"))
        try:
            return Compiled(self.xml, threads)
        except RuntimeError as error:
            raise _damaged(
                f"{self.xml} or {weights.name}", str(error).strip().splitlines()[-1]
            ) from error


def baseline_steps(folder: Path) -> Preprocessing | None:
    """A baseline has a preprocessing of its own only if a cut changed the model's terms."""
    own = folder / "baseline_preprocessing.json"
    # Version 0.1 left that file behind when another job's result replaced it.
    is_this_jobs = own.exists() and any(
        cut.algorithm in TERM_ALGORITHMS for cut in _read(Cuts, folder / "cuts.json").cuts
    )
    return _read(Preprocessing, own) if is_this_jobs else None


def read_report(folder: Path) -> Report:
    return _read(Report, folder / "report.json")


def _read(kind: type[R], path: Path) -> R:
    try:
        return kind.model_validate_json(_existing(path).read_bytes())
    except ValidationError as error:
        raise _damaged(path, str(InputError.from_validation(error)).splitlines()[0]) from None


def _existing(path: Path) -> Path:
    if not path.is_file():
        raise InputError(
            f"{path.parent} has no {path.name}. Give the folder of a job that delivered a model, "
            "with all of its files.",
            code="not_delivered",
        )
    return path


def _damaged(path: Path | str, cause: str) -> InputError:
    return InputError(
        f"{path} cannot be read: {cause.rstrip('.')}. Download the job's files again.",
        code="damaged_file",
    )
