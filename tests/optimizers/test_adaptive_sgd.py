import math

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from prunery.optimizers.adaptive_sgd import AdaptiveSGD
from tests.optimizers.problems import NoisyNetwork, closure_of, point, three_classes


def anneal(optimizer, loss_fn, steps):
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    for _ in range(steps):
        optimizer.step(closure_of(optimizer, loss_fn))
        schedule.step()
    return loss_fn().item()


@pytest.mark.parametrize(
    ("centre", "lipschitz", "step"), [(0.0, 0.1, 0.02), (0.999, 51.2, 0.00390625)]
)
def test_the_first_step_worked_by_hand(centre, lipschitz, step):
    # The direction is a tenth of the gradient's sign, and a trial must not pass the centre:
    # 0.1 / 2L <= 1 - centre. L doubles from 0.1. The step is 4 x 0.1 / 2L, and at most 2% of x.
    x = point(1.0)
    optimizer = AdaptiveSGD([x])
    optimizer.step(closure_of(optimizer, lambda: (x - centre).square().sum()))
    assert optimizer.lipschitz == pytest.approx(lipschitz)
    assert 1 - x.item() == pytest.approx(step, rel=1e-4)


@pytest.mark.parametrize("units", [1e-3, 1.0, 1e4])
def test_it_solves_least_squares_from_zero_whatever_the_losss_units(units):
    torch.manual_seed(0)
    inputs, targets = torch.randn(64, 8), torch.randn(64, 2)
    weights = torch.zeros(2, 8, requires_grad=True)
    anneal(AdaptiveSGD([weights]), lambda: units * F.mse_loss(inputs @ weights.T, targets), 200)
    solution = torch.linalg.lstsq(inputs, targets).solution.T
    torch.testing.assert_close(weights, solution, atol=2e-3, rtol=0)


def test_weight_decay_leads_to_the_ridge_solution():
    x = point(1.0, -1.0)
    anneal(AdaptiveSGD([x], weight_decay=2.0), lambda: (x - 3).square().sum(), 400)
    assert x.tolist() == pytest.approx([1.5, 1.5], abs=1e-2)


def test_whitening_solves_correlated_inputs_sooner():
    def loss_after(whiten):
        torch.manual_seed(0)
        inputs = torch.randn(256, 1) + 0.1 * torch.randn(256, 16)
        targets, layer = inputs @ torch.randn(16, 32), nn.Linear(16, 32, bias=False)
        optimizer = AdaptiveSGD(layer.parameters(), whiten=whiten)
        return anneal(optimizer, lambda: F.mse_loss(layer(inputs), targets), 150)

    assert loss_after(True) < loss_after(False) / 10


def test_a_well_trained_batch_norm_network_stays_good():
    torch.manual_seed(0)
    network, (inputs, labels) = NoisyNetwork(), three_classes(192)
    anneal(AdaptiveSGD(network.parameters()), lambda: F.cross_entropy(network(inputs), labels), 60)
    optimizer = AdaptiveSGD(network.parameters())
    for _ in range(100):
        rows = torch.randperm(192)[:32]
        network.train()
        optimizer.step(
            closure_of(optimizer, lambda r=rows: F.cross_entropy(network(inputs[r]), labels[r]))
        )
        assert (network.eval()(inputs).argmax(1) == labels).float().mean() > 0.95


def test_the_guard_holds_where_the_loss_has_no_curvature():
    x = point(2.0, -2.0)
    optimizer = AdaptiveSGD([x], backtrack_every=1)
    for steps in range(1, 80):
        before = x[0].item()
        optimizer.step(closure_of(optimizer, lambda: -1e3 - x[0] + x[1]))
        assert x[0].item() - before == pytest.approx(2 * min(0.02 * steps, 0.5))


def test_a_loss_that_rounds_to_zero_leaves_l_alone():
    logits, label = torch.tensor([[0.5, 0.0]], requires_grad=True), torch.tensor([0])
    optimizer = AdaptiveSGD([logits], backtrack_every=1)
    optimizer.step(closure_of(optimizer, lambda: F.cross_entropy(logits, label)))
    before, lead = optimizer.lipschitz, torch.tensor([18.0, 0.0])
    for _ in range(5):
        assert (
            optimizer.step(closure_of(optimizer, lambda: F.cross_entropy(logits + lead, label)))
            == 0
        )
    assert optimizer.lipschitz == before


@pytest.mark.parametrize("factor", [0.0, math.nan, math.inf])
def test_a_batch_with_nothing_to_teach_changes_nothing(factor):
    torch.manual_seed(0)
    network, (inputs, labels) = NoisyNetwork(), three_classes()
    optimizer, before = AdaptiveSGD(network.parameters()), network.conv.weight.clone()
    optimizer.step(closure_of(optimizer, lambda: factor * network(inputs).square().mean()))
    assert torch.equal(network.conv.weight, before)
    assert anneal(optimizer, lambda: F.cross_entropy(network(inputs), labels), 40) < 0.3


def test_it_takes_sparse_gradients_and_groups_with_their_own_multiplier():
    table, still = nn.Embedding(5, 3, sparse=True), point(1.0)
    unread = table.weight[4].clone()
    optimizer = AdaptiveSGD([{"params": table.parameters()}, {"params": [still], "lr": 0.0}])
    loss = anneal(optimizer, lambda: (table(torch.arange(4)) - still).square().mean(), 150)
    assert loss < 1e-3
    assert still.item() == 1 and torch.equal(table.weight[4], unread)
