"""Writing to the terminal: results to standard output, everything else to standard error.

Names in jobs, data and servers' answers are other people's text. All of it passes through
`plain`, so that none is taken for markup or an escape sequence.
"""

import json
import logging
import re
from collections.abc import Iterable, Sequence

from pydantic_core import to_jsonable_python
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

results = Console(markup=False, emoji=False, highlight=False)
messages = Console(markup=False, emoji=False, highlight=False, stderr=True)

# Control characters but the line feed, text direction overrides, and undecodable bytes.
_UNSAFE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def visible(text: str) -> str:
    """The text with each character that a terminal would obey spelled out, such as `\\x1b`."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)


def plain(text: str, style: str = "") -> Text:
    return Text(visible(text), style)


def show(text: str = "", style: str = "") -> None:
    results.print(plain(text, style), soft_wrap=True)


def tell(text: str, style: str = "") -> None:
    messages.print(plain(text, style), soft_wrap=True)


def show_json(value: object) -> None:
    """One line of JSON, in ASCII."""
    print(json.dumps(to_jsonable_python(value, inf_nan_mode="null")), flush=True)


def show_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for title in header:
        table.add_column(plain(title), overflow="fold")
    for row in rows:
        table.add_row(*map(plain, row))
    # A file or pipe has no width to fit, and a folded id could not be copied from it.
    console = results if results.is_terminal else Console(width=10_000)
    console.print(table)


class LogLines(logging.Handler):
    """Writes log records above the live progress line."""

    def emit(self, record: logging.LogRecord) -> None:
        tell(self.format(record), "yellow" if record.levelno >= logging.WARNING else "dim")
