"""Where a table starts, and whether it starts with the names of its columns."""

import re
import statistics
from collections.abc import Sequence

from prunery.data.tables.notation import MISSING, MONEY
from prunery.spec.spelling import folded

PLAIN_LABELS, LAST_LABELS = ("label", "labels", "target", "class"), ("y", "outcome", "sentiment")
LABEL_NAMES = (*PLAIN_LABELS, *LAST_LABELS[:-1], "category", LAST_LABELS[-1])
"""The likeliest first."""
TEXT_NAMES = ("text", "sentence", "review", "content", "message", "document", "body")
VALUE = re.compile(f"[-+\u2212\u2013(.,{MONEY} ]*[0-9][-+0-9.,:/'\u2019etz%){MONEY} ]*")
"""Looks like a number or a date, however it is written."""
MOST_TITLE_ROWS = 30


def find_start(
    rows: list[list[str]], names: Sequence[str], header: bool | None
) -> tuple[int, bool]:
    """The index of the table's first row among a file's first rows, and whether it is a header."""
    rows = [[folded(cell) for cell in row] for row in rows]
    wanted = {folded(name) for name in names if not name.isdigit()}
    if wanted and header is not False:
        for at, row in enumerate(rows[:MOST_TITLE_ROWS]):
            fits = wanted <= set(row) and (len(row) > 1 or len(rows[-1]) == 1)
            if fits and _names_columns(rows, at, wanted):
                return at, True
    filled = statistics.median_high(sum(map(bool, row)) for row in rows)
    width = statistics.median_high(map(len, rows))
    start = 0
    while start < min(MOST_TITLE_ROWS, len(rows) - 1) and _is_title(rows[start], filled, width):
        start += 1
    if header is None:
        header = _names_columns(rows, start, wanted & set(rows[start]))
    return start, header


def _names_columns(rows: list[list[str]], at: int, names: set[str]) -> bool:
    """A name that the job uses may be a value, which recurs or has whole rows above it."""
    row = rows[at]
    places = [row.index(name) for name in names]
    others = [other for other in rows if len(other) == len(row) and other != row]
    recurs = any(other[place] == row[place] for other in others for place in places)
    above = [other for other in rows[:at] if len(other) == len(row) and all(other)]
    if names and not recurs and len(above) < 2 and not (above and any(map(VALUE.fullmatch, row))):
        return True
    return len(above) < 2 and _is_header(row, rows[at + 1 :])


def _is_title(row: list[str], filled: int, width: int) -> bool:
    cells = [cell for cell in row if cell]
    if not cells or VALUE.fullmatch(cells[0]):
        return False
    sparse = (len(cells) == 1 and filled > 1) or (len(cells) == 2 and filled > 4)
    return sparse or (cells[0].startswith("#") and len(row) != width) or 2 * len(row) <= width


def _is_header(first: list[str], rest: list[list[str]]) -> bool:
    if len(first) > 2 and first[:-1] == [str(at) for at in range(len(first) - 1)]:
        return True  # As pandas writes columns that have no names.
    over_numbers, novel = [], []
    for at, name in enumerate(first):
        below = [row[at] for row in rest if at < len(row) and row[at] not in MISSING]
        if name in MISSING or not below:
            continue
        if 2 * sum(bool(VALUE.fullmatch(cell)) for cell in below) > len(below):
            over_numbers.append(not VALUE.fullmatch(name))
        elif 2 * len(set(below)) <= len(below):
            novel.append(name not in below)
    usual_name = any(name in (*LABEL_NAMES, *TEXT_NAMES) and len(name) > 1 for name in first)
    if not all(novel):
        return any(over_numbers) and all(over_numbers)
    if over_numbers:
        return any(over_numbers) or usual_name
    return bool(novel) or usual_name


def named_as_labels(columns: Sequence[str]) -> list[str]:
    plain = [name for name in columns if folded(name) in PLAIN_LABELS]
    # In the middle of a table, y is as often a coordinate.
    return plain or [name for name in columns[-1:] if folded(name) in LAST_LABELS]
