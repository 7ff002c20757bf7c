"""Modules and loaders that only some ways of training would take."""

from copy import deepcopy

import pytest
import torch
from torch import nn

import prunery
from prunery.compressors.scopes import ignored_modules

ONE_CUT = {"initial_rate": 0.3, "target_rate": 0.3, "precision": "f32"}


class Overwriting(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.last = nn.Linear(4, 32), nn.Linear(32, 2)

    def forward(self, x):
        hidden = self.first(x).sigmoid()
        hidden -= 0.5
        return self.last(hidden)


def compressed(model, sizes, search, **more):
    inputs = [torch.randn(size, 4) for size in (*sizes, 200)]
    *train, validation = ((x, model.eval()(x).argmax(1)) for x in inputs)
    return prunery.compress(
        model,
        inputs[0],
        train_loader=train,
        validation_loader=[validation],
        compression=ONE_CUT,
        search=search,
        **more,
    ).report


def test_a_last_batch_of_one_sample_is_timed_through_a_batch_norm():
    model = nn.Sequential(nn.Linear(4, 32), nn.BatchNorm1d(32), nn.ReLU(), nn.Linear(32, 2))
    search = {"time_limit_seconds": 600, "maximal_total_epochs": 1}
    assert compressed(model, [32, 32, 1], search).steps


def test_the_users_optimizer_trains_a_model_that_overwrites_a_saved_tensor():
    report = compressed(
        Overwriting(),
        [32, 32],
        {"mode": "early_exit", "maximal_total_epochs": 1},
        training={"epochs": 1},
        configure_optimizers_fn=lambda model: torch.optim.SGD(model.parameters(), 0.01),
    )
    assert report.history


def test_a_scope_covers_the_owner_of_a_weight_that_it_shares():
    model = nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 4), nn.Linear(4, 2))
    model[1].weight = model[0].weight
    assert ignored_modules(model, ["1"]) == {"0", "1"}


def test_a_second_optimizer_is_not_taken_for_a_scheduler():
    def both(model):
        return [torch.optim.SGD(at.parameters(), 0.01) for at in (model.first, model.last)]

    with pytest.raises(prunery.InputError, match="one optimizer and one scheduler"):
        compressed(Overwriting(), [32], {}, training={"epochs": 1}, configure_optimizers_fn=both)


def test_a_class_is_compared_with_a_result_whose_only_file_is_in_int8(tmp_path):
    model, x = nn.Sequential(nn.Linear(4, 32), nn.ReLU(), nn.Linear(32, 2)), torch.randn(400, 4)
    prunery.compress(
        model,
        x,
        train_loader=[(x, model(x).argmax(1))],
        validation_loader=[(x, model(x).argmax(1))],
        compression={"algorithm": "quantization"},
        target={"runtime": "onnxruntime"},
        budget={"maximal_relative_accuracy_degradation": 20},
        out=tmp_path,
    )
    prunery.load(deepcopy(model), tmp_path)
    model[1] = nn.Tanh()
    with pytest.raises(prunery.InputError, match="than the delivered model"):
        prunery.load(model, tmp_path)
