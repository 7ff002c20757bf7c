import pytest

from prunery.reporting import units
from prunery.reporting.verdict import advice, verdict_sentence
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
        ({"test_drop": None, "splits": {}}, "no test split"),
        (
            {"test_drop": None, "splits": {"test": {"samples": 9, "origin": "given"}}},
            "not scored on the test",
        ),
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


def with_second_budget(**changes):
    main = sample_report().budgets[0].model_dump()
    return {"budgets": [main, main | changes], "certificate": None}


@pytest.mark.parametrize(
    ("changes", "words", "is_a_yes"),
    [
        (with_second_budget(), "the test split agrees", True),
        (with_second_budget(test_drop=DROP | {"verdict": "outside"}), "split is outside", False),
        (with_second_budget(compressed=0.9), "outside the budget on validation", False),
        ({"test_drop": DROP | {"verdict": "inconclusive"}}, "cannot confirm", True),
    ],
    ids=["both hold", "a second fails on test", "a second fails on validation", "certified"],
)
def test_the_sentence_and_the_advice_weigh_every_budget(changes, words, is_a_yes):
    report = sample_report(**changes)
    assert words in verdict_sentence(report)
    assert advice(report).is_a_yes == is_a_yes == advice(report).words.startswith("Ship it:")


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        (
            {
                "exports": [
                    {
                        "rate": 0.1,
                        "precision": "f32",
                        "validation": 0.92,
                        "passed": True,
                        "certified": False,
                    }
                ]
            },
            "could not be certified",
        ),
        (
            {"steps": [], "exports": [], "stop_reason": "target_reached"},
            "reaches the target as it is",
        ),
    ],
)
def test_with_no_model_the_true_reason_is_given(changes, words):
    assert words in verdict_sentence(sample_report(**NOT_MET | changes))


def test_a_job_that_only_aims_at_a_speed_still_answers_to_its_other_budgets():
    aimed = {"job": {"search": {"mode": "reach_target"}}}
    missed = with_second_budget(metric="macro_f1", test_drop=DROP | {"verdict": "outside"})
    assert advice(sample_report(**aimed | missed)).words.startswith("Do not ship it")
    assert "accuracy" not in verdict_sentence(sample_report(**aimed | missed | NOT_MET))
