"""Every kind of architecture really shrinks, and its cut equals the same channels masked."""

from copy import deepcopy
from functools import cache

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from prunery.core.mac_counter import count_macs
from prunery.spec.cuts import Cut
from tests.architectures import ARCHITECTURES
from tests.compressors.channels.bench import candidate, masked, pruner, replayed

NORMS_OVER_CHANNELS = {"group_norm", "layer_norm", "hand_written_norm", "permutes"}


@cache
def cut_twice(name):
    module, inputs = ARCHITECTURES[name](32)
    pruning, baseline = pruner(module, inputs)
    return pruning, baseline, pruning.cut(pruning.cut(baseline, 0.2), 0.4), inputs


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_it_shrinks_by_a_fifth_keeps_its_outputs_and_trains(name):
    pruning, baseline, child, inputs = cut_twice(name)
    removed = 1 - count_macs(child.network, inputs) / count_macs(baseline.network, inputs)
    assert removed > 0.2
    assert pruning.describe(child).removed == pytest.approx(removed, abs=1e-3)
    assert type(child.network.body) is type(baseline.network.body)

    network = deepcopy(child.network).train()
    outputs = network(*inputs)
    assert [out.shape for out in outputs] == [out.shape for out in baseline.network(*inputs)]
    sum(out.square().sum() for out in outputs).backward()
    assert all(weights.grad.isfinite().all() for weights in network.parameters())


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_stored_cuts_and_weights_rebuild_it_from_a_fresh_copy(name):
    _, _, child, inputs = cut_twice(name)
    stored = [Cut.model_validate_json(cut.model_dump_json()) for cut in child.cuts]
    fresh = replayed(ARCHITECTURES[name]()[0], stored)
    fresh.network.load_state_dict(child.network.state_dict())
    assert repr(fresh.network) == repr(child.network)
    torch.testing.assert_close(fresh.network(*inputs), child.network(*inputs))


@pytest.mark.parametrize("name", sorted(ARCHITECTURES.keys() - NORMS_OVER_CHANNELS))
def test_a_cut_equals_the_same_channels_masked(name):
    _, baseline, child, inputs = cut_twice(name)
    parent = replayed(baseline.network.body, child.cuts[:1]).network.body
    cut = replayed(parent, child.cuts[1:])
    reference = candidate(masked(parent, child.cuts[1]))
    torch.testing.assert_close(cut.network(*inputs), reference.network(*inputs))


@pytest.mark.parametrize("groups", [1, 4])
def test_a_norm_takes_its_statistics_over_the_kept_channels(groups):
    torch.manual_seed(0)
    norm = nn.LayerNorm(32) if groups == 1 else nn.GroupNorm(groups, 32)
    first, last, x = nn.Linear(12, 32), nn.Linear(32, 5), torch.randn(64, 12)
    nn.init.normal_(norm.weight)
    pruning, baseline = pruner(nn.Sequential(first, norm, last), (x,))
    (cut,) = pruning.cut(baseline, 0.5).cuts

    mask = torch.ones(32)
    mask[cut.details["removals"][0]["removed"]] = 0
    hidden, weights = first(x).view(64, groups, -1), mask.view(groups, -1) / (16 / groups)
    centred = hidden - (hidden * weights).sum(2, keepdim=True)
    scaled = centred / ((centred**2 * weights).sum(2, keepdim=True) + norm.eps).sqrt()
    expected = last((scaled.flatten(1) * norm.weight + norm.bias) * mask)
    torch.testing.assert_close(replayed(baseline.network.body, [cut]).network(x)[0], expected)


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_layers_describe_their_new_widths(name):
    for layer in cut_twice(name)[2].network.modules():
        if isinstance(layer, nn.Linear):
            assert layer.weight.shape == (layer.out_features, layer.in_features)
        elif isinstance(layer, nn.Conv1d | nn.Conv2d):
            assert layer.weight.shape[:2] == (layer.out_channels, layer.in_channels / layer.groups)
        elif isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d):
            assert layer.running_var.shape == (layer.num_features,)


def test_tied_weights_stay_tied():
    body = cut_twice("tied_weights")[2].network.body
    assert body[2].weight is body[4].weight
    assert len(body[2].weight) < 32


def test_a_hard_coded_view_keeps_only_the_layer_before_it_whole():
    pruning, _, child, _ = cut_twice("hard_coded_view")
    structure = pruning.describe(child)
    reasons = {whole.layer: whole.reason for whole in structure.left_whole}
    assert reasons.keys() == {"b.0", "fc2"}
    assert "[-1, 256]" in reasons["b.0"]
    assert "outputs" in reasons["fc2"]
    assert [width.layer for width in structure.widths] == ["a.0", "fc1"]


def test_weights_used_through_plain_functions_are_cut():
    class Functional(nn.Module):
        def __init__(self):
            super().__init__()
            self.a, self.b, self.c, self.bias = (
                nn.Parameter(torch.randn(shape)) for shape in ((12, 32), (24, 32), (5, 24), (32,))
            )

        def forward(self, x):
            return F.linear(((x @ self.a + self.bias).relu() @ self.b.T).relu(), self.c)

    pruning, baseline = pruner(Functional(), (torch.randn(64, 12),))
    structure = pruning.describe(pruning.cut(baseline, 0.7))
    assert [(w.layer, w.after < w.before) for w in structure.widths] == [("a", True), ("b", True)]
