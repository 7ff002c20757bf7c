import numpy as np
import pytest

from prunery.data.dataset import Features, Split
from prunery.data.splitting import halve, stretches
from tests.data.loaded import load, refusal, warnings


def splits(folder, y, seed=0, **arrays):
    np.savez(folder / "data.npz", x=np.zeros((len(y), 1)), y=y, **arrays)
    kinds = "values" if y.dtype.kind == "f" else "logits"
    group = "subject" if arrays else None
    dataset = load(folder, "data.npz", seed=seed, group=group, kinds=kinds)
    return dataset.train, dataset.validation, dataset.test


@pytest.mark.parametrize("seed", range(10))
def test_cuts_share_out_every_sample_and_keep_rare_classes_in_training(tmp_path, seed):
    counts = np.array([1, 2, 3, 50, *np.random.default_rng(seed).integers(1, 300, size=4)])
    y = np.repeat(np.arange(8), counts)
    train, validation, test = splits(tmp_path, y, seed)
    assert sorted([*train.rows, *validation.rows, *test.rows]) == list(range(len(y)))
    assert len(validation) == len(test) == round(len(y) / 10)
    assert set(train.labels["output"]) == set(range(8))
    assert (np.abs(np.bincount(y[validation.rows], minlength=8) - counts / 10) < 1.2).all()


def test_the_seed_alone_decides_the_cut(tmp_path):
    rows = [splits(tmp_path, np.arange(200) % 2, seed)[1].rows.tolist() for seed in (1, 1, 2)]
    assert rows[0] == rows[1] != rows[2]


def test_a_regression_cut_covers_the_range_of_targets(tmp_path):
    _, validation, _ = splits(tmp_path, np.arange(100.0))
    assert sorted(validation.labels["output"][:, 0] // 10) == list(range(10))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("groups", [8, 25, 300])
@pytest.mark.parametrize("pure", [True, False])
def test_no_group_is_parted(tmp_path, seed, groups, pure):
    rng = np.random.default_rng(seed)
    subject = rng.integers(groups, size=1000)
    parts = splits(
        tmp_path, subject % 3 if pure else rng.integers(3, size=1000), seed, subject=subject
    )
    assert sum(len(set(subject[part.rows])) for part in parts) == len(set(subject))
    assert set(parts[0].labels["output"]) == {0, 1, 2}
    assert all(50 <= len(part) <= 150 for part in parts[1:])


def test_too_few_groups_are_refused(tmp_path):
    np.savez(
        tmp_path / "data.npz", x=np.zeros((40, 1)), y=np.arange(40) % 2, subject=np.arange(40) // 20
    )
    assert refusal(tmp_path, "data.npz", group="subject").field == "dataset.group"


def test_a_held_out_group_leaves_training_and_an_absent_class_is_named(tmp_path):
    train = {"x_train": np.zeros((3, 1)), "y_train": [0, 1, 2], "subject_train": [5, 6, 7]}
    np.savez(
        tmp_path / "data.npz", **train, x_val=np.zeros((2, 1)), y_val=[0, 1], subject_val=[7, 8]
    )
    dataset = load(tmp_path, "data.npz", group="subject")
    found = warnings(dataset)
    assert dataset.train.groups.tolist() == [5, 6]
    assert "classes '2'" in found["class_not_in_validation"]


@pytest.mark.parametrize("groups", [None, np.arange(200) // 4])
def test_halves_are_stratified_and_keep_groups_whole(groups):
    labels = (np.arange(200) >= 160).astype("int64")
    first, second = halve(Split(Features(), np.arange(200), {"y": labels}, groups=groups), 0)
    assert sorted([*first.rows, *second.rows]) == list(range(200))
    assert np.bincount(first.labels["y"]).tolist() == [80, 20]
    assert groups is None or not set(first.groups) & set(second.groups)


def test_stretches_of_time_part_no_group():
    patients = np.arange(60) % 6
    held = stretches(np.arange(60.0), patients, 3)
    assert [set(patients[each]) for each in held] == [{0, 1}, {2, 3}, {4, 5}]
    assert [each.tolist() for each in stretches(np.array([3.0, 1, 2, 0]), None, 2)] == [
        [1, 3],
        [0, 2],
    ]
