import csv

import pytest

from prunery.reporting.csv_rows import csv_lines, record_lines
from prunery.spec.progress import Round, Step
from tests.reporting.samples import sample_report


@pytest.mark.parametrize("formula", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "\r=1", "  =1"])
def test_a_formula_stays_text(formula):
    assert list(csv.reader(csv_lines([[formula]]))) == [["'" + formula]]


def test_other_cells_come_back_unchanged():
    row = ['a,"b"\nc', "Кошка", "-1", "a=b", -0.5, None]
    assert list(csv.reader(csv_lines([row]))) == [['a,"b"\nc', "Кошка", "-1", "a=b", "-0.5", ""]]


def test_records_keep_every_field_at_full_precision():
    report = sample_report()
    rows = csv.DictReader(record_lines(Step, report.steps))
    assert [Step(**{k: v for k, v in row.items() if v}) for row in rows] == report.steps
    rounds = list(csv.DictReader(record_lines(Round, report.rounds)))
    assert (rounds[0]["clients"], rounds[1]["left_out"]) == ("[1, 4]", '{"3": "plain"}')


def test_no_records_still_have_a_header():
    assert next(csv.reader(record_lines(Step, [])))[:3] == ["index", "phase", "rate"]
