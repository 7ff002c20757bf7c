from dataclasses import replace

import numpy as np
import pytest

from prunery.spec.errors import InputError
from prunery.spec.federated import Federation
from prunery.tuning.federated.partitions import partition
from tests.tuning.federated.splits import clusters


def classes_held(split, **options):
    parts = partition(split, Federation(**options), seed=0)
    return [len(set(split.labels["output"][part])) for part in parts]


@pytest.mark.parametrize(
    "options",
    [
        {"partition": "iid", "clients": 7},
        {"partition": "iid", "clients": 203},
        {"partition": "shards", "clients": 101},
        {"partition": "dirichlet", "clients": 20},
        {"partition": "dirichlet", "clients": 203, "alpha": 1e-3},
    ],
)
def test_every_sample_has_one_client_and_no_client_is_empty(options):
    parts = partition(clusters(203), Federation(**options), seed=0)
    assert len(parts) == options["clients"]
    assert min(map(len, parts)) >= 1
    assert sorted(np.concatenate(parts)) == list(range(203))


@pytest.mark.parametrize("kind", ["iid", "shards", "dirichlet"])
def test_the_seed_decides_the_deal(kind):
    def deal(seed):
        return [list(p) for p in partition(clusters(400), Federation(partition=kind), seed)]

    assert len(deal(0)) == 100
    assert deal(0) == deal(0) != deal(1)


def test_a_client_holds_all_classes_when_iid_and_at_most_two_on_shards():
    split = clusters(2000, classes=10)
    assert set(classes_held(split, clients=10)) == {10}
    assert max(classes_held(split, clients=20, partition="shards")) == 2


def test_a_smaller_alpha_gives_each_client_fewer_classes():
    split = clusters(2000, classes=10)
    assert np.mean(classes_held(split, clients=10, partition="dirichlet", alpha=0.05)) < 5
    assert np.mean(classes_held(split, clients=10, partition="dirichlet", alpha=100)) == 10


def test_natural_clients_are_those_that_the_data_names():
    split = clusters(5, clients=np.array(["north", "east", "north", "west", "east"]))
    parts = partition(split, Federation(partition="natural"), seed=0)
    assert [list(part) for part in parts] == [[1, 4], [0, 2], [3]]


def test_shards_sort_a_regression_by_its_values():
    split = replace(clusters(8), labels={"output": np.arange(8, dtype=np.float32)[::-1, None]})
    for part in partition(split, Federation(partition="shards", clients=2), seed=0):
        assert list(part[0::2] - part[1::2]) == [1, 1]


@pytest.mark.parametrize(
    ("changes", "options", "field", "message"),
    [
        ({}, {"clients": 11}, "clients", "at most 10"),
        ({}, {"clients": 6, "partition": "shards"}, "clients", "at most 5"),
        ({}, {"partition": "natural"}, "partition", "dataset.client"),
        ({"clients": np.arange(10) % 2}, {"partition": "natural", "clients": 3}, "clients", "2 cl"),
        ({"labels": {}}, {"partition": "shards", "clients": 2}, "partition", "one label"),
        (
            {"labels": {"output": np.ones((10, 1), np.float32)}},
            {"partition": "dirichlet", "clients": 2},
            "partition",
            "one class",
        ),
    ],
)
def test_an_impossible_deal_is_refused(changes, options, field, message):
    with pytest.raises(InputError, match=message) as refusal:
        partition(replace(clusters(10), **changes), Federation(**options), seed=0)
    assert refusal.value.field == f"training.federated.{field}"
