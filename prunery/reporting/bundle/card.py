"""A model card, from the report. It holds no sample of the data."""

import re

from prunery.reporting import units
from prunery.reporting.usage import usage_of
from prunery.reporting.verdict import verdict_sentence
from prunery.spec.preprocessing import Preprocessing
from prunery.spec.report import Measurements, Report

USE = {
    "python": "    pip install -r requirements.txt\n    python predict.py FILE_OR_FOLDER",
    "transformers": "Load this folder with optimum-intel or, for an embedder, with "
    "sentence-transformers and its backend `openvino`.",
}


def model_card(report: Report, steps: Preprocessing, layout: str) -> str:
    rows = {
        "Original": report.baseline,
        "Plain INT8": report.int8_alone,
        "This model": report.compressed,
    }
    table = [_line(name, row, report.metric) for name, row in rows.items() if row is not None]
    metric = units.metric_name(report.metric)
    batch = report.job.get("target", {}).get("batch_size", 1)
    parts = [
        f"# {_text(report.job.get('name') or 'A compressed model')}",
        _text(verdict_sentence(report)),
        USE.get(layout) or f"    {usage_of(report.runtime).serve}",
        "\n".join(
            [
                "| Model | Validation | Test | Size | Latency | Precision |",
                "| --- " * 6 + "|",
                *table,
            ]
        ),
        _text(
            f"The task is {steps.task.replace('_', ' ')}, scored by {metric}. "
            f"Latency is for a batch of {batch} in {report.runtime}, on "
            f"{report.hardware.get('cpu', 'the machine that ran the job')}."
        ),
        "`preprocessing.json` says how raw data becomes inputs, and what the outputs mean.",
    ]
    if codes := sorted({warning.code for warning in report.warnings}):
        parts.append(f"The job's report explains these warnings: {_text(', '.join(codes))}.")
    return "\n\n".join(parts) + "\n"


def _line(name: str, row: Measurements, metric: str) -> str:
    scores = (units.score(each, metric) for each in (row.validation, row.test))
    costs = units.size(row.bytes), units.milliseconds(row.latency_ms)
    return f"| {' | '.join([name, *scores, *costs, row.precision])} |"


def _text(words: str) -> str:
    """So that Markdown shows it as it is."""
    return re.sub(r"([\\`*_\[\]<>#|!&~])", r"\\\1", " ".join(words.split()))
