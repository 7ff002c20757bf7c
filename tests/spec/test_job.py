import pytest

from prunery import InputError
from prunery.spec.job import parse_job


def faults(job):
    with pytest.raises(InputError) as raised:
        parse_job(job)
    return dict(line.split(": ", 1) for line in str(raised.value).splitlines())


def test_one_attempt_shows_every_fault_at_every_depth():
    found = faults(
        {
            "modle": {"builtin": "mlp"},
            "dataset": {"builtin": "digits", "lable": "y", "grupe": "id"},
            "training": {"threds": 1, "batch_size": -1},
        }
    )
    assert set(found) == {
        *("modle", "dataset.lable", "dataset.grupe"),
        *("training.threds", "training.batch_size"),
    }
    assert "Did you mean 'label'?" in found["dataset.lable"]


DIGITS = {"model": {"builtin": "mlp"}, "dataset": {"builtin": "digits"}}
FIFTY = {"maximal_absolute_accuracy_degradation": 50}


def test_a_budget_with_no_metric_is_judged_as_its_tasks():
    job = parse_job(DIGITS | {"task": "regression", "budget": FIFTY | {"also": [FIFTY]}})
    assert [each.metric for each in job.with_its_metric.allowances] == ["mae", "mae"]
    assert list(faults(DIGITS | {"budget": {"also": [FIFTY]}})) == [
        "budget.also.0.maximal_absolute_accuracy_degradation"
    ]


def test_a_class_waits_for_the_task_that_the_model_implies():
    job = parse_job(DIGITS | {"budget": {"class": "road"}})
    assert job.settled("segmentation").budget.title == "mean_iou (road)"
    with pytest.raises(InputError, match=r"budget\.class: Only these take a class"):
        job.settled("classification")
