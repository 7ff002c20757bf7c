"""What a rate costs, and how it is spent."""

from itertools import pairwise

import pytest
import torch
from torch import nn

from prunery.core.mac_counter import count_macs
from prunery.models.networks import Perceptron, ResNet8
from tests.compressors.channels.bench import pruner

RATES = [0.05, 0.075, 0.1, 0.2, 0.3, 0.5, 0.7, 0.8, 0.825, 0.85, 0.9, 0.95]


def even_macs(rate):
    """Of the perceptron below with that fraction gone from each hidden layer."""
    sizes = [16, 256 * (1 - rate), 128 * (1 - rate), 256 * (1 - rate), 10]
    return sum(fan_in * fan_out for fan_in, fan_out in pairwise(sizes))


@pytest.mark.parametrize("multiple", [1, 8, 16])
def test_each_rate_lands_just_under_an_even_cut_and_only_removes(multiple):
    torch.manual_seed(0)
    inputs = (torch.randn(256, 16),)
    pruning, child = pruner(Perceptron((16,), 10, (256, 128, 256)), inputs, multiple=multiple)
    for rate in RATES:
        parent, child = child, pruning.cut(child, rate)
        assert even_macs(rate + 0.025) < count_macs(child.network, inputs) <= even_macs(rate)
        assert pruning.identity(child) != pruning.identity(parent)
        assert child.rate == rate
        pairs = zip(pruning.describe(parent).widths, pruning.describe(child).widths, strict=True)
        for old, new in pairs:
            assert new.before * (1 - rate) / 4 <= new.after <= old.after
            assert new.after % multiple == 0 or new.after < 4 * multiple


def test_a_residual_network_keeps_widths_that_a_cpu_runs_well():
    torch.manual_seed(0)
    pruning, baseline = pruner(ResNet8((1, 12, 12), 10), (torch.randn(16, 1, 12, 12),))
    widths = pruning.describe(pruning.cut(baseline, 0.3)).widths
    assert len(widths) == 9
    assert all(width.after % 8 == 0 for width in widths)


def test_macs_are_taken_where_they_matter_least_but_no_layer_is_emptied():
    class TwoPaths(nn.Module):
        def __init__(self):
            super().__init__()
            self.loud, self.faint = (Perceptron((64,), 10, (256,)) for _ in range(2))

        def forward(self, x):
            return self.loud(x) + 1e-4 * self.faint(x)

    torch.manual_seed(0)
    pruning, baseline = pruner(TwoPaths(), (torch.randn(512, 64),))
    body = pruning.cut(baseline, 0.25).network.body
    assert (body.loud.fc1.out_features, body.faint.fc1.out_features) == (256, 128)
    assert pruning.cut(baseline, 0.75).network.body.faint.fc1.out_features == 48
    assert pruning.cut(baseline, 0.999).network.body.faint.fc1.out_features == 1


def test_rate_zero_changes_nothing():
    pruning, baseline = pruner(Perceptron((16,), 10, (32,)), (torch.randn(8, 16),))
    child = pruning.cut(baseline, 0.0)
    torch.testing.assert_close(child.network.state_dict(), baseline.network.state_dict())
