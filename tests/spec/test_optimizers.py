import pytest

from prunery.spec.errors import InputError
from prunery.spec.job import parse_job
from prunery.spec.optimizers import OPTIONS_BY_NAME


def job_with(**training):
    sources = {"model": {"builtin": "mlp"}, "dataset": {"builtin": "digits"}}
    return parse_job({**sources, "training": training})


def test_a_section_without_a_name_is_for_the_default():
    options = job_with(optimizer={"momentum": 0.5}).training.optimizer
    assert (options.name, options.momentum) == ("adaptive_sgd", 0.5)


@pytest.mark.parametrize("name", OPTIONS_BY_NAME)
def test_every_optimizer_survives_being_stored(name):
    job = job_with(optimizer={"name": name})
    assert job.training.optimizer.name == name
    assert parse_job(job.model_dump(mode="json")) == job


@pytest.mark.parametrize(
    ("optimizer", "field", "remedy"),
    [
        ({"name": "AdamW"}, ".name", "'adamw'"),
        ({"name": "spokoyni"}, ".name", "'spokoiny'"),
        ({"name": ["sgd"]}, ".name", "Unknown optimizer"),
        ({"name": "sgd", "lr": -1}, ".lr", "greater than 0"),
        ({"name": "sgd", "mometum": 0.5}, ".mometum", "'momentum'"),
        ({"name": "sgd", "momentum": 0, "nesterov": True}, ".nesterov", "momentum above 0"),
        ({"name": "a2grad_uniform", "rho": 0.5}, ".rho", "Unknown key"),
        ({"name": "spokoiny", "tolerance": 0.05}, ".tolerance", "variance / lipschitz, 0.05"),
        ({"name": "spokoiny", "max_batch_size": 8}, ".min_batch_size", "max_batch_size, 8"),
        ({"lr": 0.1}, ".lr", "no learning rate"),
        ("adam", "", "{name: adam"),
    ],
)
def test_a_fault_is_located_and_explained(optimizer, field, remedy):
    with pytest.raises(InputError) as refusal:
        job_with(optimizer=optimizer)
    assert refusal.value.field == f"training.optimizer{field}"
    assert remedy in str(refusal.value)


def test_alpha_is_refused_where_it_would_be_ignored():
    with pytest.raises(InputError) as refusal:
        job_with(federated={"partition": "shards", "alpha": 0.1})
    assert refusal.value.field == "training.federated.alpha"
