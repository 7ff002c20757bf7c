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
