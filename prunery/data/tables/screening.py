"""Columns that would let a model score well here and fail on new data.

What is useless for certain is left out. Where a column may be honest, the job is refused, with the
keys that settle it.
"""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from prunery.data.samples import Request, fault, listing
from prunery.data.tables import notation
from prunery.data.tables.table import Table
from prunery.data.tables.values import Values


def _named(words: str) -> re.Pattern[str]:
    return re.compile(rf"(?i:(^|[\W_])({words})([\W_]|$))")


ID_NAME = re.compile(
    _named("id|uuid|guid").pattern + "|[a-z]I[dD]$|(?i:(user|cust(omer)?|patient)id$)"
)
COUNTER_NAME = _named("key|index|idx|no|nr|number|row|serial")
PERSON_NAME = re.compile(
    r"(?i)(patient|subject|participant|person|speaker|user|customer|client|account|author|session)"
    r"[\W_]?(name|no|nr|number|code)?"
)
TIME_NAME = _named("time|timestamp|ts|date|datetime|day|week|month|year")
EMAIL = r"[^@\s]+@[^@\s]+\.\w+"
FEWEST_ROWS = 20
"""Below this, any pattern may be chance."""
SAMPLED_ROWS = 20_000
FEWEST_ENTITIES = 6
"""A `region_id` with fewer values is a category, and could not fill three splits anyway."""
FEWEST_MOMENTS = 10
NEARLY_ALL = 0.98
SAME_NUMBERS = 0.9999
"""The correlation of a target with itself in other units, once rounded."""


@dataclass(frozen=True)
class Screened:
    inputs: list[str]
    time: str | None


def is_row_id(table: Table, name: str) -> bool:
    """Different in every row, and named like an id or counting the rows."""
    if (plain := table.plain.get(name)) is not None:
        first = plain[:FEWEST_ROWS].tolist()
        if len(set(first)) < len(first) or (plain % 1 > 0).any():
            return False
    cells = table.cells[name]
    if not cells.iloc[:FEWEST_ROWS].is_unique or cells.nunique() < NEARLY_ALL * len(cells):
        return False
    is_named = bool(ID_NAME.search(name) or COUNTER_NAME.search(name))
    if not cells.str.fullmatch(r"-?\d{1,30}").all():
        # A "price index" is a measurement.
        return is_named and not cells.str.fullmatch(r"-?\d*[.,]\d+").any()
    # pandas and R write row numbers under an empty name.
    if is_named or (table.has_header and name == "0"):
        return True
    numbers, digits = cells.to_numpy(float), cells.str.len()
    is_code = digits.min() == digits.max() >= 9
    return len(cells) >= FEWEST_ROWS and (
        is_code or _is_ordered(numbers) or np.ptp(numbers) < 2 * len(numbers)
    )


def screen(
    values: Values, inputs: list[str], label: str | None, group: str | None, request: Request
) -> Screened:
    """`label` is the label's column, if there is just one."""
    table, is_large = values.table, len(values.table.cells) >= FEWEST_ROWS
    time = None if request.source.time is not None else time_column(values, inputs)
    # A model that was trained with the date needs it still.
    others = [name for name in inputs if name != time or request.model_inputs]
    useless = [name for name in others if name != time and _is_useless(values, name, group)]
    if useless:
        request.warn(
            "columns_left_out",
            f"The columns {listing(useless)} of {table.name} only tell rows or groups apart, so "
            "they are not features. dataset.features overrules this.",
        )
    kept = [name for name in others if name not in useless]
    if is_large:
        evidence = _Evidence(values, [name for name in kept if name != time], label, request)
        for name in evidence.columns:
            evidence.refuse_if_unsafe(name)
    return Screened(kept, time)


def time_column(values: Values, columns: list[str]) -> str | None:
    if len(values.table.cells) < FEWEST_ROWS:
        return None
    return next(
        (
            name
            for name in columns
            if name in values.table.cells and _is_in_time_order(values, name)
        ),
        None,
    )


def tells_of_label(values: Values, name: str, label: str) -> bool:
    """Whether a column of numbers explains a good part of the label, beyond chance."""
    from scipy.stats import f

    rows = np.arange(len(values.table.cells))[:SAMPLED_ROWS]
    if len(rows) < FEWEST_ROWS or values.kind(name, rows) != "number":
        return False
    numbers = pd.Series(values.numbers(name)[rows]).rank().fillna(0)
    labels = values.table.cells[label].iloc[rows].to_numpy()
    if (
        len(set(labels)) > len(rows) // 4
        and (known := notation.plain_numbers(pd.Series(labels))) is not None
    ):
        labels = pd.Series(known).rank(pct=True).round(1).fillna(0).to_numpy()
    kinds, explained = len(set(labels)), 1 - _unexplained(numbers, labels)
    ratio = explained / max(1 - explained, 1e-12) * (len(rows) - kinds) / max(kinds - 1, 1)
    return explained > 0.05 and f.sf(ratio, kinds - 1, len(rows) - kinds) < 1e-4


def _unexplained(numbers: pd.Series, by: np.ndarray) -> float:
    """The share of their variance that lies within the groups."""
    within = (numbers - numbers.groupby(by).transform("mean")).var()
    return float(within / numbers.var()) if numbers.var() > 0 else 1.0


def _is_ordered(numbers: np.ndarray, share: float = 1.0) -> bool:
    steps = np.sign(np.diff(numbers))
    steps = steps[steps != 0]
    return len(steps) > 0 and max((steps > 0).mean(), (steps < 0).mean()) >= share


def _is_in_time_order(values: Values, name: str) -> bool:
    """Rows may start again for each shop or sensor. Numbers count if they are named as times."""
    if name in values.table.plain and not TIME_NAME.search(name):
        return False
    cells = values.table.cells[name]
    is_date = bool(re.fullmatch(notation.DATE, cells.iloc[0]))
    if not (is_date or TIME_NAME.search(name)) or cells.nunique() < FEWEST_MOMENTS:
        return False
    if (kind := values.kind(name, np.arange(len(cells))[:SAMPLED_ROWS])) == "category":
        return False
    moments = values.numbers(name, kind)
    return not np.isnan(moments).any() and _is_ordered(moments, 0.9 if kind == "date" else 1.0)


def _is_useless(values: Values, name: str, group: str | None) -> bool:
    table = values.table
    if is_row_id(table, name):
        return True
    if len(table.cells) < FEWEST_ROWS:
        return False
    if (
        np.sum(~np.isnan(table.plain[name]) if name in table.plain else table.cells[name] != "")
        == 1
    ):
        return True
    if group is not None and _names_entities(table, name):
        return bool(table.cells[group].groupby(table.cells[name]).nunique().max() == 1)
    return False


def _names_entities(table: Table, name: str) -> bool:
    is_named = ID_NAME.search(name) or PERSON_NAME.fullmatch(name)
    if not (is_named or re.fullmatch(EMAIL, table.texts[name][0].as_py())):
        return False
    cells = table.cells[name]
    repeats = cells.duplicated().mean() > 1 - NEARLY_ALL
    is_measured = cells.str.fullmatch(r"-?\d*[.,]\d*[1-9]\d*").any()
    return repeats and cells.nunique() >= FEWEST_ENTITIES and not is_measured


class _Evidence:
    """What the first rows say about each column and the label. Repeated rows count once."""

    def __init__(self, values: Values, columns: list[str], label: str | None, request: Request):
        self._values, self.columns, self._label = values, columns, label
        self._all, is_new = np.arange(min(len(values.table.cells), SAMPLED_ROWS)), np.array(True)
        if len(columns) > 1:
            is_new = ~pd.Index(values.table.row_prints(columns)[self._all]).duplicated()
        self._rows = self._all[is_new] if np.sum(is_new) >= FEWEST_ROWS else self._all
        self._is_regression = request.kinds[request.main_output] == "values"
        self._labels: np.ndarray | None = None
        if label and not self._is_regression:
            self._labels = values.categories(label)[0]
        elif label and values.kind(label, self._all) == "number":
            self._labels = values.numbers(label)

    def refuse_if_unsafe(self, name: str) -> None:
        table = self._values.table
        column, keep = f"Column '{name}' of {table.name}", "list the columns in dataset.features"
        if self._labels is not None and self._copies_label(name, self._labels):
            raise fault(
                f"{column} says the same as the label, '{self._label}', so a model would only "
                f"read it off. List it in dataset.ignore or, if new rows will have it, {keep}.",
                "ignore",
                "label_among_features",
            )
        if _names_entities(table, name) or self._is_memorable(name):
            raise fault(
                f"{column} seems to name people or things that have several rows each. To score "
                f"on new ones, name it in dataset.group. If the same ones will come again, {keep}.",
                "group",
                "ambiguous_column",
            )
        if self._follows_dates(name):
            raise fault(
                f"{column} holds dates, and rows that are close in time have like labels. To "
                f"score on later rows, name it in dataset.time. Otherwise {keep}.",
                "time",
                "ambiguous_column",
            )

    def _copies_label(self, name: str, labels: np.ndarray) -> bool:
        labels = labels[self._all]
        if self._is_regression:
            if self._values.kind(name, self._all) != "number":
                return False
            numbers = self._values.numbers(name)[self._all]
            known = ~np.isnan(numbers + labels)
            ranks = [_ranks(each[known]) for each in (numbers, labels)]
            if known.sum() < FEWEST_ROWS or not all(map(np.ptp, ranks)) or len(self.columns) < 2:
                return False
            return abs(np.corrcoef(ranks[0], ranks[1])[0, 1]) >= SAME_NUMBERS
        codes = self._codes(name, self._all)
        if not 1 < codes.max() + 1 <= min(2 * len(np.unique(labels)), len(codes) // 2):
            return False
        return min(_agreement(labels, codes), _agreement(codes, labels)) >= NEARLY_ALL

    def _codes(self, name: str, rows: np.ndarray) -> np.ndarray:
        table = self._values.table
        if name in table.plain:
            return np.unique(table.plain[name][rows], return_inverse=True)[1]
        return table.cells[name].iloc[rows].factorize()[0]

    def _is_memorable(self, name: str) -> bool:
        """Many values that each have one label, with nothing to go by for a value that is new."""
        codes = self._codes(name, self._rows)
        if self._labels is None or not FEWEST_ROWS <= codes.max() + 1 <= len(codes) // 2:
            return False
        labels = self._labels[self._rows]
        if self._is_regression:
            if _unexplained(pd.Series(labels), codes) > (1 - NEARLY_ALL) / 2:
                return False
        elif _agreement(labels, codes) < NEARLY_ALL:
            return False
        if (kind := self._values.kind(name, self._rows)) != "number":
            return kind == "category"
        firsts = np.unique(self._values.numbers(name)[self._rows], return_index=True)[1]
        return self._likeness_of_neighbours(labels[firsts]) < 0.3

    def _follows_dates(self, name: str) -> bool:
        first = self._values.table.texts[name][0].as_py()
        if self._labels is None or not re.fullmatch(notation.DATE, first):
            return False
        if self._values.kind(name, self._rows) != "date" or len(self._rows) < 5 * FEWEST_ROWS:
            return False
        days = self._values.numbers(name, "date")[self._rows]
        order = np.lexsort((np.random.default_rng(0).random(len(days)), days))
        return self._likeness_of_neighbours(self._labels[self._rows][order]) > 0.5

    def _likeness_of_neighbours(self, labels: np.ndarray) -> float:
        """0 if they are as alike as any two, and 1 if they are equal."""
        if self._is_regression:
            apart, usual = np.square(np.diff(labels)).mean(), 2 * labels.var()
        else:
            shares = np.unique(labels, return_counts=True)[1] / len(labels)
            apart, usual = (np.diff(labels) != 0).mean(), 1 - np.square(shares).sum()
        return float(1 - apart / usual) if usual > 0 else 0.0


def _agreement(codes: np.ndarray, by: np.ndarray) -> float:
    """1 if `by` settles `codes`, and 0 if it says no more than their commonest value does."""
    kinds, commonest = codes.max() + 1, np.zeros(by.max() + 1, int)
    pairs, counts = np.unique(by * kinds + codes, return_counts=True)
    np.maximum.at(commonest, pairs // kinds, counts)
    errors = len(codes) - commonest.sum()
    blind_errors = len(codes) - np.bincount(codes).max()
    return float(1 - errors / blind_errors) if blind_errors >= FEWEST_ROWS // 4 else 0.0


def _ranks(numbers: np.ndarray) -> np.ndarray:
    ordered = np.sort(numbers)
    return ordered.searchsorted(numbers) + ordered.searchsorted(numbers, "right")
