"""The files that a job delivered, read back."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from prunery.spec.base import Record
from prunery.spec.cuts import Cut, Cuts
from prunery.spec.delivered import BASELINE_PREPROCESSING, CUTS, PREPROCESSING, REPORT
from prunery.spec.errors import InputError
from prunery.spec.preprocessing import Preprocessing
from prunery.spec.report import Report
from prunery.spec.seams import compressor_facts

R = TypeVar("R", bound=Record)


@dataclass(frozen=True)
class StoredResult:
    folder: Path

    @cached_property
    def report(self) -> Report:
        return self._read(Report.stored, REPORT)

    @cached_property
    def preprocessing(self) -> Preprocessing:
        return self._read(Preprocessing.model_validate_json, PREPROCESSING)

    @cached_property
    def cuts(self) -> list[Cut]:
        return self._read(Cuts.model_validate_json, CUTS).cuts

    @cached_property
    def baseline_preprocessing(self) -> Preprocessing:
        """A baseline has its own only if a cut changed the model's vocabulary."""
        own = BASELINE_PREPROCESSING
        listed = self.report.checksums if (self.folder / REPORT).exists() else None
        # Version 0.1 listed no files, and left this one behind when another result replaced it.
        is_this_jobs = (self.folder / own).exists() and (
            own in listed
            if listed
            else any(compressor_facts(cut.algorithm).cuts_terms for cut in self.cuts)
        )
        return (
            self._read(Preprocessing.model_validate_json, own)
            if is_this_jobs
            else self.preprocessing
        )

    @contextmanager
    def loading(self, *names: str) -> Iterator[Path]:
        """Yields the first of a model's files, and blames them if a runtime then fails."""
        paths = list(map(self.existing, names))
        try:
            yield paths[0]
        except RuntimeError as error:
            raise self._damaged(" or ".join(names), str(error).strip().splitlines()[-1]) from error

    def _read(self, parse: Callable[[bytes], R], name: str) -> R:
        try:
            return parse(self.existing(name).read_bytes())
        except ValidationError as error:
            cause = str(InputError.from_validation(error)).splitlines()[0]
            raise self._damaged(name, cause) from None

    def existing(self, name: str) -> Path:
        if not (self.folder / name).is_file():
            raise InputError(
                f"{self.folder} has no {name}. Give the folder of a job that delivered a model, "
                "with all of its files.",
                code="not_delivered",
            )
        return self.folder / name

    def _damaged(self, name: str, cause: str) -> InputError:
        return InputError(
            f"{self.folder / name} cannot be read: {cause.rstrip('.')}. Download the job's files "
            "again.",
            code="damaged_file",
        )
