"""A lifted model is the original: the same outputs, layers, training and pruning."""

from copy import deepcopy

import pytest
import torch
from torch import nn

from prunery import export_model
from prunery.core.mac_counter import count_macs
from prunery.models.pt2.reader import read_pt2
from tests.architectures import ARCHITECTURES, Net
from tests.compressors.channels.bench import masked, pruner, replayed
from tests.models.pt2.archives import Varied, assert_same_outputs, save
from tests.models.pt2.operations import FAMILIES, Family, Using


def lift(module, inputs, folder, **how):
    return read_pt2(save(module, inputs, folder / "model.pt2", **how)).body


def layers(module):
    return {
        name: repr(layer)
        for name, layer in module.named_modules()
        if type(layer).__module__.startswith("torch.nn") and hasattr(layer, "weight")
        if "out_proj" not in name
    }


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_an_architecture_is_lifted_unchanged_and_still_shrinks(name, tmp_path):
    module, inputs = ARCHITECTURES[name](samples=8)
    body = lift(module, inputs, tmp_path)
    assert_same_outputs(body, module, inputs)
    assert body.state_dict().keys() == module.state_dict().keys()
    pruning, baseline = pruner(body, inputs)
    cut = pruning.cut(baseline, 0.4)
    assert count_macs(cut.network, inputs) <= 0.8 * count_macs(baseline.network, inputs)


@pytest.mark.parametrize(
    ("name", "batch"),
    [(name, None) for name in FAMILIES]
    + [(name, 1) for name in ("images", "sequences", "attention", "indexing")],
)
def test_ordinary_layers_and_methods_are_lifted(name, batch, tmp_path):
    torch.manual_seed(0)
    shape, cases = FAMILIES[name]()
    family, x = Family(cases).eval(), torch.randn(5, *shape)
    if batch is None:
        pt2 = read_pt2(export_model(family, x, tmp_path / "model.pt2"))
    else:
        pt2 = read_pt2(save(family, (x,), tmp_path / "model.pt2", batch=batch))
    with torch.no_grad():
        lifted = dict(zip(pt2.signature.output_names, pt2.body(x), strict=True))
        torch.testing.assert_close(lifted, family(x), check_dtype=False, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "how"),
    [
        ("channel_shuffle", {"batch": 1}),
        ("transformer_encoder", {"batch": 2}),
        ("hard_coded_view", {"batch": 4, "decomposed": True}),
        ("layer_norm", {"decomposed": True}),
    ],
)
def test_other_ways_of_exporting_give_the_same_layers_for_any_batch(name, how, tmp_path):
    module, inputs = ARCHITECTURES[name](samples=7)
    body = lift(module, inputs, tmp_path, **how)
    assert_same_outputs(body, module, inputs)
    assert_same_outputs(body, module, [tensor[:1] for tensor in inputs])
    assert layers(body) == layers(module)


@pytest.mark.parametrize("exported_in_training", [False, True])
def test_a_lifted_model_trains_as_the_original_does(exported_in_training, tmp_path):
    module, inputs = ARCHITECTURES["perceptron"]()
    lifted = lift(deepcopy(module).train(exported_in_training), inputs, tmp_path)
    assert_same_outputs(lifted, module, inputs)
    copied, untouched = deepcopy(lifted), deepcopy(module)
    for model in (module, copied):
        torch.manual_seed(0)
        model.train()(*inputs).square().sum().backward()
        torch.optim.SGD(model.parameters(), 0.1).step()
    torch.testing.assert_close(copied.state_dict(), module.state_dict())
    assert_same_outputs(lifted, untouched, inputs)


def test_frozen_half_precision_weights_become_trainable_float32(tmp_path):
    module = nn.Linear(4, 2).half().requires_grad_(False)
    body = lift(module, (torch.ones(2, 4).half(),), tmp_path)
    assert {(p.dtype, p.requires_grad) for p in body.parameters()} == {(torch.float32, True)}
    assert_same_outputs(body, module.float(), (torch.randn(3, 4),))


def test_tied_weights_stay_tied(tmp_path):
    module = nn.Sequential(nn.Embedding(5, 3), nn.Linear(3, 5))
    module[1].weight = module[0].weight
    body = deepcopy(lift(module, (torch.ones(2, 4).long(),), tmp_path))
    assert layers(body) == layers(module)
    assert body.get_parameter("0.weight") is body.get_parameter("1.weight")


def test_a_model_that_changes_its_input_leaves_the_callers_batch_alone(tmp_path):
    x = torch.ones(2, 3)
    body = lift(Using(lambda m, x: x.sub_(1) + 5), (x,), tmp_path)
    assert body(x).eq(5).all() and x.eq(1).all()


def test_other_dynamic_sizes_stay_dynamic(tmp_path):
    def run(m, x):
        batch, _, height, width = x.shape
        halved = nn.functional.interpolate(m.conv(x), (height // 2, width // 2 + 1))
        return halved.reshape(batch, 2, 2, -1).mean(3) / (height * width) ** 0.5

    module, free = Using(run, conv=nn.Conv2d(3, 4, 1)), torch.export.Dim.DYNAMIC
    dynamic = [{0: free, 2: free, 3: free}]
    program = torch.export.export(module, (torch.randn(2, 3, 8, 6),), dynamic_shapes=dynamic)
    torch.export.save(program, tmp_path / "model.pt2")
    pt2 = read_pt2(tmp_path / "model.pt2")
    assert pt2.signature.inputs[0].shape == [None, 3, None, None]
    assert_same_outputs(pt2.body, module, (torch.randn(3, 3, 11, 14),))


def test_a_lifted_model_can_be_exported_and_lifted_again(tmp_path):
    module, inputs = Varied().eval(), (torch.randn(5, 2, 4, 4),)
    path = export_model(lift(module, inputs, tmp_path, batch=1), inputs, tmp_path / "again.pt2")
    assert_same_outputs(torch.export.load(path).module(), module, inputs)
    again = read_pt2(path).body
    assert_same_outputs(again, module, inputs)
    assert layers(again) == layers(module)


def padded_attention(need_weights, attn_mask):
    def run(m, x, padding):
        masks = {"key_padding_mask": padding, "attn_mask": attn_mask(x)}
        return m.attend(x, x, x, need_weights=need_weights, **masks)[0]

    module = Net(run, attend=nn.MultiheadAttention(32, 4, batch_first=True)).eval()
    return module, (torch.randn(16, 6, 32), torch.arange(6) >= torch.randint(1, 7, (16, 1)))


@pytest.mark.parametrize("batch", [None, 1])
@pytest.mark.parametrize("need_weights", [False, True])
@pytest.mark.parametrize("attn_mask", [lambda x: None, lambda x: torch.ones(6, 6).triu(1).bool()])
def test_heads_are_cut_under_a_padding_mask(attn_mask, need_weights, batch, tmp_path):
    module, inputs = padded_attention(need_weights, attn_mask)
    body = lift(module, inputs, tmp_path, batch=batch)
    assert_same_outputs(body, module, inputs)
    pruning, baseline = pruner(body, inputs)
    (cut,) = pruning.cut(baseline, 0.5).cuts
    narrow = replayed(body, [cut]).network.body
    assert narrow.attend.in_proj_weight.shape == (3 * 16, 32)
    assert_same_outputs(narrow, masked(module, cut), inputs)
    assert_same_outputs(narrow, masked(module, cut), [tensor[:1] for tensor in inputs])


@pytest.mark.parametrize("need_weights", [False, True])
def test_a_mask_for_each_head_is_kept(need_weights, tmp_path):
    ahead = torch.stack([torch.ones(6, 6).triu(head + 1).bool() for head in range(4)])
    module, inputs = padded_attention(need_weights, lambda x: ahead.repeat(x.shape[0], 1, 1))
    assert_same_outputs(lift(module, inputs, tmp_path), module, inputs)
