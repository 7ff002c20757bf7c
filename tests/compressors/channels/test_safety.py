"""Models that cannot be cut everywhere are cut where they can be, and say why not elsewhere."""

from copy import deepcopy

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from prunery.spec.errors import InputError
from tests.architectures import ARCHITECTURES, Net
from tests.compressors.channels.bench import TensorFeed, masked, pruner, replayed


@pytest.fixture
def x():
    torch.manual_seed(0)
    return torch.randn(64, 12)


def around(middle, **parts):
    """`middle` acts on the 32 outputs of `a`. The 24 of `b` are always safe to cut."""

    def run(m, x):
        return m.out(m.b(middle(m, m.a(x))).relu())

    return Net(run, a=nn.Linear(12, 32), b=nn.Linear(32, 24), out=nn.Linear(24, 5), **parts)


def written_in_place(m, h):
    out = torch.zeros(len(h), 32)
    out[:, :] = h
    return out


NEEDS_ALL_32 = {
    "softmax": lambda m, h: h.softmax(1),
    "scaled by its width": lambda m, h: h / h.shape[1] ** 0.5,
    "added to its neighbour": lambda m, h: h + h.roll(1, 1),
    "sorted": lambda m, h: h.sort(1).values,
    "local response": lambda m, h: F.local_response_norm(h[..., None], 5, alpha=1.0)[..., 0],
    "fixed constant": lambda m, h: h * torch.linspace(1, 2, 32),
    "one channel picked": lambda m, h: h * h[:, 3, None],
    "fixed split": lambda m, h: torch.cat(h.split([20, 12], 1)[::-1], 1),
    "fourier": lambda m, h: torch.fft.fft(h).real,
    "written in place": written_in_place,
    "fixed size in training": lambda m, h: h * torch.rand(32) if m.training else h,
}


@pytest.mark.parametrize("name", NEEDS_ALL_32)
def test_a_group_that_cannot_be_cut_is_left_whole_with_a_reason(name, x):
    pruning, baseline = pruner(around(NEEDS_ALL_32[name]), (x,))
    child = pruning.cut(baseline, 0.5)
    body = child.network.body
    assert (body.a.out_features, body.b.out_features) == (32, 12)
    assert [whole.layer for whole in pruning.describe(child).left_whole] == ["a", "out"]
    expected = masked(baseline.network.body, child.cuts[0])(x)
    torch.testing.assert_close(replayed(baseline.network.body, child.cuts).network(x)[0], expected)


def test_a_fault_that_the_outputs_hide_is_still_found(x):
    module = around(NEEDS_ALL_32["scaled by its width"])
    module.b.weight.data *= 1e-6
    pruning, baseline = pruner(module, (x,))
    assert [width.layer for width in pruning.describe(baseline).widths] == ["b"]


def test_a_group_that_fails_only_at_some_width_is_spared_then(x):
    def needs_over_eight(m, h):
        assert h.shape[1] > 8, "too narrow"
        return h

    pruning, baseline = pruner(around(needs_over_eight), (x,))
    child = pruning.cut(baseline, 0.9)
    assert child.network(x)[0].shape == (64, 5)
    assert child.network.body.b.out_features < 8
    reasons = {whole.layer: whole.reason for whole in pruning.describe(child).left_whole}
    assert "too narrow" in reasons["a"]


def test_a_head_that_runs_only_in_training_is_cut_too(x):
    def run(m, x):
        hidden = m.a(x).relu()
        return (m.out(hidden), m.aux(hidden)) if m.training else m.out(hidden)

    module = Net(run, a=nn.Linear(12, 32), out=nn.Linear(32, 5), aux=nn.Linear(32, 3))
    pruning, baseline = pruner(module, (x,))
    network = pruning.cut(baseline, 0.5).network
    assert network.body.aux.in_features == 16
    assert [out.shape[1] for out in network.train()(x)] == [5, 3]


def test_a_branch_that_the_trace_did_not_take_still_runs(x):
    module = around(lambda m, h: m.rare(h) if h.abs().max() > 100 else h, rare=nn.Linear(32, 32))
    pruning, baseline = pruner(module, (x,))
    network = pruning.cut(baseline, 0.5).network
    assert network.body.b.out_features == 12
    assert network(1000 * x)[0].shape == (64, 5)


def test_features_that_are_also_an_output_keep_their_width(x):
    def run(m, x):
        features = m.b(m.a(x).relu()).relu()
        return {"scores": m.out(features), "features": F.normalize(features)}

    module = Net(run, a=nn.Linear(12, 32), b=nn.Linear(32, 24), out=nn.Linear(24, 5))
    pruning, baseline = pruner(module, (x,))
    body = pruning.cut(baseline, 0.5).network.body
    assert (body.a.out_features, body(x)["features"].shape[1]) == (16, 24)


def test_layers_of_other_kinds_are_named(x):
    module = around(lambda m, h: m.paired(h, h), paired=nn.Bilinear(32, 32, 32))
    pruning, baseline = pruner(module, (x,))
    structure = pruning.describe(pruning.cut(baseline, 0.5))
    assert {whole.layer for whole in structure.left_whole} == {"a", "out", "paired"}
    assert [width.layer for width in structure.widths] == ["b"]


def test_a_model_with_nothing_to_cut_is_a_warning(x):
    pruning, baseline = pruner(nn.Linear(12, 5), (x,))
    structure = pruning.describe(baseline)
    assert not pruning.can_cut
    assert (structure.removed, structure.widths) == (0, [])
    assert [warning.code for warning in structure.warnings] == ["nothing_to_prune"]


@pytest.mark.parametrize("middle", [lambda m, h: h.relu(), lambda m, h: h.detach().relu()])
def test_frozen_layers_are_cut_and_stay_frozen(middle, x):
    pruning, baseline = pruner(around(middle).requires_grad_(False), (x,))
    body = pruning.cut(baseline, 0.7).network.body
    assert body.a.out_features < 32
    assert not any(weights.requires_grad for weights in body.parameters())


def test_inputs_that_are_not_batches_are_taken_as_they_come(x):
    def run(m, nodes, edges):
        hidden = m.a(nodes).relu()
        return m.out(torch.zeros_like(hidden).index_add(0, edges[0], hidden[edges[1]]))

    module, edges = Net(run, a=nn.Linear(12, 32), out=nn.Linear(32, 5)), torch.randint(64, (2, 99))
    pruning, baseline = pruner(module, (), feed=TensorFeed((x, edges), batch_size=64))
    assert pruning.cut(baseline, 0.5).network.body.a.out_features == 16


def test_a_cut_is_repeatable_and_disturbs_nothing():
    module, inputs = ARCHITECTURES["perceptron"](64)
    before, children = deepcopy(module.state_dict()), []
    for seed, batch_size in ((1, None), (2, 1)):
        state = torch.manual_seed(seed).get_state()
        pruning, baseline = pruner(module, inputs, feed=TensorFeed(inputs, batch_size))
        children.append(pruning.cut(baseline, 0.5))
        assert torch.equal(torch.get_rng_state(), state)
    assert children[0].cuts == children[1].cuts
    torch.testing.assert_close(*(c.network.state_dict() for c in children), rtol=0, atol=0)
    torch.testing.assert_close(module.state_dict(), before, rtol=0, atol=0)


@pytest.mark.parametrize("scope", ["b", "b.1", "[b].*"])
def test_an_ignored_scope_keeps_its_width_and_so_does_all_that_is_added_to_it(scope):
    module, inputs = ARCHITECTURES["residual"](16)
    pruning, baseline = pruner(module, inputs, ignored=[scope])
    child = pruning.cut(baseline, 0.7)
    body = child.network.body
    assert (body.b[0].out_channels, body.stem[0].out_channels) == (16, 16)
    assert body.a[0].out_channels < 24
    reasons = {whole.layer: whole.reason for whole in pruning.describe(child).left_whole}
    assert "ignored_scopes" in reasons["stem.0"]


def test_a_scope_that_matches_nothing_is_refused_with_the_nearest_name():
    with pytest.raises(InputError, match=r"'stme'.*Did you mean 'stem'") as refusal:
        pruner(*ARCHITECTURES["residual"](), ignored=["stme"])
    assert refusal.value.field == "compression.ignored_scopes"


def test_cuts_are_refused_by_another_model_and_by_one_already_cut():
    pruning, baseline = pruner(*ARCHITECTURES["perceptron"](16))
    child = pruning.cut(baseline, 0.5)
    for module in (ARCHITECTURES["gates"]()[0], child.network.body):
        with pytest.raises(InputError, match="made for another model"):
            replayed(module, child.cuts)
