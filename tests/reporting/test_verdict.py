import pytest

from prunery.reporting import units
from prunery.reporting.verdict import verdict_sentence
from tests.reporting.samples import BASELINE, DELIVERED, DROP, NOT_MET, TRAINED, sample_report


def test_the_sentence_gives_the_gains_and_both_splits():
    assert verdict_sentence(sample_report()) == (
        "The model is 12 times smaller and 4 times faster, within the budget on validation "
        "(accuracy from 92.00% to 91.25%), and the test split agrees (from 91.00% to 90.50%)."
    )


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"test_drop": DROP | {"verdict": "outside"}}, "but the test split is outside the budget"),
        ({"test_drop": DROP | {"verdict": "inconclusive"}}, "but the test split cannot confirm"),
        ({"test_drop": None}, "no test split"),
        ({"compressed": DELIVERED.model_copy(update={"latency_ms": 3.0})}, "1.5 times slower"),
        ({"compressed": DELIVERED.model_copy(update={"latency_ms": 1.96})}, "the same speed"),
        (
            {
                "baseline": BASELINE.model_copy(update={"zipped_bytes": 600}),
                "compressed": BASELINE.model_copy(update={"zipped_bytes": 100}),
            },
            "about the same size (6 times smaller zipped)",
        ),
        (NOT_MET, "none is delivered: validation accuracy had to be 91.08% or more"),
        (
            NOT_MET | {"metric": "rmse", "higher_is_better": False, "threshold": 1234.56},
            "validation RMSE had to be 1,235 or less",
        ),
        (TRAINED, "not compressed: its accuracy is 92.00% on validation and 91.00% on the test"),
    ],
)
def test_the_sentence_does_not_flatter(changes, words):
    assert words in verdict_sentence(sample_report(**changes))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (units.size(999), "999 B"),
        (units.size(999_950), "1 MB"),
        (units.count(199_210), "199k"),
        (units.milliseconds(0.0421), "42.1 µs"),
        (units.milliseconds(1500), "1.5 s"),
        (units.duration(59.7), "1 min 0 s"),
        (units.duration(7380), "2 h 3 min"),
        (units.percent(0.1 + 0.2), "30%"),
        (units.percent(0), "0%"),
        (units.score(0.5, "recall (mae)"), "50.00%"),
        (units.score(0.5, "mae (recall)"), "0.5"),
        (units.score(-3e-7, "r2"), "-3e-07"),
        (units.drop(-1e-9, "top_5_accuracy"), "0.00 points"),
    ],
)
def test_numbers_read_in_sensible_units(text, expected):
    assert text == expected
