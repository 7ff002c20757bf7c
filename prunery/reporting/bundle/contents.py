"""The files of each layout, by their paths."""

import re
from collections.abc import Iterator
from importlib.metadata import requires
from pathlib import Path
from typing import Literal

from prunery.reporting.bundle.card import model_card
from prunery.reporting.usage import usage_of
from prunery.spec.delivered import PREPROCESSING
from prunery.spec.preprocessing import Preprocessing
from prunery.spec.report import Report

Layout = Literal["python", "model_server"]
Contents = dict[str, bytes | str]
"""A file's bytes, or the name of the result's file that it is a copy of."""

PACKAGE = Path(__file__).parents[2]
COPIED = (
    "spec/*.py",
    "data/**/*.py",
    "inference/*.py",
    "reporting/printing.py",
    "reporting/csv_rows.py",
)
"""The very code that `prunery predict` runs, so that the two cannot drift."""
RUNNER = b'''"""Reads raw data and decodes answers, as the job that made this model did."""

import os

os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
'''
ALWAYS = (
    "numpy",
    "scipy",
    "pydantic",
    "pillow",
    "pandas",
    "pyarrow",
    "python-calamine",
    "regex",
    "ruamel.yaml",
    "json5",
)


def contents(report: Report, steps: Preprocessing, layout: Layout) -> Contents:
    common: Contents = {
        PREPROCESSING: PREPROCESSING,
        "README.md": model_card(report, steps, layout).encode(),
    }
    if layout == "model_server":
        return common | _repository(report)
    code: Contents = {
        f"runner/{file.relative_to(PACKAGE).as_posix()}": re.sub(
            rb"\bprunery(?=\.(data|spec|inference|reporting)\b)", b"runner", file.read_bytes()
        )
        for pattern in COPIED
        for file in sorted(PACKAGE.glob(pattern))
    }
    return (
        common
        | code
        | {
            **{name: name for name in report.model_files},
            "runner/__init__.py": RUNNER,
            "runner/reporting/__init__.py": b"",
            "predict.py": Path(__file__).with_name("predict.py.txt").read_bytes(),
            "requirements.txt": "".join(_requirements(report, steps)).encode(),
        }
    )


def _requirements(report: Report, steps: Preprocessing) -> Iterator[str]:
    """With the ranges that Prunery itself is tested in."""
    needed = {*usage_of(report.runtime).packages, *ALWAYS, *["soundfile"] * bool(steps.sound)}
    if steps.text:
        needed |= (
            {"tokenizers"} if steps.text.kind == "tokenizer" else {"simplemma", "snowballstemmer"}
        )
    ranges = {
        re.split("[<>=;[]", line)[0].replace("-", "."): line.partition(";")[0]
        for line in requires("prunery") or ()
    }
    return (f"{ranges.get(name.replace('-', '.'), name)}\n" for name in sorted(needed))


def _repository(report: Report) -> Contents:
    files: Contents = {f"models/model/1/{name}": name for name in report.model_files}
    return files | {at: text.encode() for at, text in usage_of(report.runtime).server_files.items()}
