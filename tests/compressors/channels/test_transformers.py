"""Attention heads and feed-forward widths of Hugging Face models."""

import pytest
import torch
import transformers as hub

from tests.compressors.channels.bench import candidate, masked, pruner, replayed

SIZES = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
SIZES |= {"intermediate_size": 64, "initializer_range": 0.2}
MODELS = {
    "bert": lambda: hub.BertForSequenceClassification(hub.BertConfig(vocab_size=50, **SIZES)),
    "roberta, eager": lambda: hub.RobertaForSequenceClassification(
        hub.RobertaConfig(vocab_size=50, attn_implementation="eager", **SIZES)
    ),
    "distilbert": lambda: hub.DistilBertForSequenceClassification(
        hub.DistilBertConfig(
            vocab_size=50, dim=32, n_layers=2, n_heads=4, hidden_dim=64, initializer_range=0.2
        )
    ),
    "vit": lambda: hub.ViTForImageClassification(
        hub.ViTConfig(image_size=8, patch_size=4, **SIZES)
    ),
}


def example(name, samples, length):
    if name == "vit":
        return (torch.randn(samples, 3, 8, 8),)
    mask = torch.arange(length) < torch.randint(2, length + 1, (samples, 1))
    return torch.randint(3, 50, (samples, length)), mask.long()


@pytest.mark.parametrize("name", MODELS)
def test_removing_heads_equals_masking_them(name):
    torch.manual_seed(0)
    module = MODELS[name]().eval()
    pruning, baseline = pruner(module, example(name, 32, 7))
    child = pruning.cut(baseline, 0.6)

    shrunk = [width for width in pruning.describe(child).widths if width.after < width.before]
    assert {(width.before, width.unit) for width in shrunk} >= {(4, "heads"), (64, "channels")}
    inputs = example(name, 3, 11)
    torch.testing.assert_close(
        replayed(module, child.cuts).network(*inputs),
        candidate(masked(module, child.cuts[0])).network(*inputs),
    )


def test_the_head_count_is_not_stale():
    pruning, baseline = pruner(MODELS["bert"]().eval(), example("bert", 16, 7))
    for layer in pruning.cut(baseline, 0.8).network.body.bert.encoder.layer:
        attention = layer.attention.self
        assert attention.query.out_features == attention.all_head_size < 32
        assert attention.num_attention_heads * 8 == attention.all_head_size
