"""A trained model that would get other inputs or labels than in its training is refused."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

from prunery import InputError, export_model
from prunery.jobs.checking import check_job
from prunery.spec.job import parse_job
from prunery.trainer.diagnosis import better_order
from tests.architectures import Net

NAMES = ["dark", "dim", "light", "bright"]
LABELS = np.arange(600) % 4


def check(folder, data, budget=None, **dataset):
    job = {
        "model": {"path": "net.pt2"},
        "dataset": {"path": data, **dataset},
        "budget": budget or {},
    }
    return check_job(parse_job(job), lambda source: Path(folder, source.path))


def upload(folder, inputs, labels=LABELS):
    inputs = torch.as_tensor(inputs, dtype=torch.float32)
    model = nn.Sequential(nn.Flatten(), nn.Linear(inputs[0].numel(), 4))
    scale = inputs.std()
    optimizer = torch.optim.LBFGS(model.parameters(), max_iter=60, line_search_fn="strong_wolfe")

    def loss():
        optimizer.zero_grad()
        value = nn.functional.cross_entropy(model(inputs / scale), torch.as_tensor(labels))
        value.backward()
        return value

    optimizer.step(loss)
    model[1].weight.data /= scale
    export_model(model, inputs[:2], folder / "net.pt2")


@pytest.fixture
def pixels(tmp_path):
    """The class is the brightness of the red channel. Returned on the 0..1 scale."""
    images = np.random.default_rng(0).normal(120, 12, (600, 3, 2, 2))
    images[:, 0] += 30 * LABELS[:, None, None] - 45
    images = images.astype(np.uint8)
    np.savez(tmp_path / "images.npz", x=images.transpose(0, 2, 3, 1), y=np.array(NAMES)[LABELS])
    return images / 255


def test_classes_in_another_order_are_refused_with_the_right_one(tmp_path, pixels):
    upload(tmp_path, pixels)

    with pytest.raises(InputError, match=r"\[dark, dim, light, bright\]") as refusal:
        check(tmp_path, "images.npz")
    assert refusal.value.field == "dataset.classes"
    assert check(tmp_path, "images.npz", classes=NAMES).budgets[0].baseline > 0.9


@pytest.mark.parametrize(
    ("answer_of", "found"),
    [
        ([0, 1, 2, 3, 4, 5], None),
        ([0, 1, 2, 3, 5, 4], [0, 1, 2, 3, 5, 4]),
        ([1, 2, 3, 4, 5, 0], [1, 2, 3, 4, 5, 0]),
        ([0, 1, 2, 3, 5, 5], None),
        ([3, 3, 3, 3, 3, 3], None),
    ],
    ids=["right", "two swapped", "shifted", "two confused", "constant"],
)
def test_only_a_change_of_order_counts_as_one(answer_of, found):
    rng, labels = np.random.default_rng(0), np.arange(300) % 6
    answers = np.where(
        rng.random(300) < 0.8, np.array(answer_of)[labels], rng.integers(6, size=300)
    )
    order = better_order(labels, answers, 6)

    assert (None if order is None else order.tolist()) == found


@pytest.mark.parametrize(
    ("in_training", "steps"),
    [
        (lambda x: (x - 0.47) / 0.09, {"mean": [0.47], "std": [0.09]}),
        (lambda x: (x - 0.5) / 0.5, {"mean": [0.5], "std": [0.5]}),
        (lambda x: x * 255, {"std": [1 / 255]}),
        (lambda x: x[:, ::-1].copy(), {"channel_order": "bgr"}),
    ],
    ids=["standardised", "from -1 to 1", "up to 255", "blue first"],
)
def test_pixels_on_another_scale_are_refused_until_it_is_named(
    tmp_path, pixels, in_training, steps
):
    upload(tmp_path, in_training(pixels))

    with pytest.raises(InputError, match=r"dataset\.preprocessing") as refusal:
        check(tmp_path, "images.npz", classes=NAMES)
    assert refusal.value.field == "dataset.preprocessing"
    named = check(tmp_path, "images.npz", classes=NAMES, preprocessing=steps)
    assert named.budgets[0].baseline > 0.9


def test_a_table_that_the_model_expects_standardised_is_refused(tmp_path):
    x = np.random.default_rng(0).normal([50, 7], [2, 1], (600, 2)) + np.outer(LABELS, [10, 0])
    pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "label": LABELS}).to_csv(
        tmp_path / "t.csv", index=False
    )
    upload(tmp_path, (x - x.mean(0)) / x.std(0))

    with pytest.raises(InputError, match=r"dataset\.standardize"):
        check(tmp_path, "t.csv")
    assert check(tmp_path, "t.csv", standardize=True).budgets[0].baseline > 0.9


def test_a_scaling_that_always_answers_the_budgets_class_is_no_rival(tmp_path):
    x = np.random.default_rng(0).normal(size=(600, 2)) + np.outer(LABELS, [2, 0]) + 5
    np.savez(tmp_path / "rows.npz", x=x.astype(np.float32), y=LABELS)
    upload(tmp_path, x)

    (budget,) = check(tmp_path, "rows.npz", {"metric": "recall", "class": "3"}).budgets
    assert 0.6 < budget.baseline < 1


def test_a_scaling_that_a_model_of_ids_cannot_take_is_no_rival(tmp_path):
    table = nn.Embedding.from_pretrained(torch.eye(4), freeze=False)
    x = np.column_stack([LABELS, np.arange(600)]).astype(np.float32)
    model = Net(lambda m, rows: m.table(rows[:, 0].long()), table=table)
    export_model(model, torch.from_numpy(x[:2]), tmp_path / "net.pt2")
    np.savez(tmp_path / "rows.npz", x=x, y=LABELS)

    assert check(tmp_path, "rows.npz").budgets[0].baseline == 1
