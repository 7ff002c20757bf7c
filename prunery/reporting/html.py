"""`report.html`, and the templates that it shares with the result page."""

from base64 import b64encode
from collections.abc import Iterable
from hashlib import sha256
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from prunery.reporting import units
from prunery.reporting.chart_data import ChartData
from prunery.reporting.csv_rows import record_lines
from prunery.reporting.opinions import opinions
from prunery.reporting.usage import file_notes, python_snippet, usage_of
from prunery.reporting.verdict import advice, change, verdict_sentence
from prunery.spec.base import Record
from prunery.spec.job_text import as_yaml
from prunery.spec.preprocessing import Preprocessing
from prunery.spec.progress import Epoch, Round, Step
from prunery.spec.report import ClassChange, Report

TEMPLATES = Path(__file__).with_name("templates")
STATIC = Path(__file__).with_name("static")


def environment(*folders: Path) -> Environment:
    """An escaping environment for the report's templates, and for those in `folders`."""
    templates = Environment(
        loader=FileSystemLoader([*folders, TEMPLATES]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(
        units=units,
        advice=advice,
        file_notes=file_notes,
        change=change,
        opinions=opinions,
        python_snippet=python_snippet,
        usage_of=usage_of,
        verdict_sentence=verdict_sentence,
    )
    templates.filters.update(embedded=_embedded, yaml=_yaml, worst_first=_worst_first)
    return templates


def write_report(report: Report, preprocessing: Preprocessing | None, path: Path) -> None:
    """Write the result as one file that loads nothing else."""
    style = static_text("base.css", "result.css")
    scripts = {
        "text/javascript": static_text("vendor/chart.umd.min.js").partition("//# sourceMappingURL")[
            0
        ],
        "module": static_text("charts.js") + "new JobCharts().draw(embeddedData());\n",
    }
    policy = (
        f"default-src 'none'; base-uri 'none'; form-action 'none'; img-src data:; "
        f"style-src {policy_hash(style)}; script-src {' '.join(map(policy_hash, scripts.values()))}"
    )
    page = environment().get_template("report.html")
    page.stream(
        report=report,
        preprocessing=preprocessing,
        chart_data=ChartData.of(report),
        csv_links={
            "steps": _data_link(record_lines(Step, report.steps)),
            "epochs": _data_link(record_lines(Epoch, report.history)),
            "rounds": _data_link(record_lines(Round, report.rounds)),
        },
        policy=policy,
        style=style,
        scripts=scripts,
    ).dump(str(path), encoding="utf-8")


def static_text(*names: str | Path) -> str:
    return "".join((STATIC / name).read_text(encoding="utf-8") for name in names)


def policy_hash(text: str) -> str:
    """What lets an inline script or style through a Content-Security-Policy."""
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"


def _data_link(lines: Iterable[str]) -> str:
    return f"data:text/csv;base64,{b64encode(''.join(lines).encode()).decode()}"


def _embedded(value: Record) -> Markup:
    """JSON for the inside of a script element, which only a `<` can end."""
    return Markup(value.model_dump_json().replace("<", "\\u003c"))


def _yaml(job: dict[str, Any]) -> str:
    return as_yaml(_without_nulls(job))


def _without_nulls(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {key: _without_nulls(member) for key, member in value.items() if member is not None}


def _worst_first(classes: list[ClassChange]) -> list[ClassChange]:
    return sorted(classes, key=lambda row: row.compressed - row.baseline)
