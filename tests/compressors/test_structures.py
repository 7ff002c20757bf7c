"""Blocks, the hidden size and the vocabulary: each is cut, replayed, and still computes."""

import itertools
import json
import os
import shutil
from pathlib import Path

import numpy as np
import openvino as ov
import pandas as pd
import pytest
import torch
import transformers as hub
from tokenizers import Tokenizer, models, pre_tokenizers, trainers
from torch import nn
from torch.nn import functional as F

import prunery
from prunery.compressors.base import CutContext
from prunery.compressors.filter_pruning import Draft, FilterPruning
from prunery.core.mac_counter import count_macs
from prunery.costs.base import CostContext, Operation
from prunery.costs.latency import Latency
from prunery.costs.macs import Macs
from prunery.costs.size import Bytes
from prunery.deployed.verify import verify
from prunery.jobs.checking import check_job
from prunery.reporting.stored_result import StoredResult
from prunery.runtimes.base import LayerShape
from prunery.runtimes.openvino.runtime import OpenVino
from prunery.spec.cuts import Cut
from prunery.spec.job import parse_job
from prunery.spec.settings import Settings, Target
from tests.architectures import Net
from tests.compressors.channels.bench import TensorFeed, candidate, replayed
from tests.compressors.channels.test_transformers import MODELS, example
from tests.trainer.hosting import Killed, Recorder


class Block(nn.Module):
    """As torchvision writes it, in place."""

    def __init__(self, strength):
        super().__init__()
        self.conv1, self.conv2 = (nn.Conv2d(8, 8, 3, padding=1) for _ in range(2))
        self.norm, self.relu = nn.BatchNorm2d(8), nn.ReLU(inplace=True)
        self.norm.weight.data *= strength

    def forward(self, x):
        out = self.norm(self.conv2(self.relu(self.conv1(x))))
        out += x
        return self.relu(out)


class Inline(nn.Module):
    """No module holds a block, and a scale follows each branch."""

    def __init__(self):
        super().__init__()
        self.stem, self.out = nn.Linear(6, 16), nn.Linear(16, 3)
        self.ups, self.downs = (
            nn.ModuleList(nn.Linear(16, 16) for _ in range(3)) for _ in range(2)
        )

    def forward(self, x):
        x = self.stem(x)
        for at, (up, down) in enumerate(zip(self.ups, self.downs, strict=True)):
            x = x + [1, 0.001, 1][at] * down(F.gelu(up(x)))
        return self.out(x)


def resnet():
    blocks = (Block(strength) for strength in (1, 0.001, 1, 0.001))
    return nn.Sequential(nn.Conv2d(3, 8, 3), nn.ReLU(), *blocks, nn.Flatten(), nn.Linear(8 * 16, 3))


def pruner(module, inputs, structures, cost=None):
    settings, baseline = Settings(compression={"structures": structures}), candidate(module)
    context = CutContext(
        settings, baseline, TensorFeed(inputs), torch.device("cpu"), 8, cost or Macs()
    )
    return FilterPruning(context), baseline


def gone(pruning, child):
    return [each.layer for each in pruning.describe(child).widths if each.after == 0]


@pytest.mark.parametrize(
    ("make", "shape", "rate", "faint"),
    [
        (resnet, (3, 6, 6), 0.22, ["3.conv1 to norm", "5.conv1 to norm"]),
        (Inline, (6,), 0.15, ["ups.1 to 1"]),
    ],
)
def test_the_blocks_that_matter_least_go_and_cost_nothing(make, shape, rate, faint):
    x = torch.randn(128, *shape)
    pruning, baseline = pruner(make(), (x,), ["blocks"])
    child = pruning.cut(baseline, rate)
    assert [name.split(" ")[0] for name in gone(pruning, child)] == [
        name.split(" ")[0] for name in faint
    ]
    left = count_macs(child.network, (x,)) / count_macs(baseline.network, (x,))
    assert pruning.describe(child).removed == pytest.approx(1 - left)
    torch.testing.assert_close(child.network(x), baseline.network(x), atol=0.01, rtol=0)
    child.network.train()(x)[0].sum().backward()


@pytest.mark.parametrize(
    "structures", [["blocks"], ["hidden"], ["channels", "heads", "blocks", "hidden"]], ids=" ".join
)
@pytest.mark.parametrize("name", MODELS)
def test_a_transformer_is_cut_twice_and_rebuilt_from_a_fresh_copy(name, structures):
    inputs = example(name, 32, 7)
    pruning, baseline = pruner(MODELS[name]().eval(), inputs, structures)
    child = pruning.cut(pruning.cut(baseline, 0.2), 0.45)
    left = count_macs(child.network, inputs) / count_macs(baseline.network, inputs)
    assert left < 0.6
    assert pruning.describe(child).removed == pytest.approx(1 - left, abs=0.01)
    assert bool(gone(pruning, child)) == (structures == ["blocks"]) or len(structures) > 1
    fresh = replayed(
        MODELS[name]().eval(),
        [Cut.model_validate_json(cut.model_dump_json()) for cut in child.cuts],
    )
    fresh.network.load_state_dict(child.network.state_dict())
    torch.testing.assert_close(fresh.network(*inputs), child.network(*inputs))


class Twins(nn.Module):
    """Each branch matters, and each of its units has a near twin."""

    def __init__(self):
        super().__init__()
        self.stem, self.out = nn.Linear(6, 16), nn.Linear(16, 3)
        self.ups = nn.ModuleList(nn.Linear(16, 64) for _ in range(4))
        self.downs = nn.ModuleList(nn.Linear(64, 16) for _ in range(4))
        for up in self.ups:
            up.weight.data[32:] = up.weight.data[:32] + 0.03 * torch.randn(32, 16)
            up.bias.data[32:] = up.bias.data[:32]

    def forward(self, x):
        x = self.stem(x)
        for up, down in zip(self.ups, self.downs, strict=True):
            x = x + down(F.relu(4 * up(x)))
        return self.out(x)


@pytest.mark.parametrize("weights", [(1e9, 1e-9), (1e-9, 1e9)])
def test_of_two_drafts_the_one_that_stays_closer_is_kept(monkeypatch, weights):
    model, x, new = Twins(), torch.randn(1024, 6), torch.randn(256, 6)

    def error(harms):
        monkeypatch.setattr("prunery.compressors.filter_pruning.CHANNEL_HARMS", harms)
        pruning, baseline = pruner(model, (x,), ["channels", "blocks"])
        with torch.no_grad():
            return float(F.mse_loss(pruning.cut(baseline, 0.12).network(new)[0], model(new)))

    alone = [error((weight,)) for weight in weights]
    assert max(alone) > 2 * min(alone)
    assert error(weights) == pytest.approx(min(alone))


def test_the_first_draft_is_not_forgiven_a_harm_that_training_cannot_mend():
    x = torch.randn(64, 6)
    pruning, baseline = pruner(Twins(), (x,), ["channels", "blocks"])
    levels = pruning._levels(pruning.cut(baseline, 0.12))
    drafts = [Draft(baseline, {}, levels, unseen_harm) for unseen_harm in (1.0, 0.8)]
    assert pruning._least_harmful(baseline, drafts, (x,)) is drafts[1]


def test_the_last_sum_that_is_left_learns_the_baselines_last():
    pruning, baseline = pruner(resnet(), (torch.randn(64, 3, 6, 6),), ["blocks"])
    feature = pruning.feature(pruning.cut(baseline, 0.22))
    assert (feature.own, feature.taught) == (("4.conv1", "4.norm"), ("5.conv1", "5.norm"))


@pytest.mark.parametrize("precision", ["f32", "int8"])
def test_an_upload_loses_blocks_by_their_time_resumes_and_loads_into_its_class(tmp_path, precision):
    model, x = resnet().eval(), torch.randn(600, 3, 6, 6)
    prunery.export_model(model, x[:2], tmp_path / "net.pt2")
    np.savez(tmp_path / "data.npz", x=x, y=model(x).detach() + 0.1 * torch.randn(600, 3))
    job = {
        "model": {"path": str(tmp_path / "net.pt2")},
        "dataset": {"path": str(tmp_path / "data.npz")},
        "budget": {"metric": "mae", "maximal_relative_accuracy_degradation": 20},
        "search": {"maximal_compression_rate": 0.3, "finishing_epochs": 1},
        "compression": {"cost": "latency", "structures": ["blocks"], "precision": precision},
        "target": {"batch_size": 64},
    }
    with pytest.raises(Killed):
        Recorder(tmp_path, kill_at=12).run(job)
    timings = json.loads((tmp_path / "checkpoint/checkpoint.json").read_text())["timings"]
    shutil.rmtree(Path(os.environ["XDG_CACHE_HOME"], "prunery"))
    host = Recorder(tmp_path)
    report = host.run(job)
    assert (
        timings
        == json.loads((tmp_path / "checkpoint/checkpoint.json").read_text())["timings"]
        != {}
    )
    assert report.history[-1].phase == "finishing"
    assert report.compressed.macs < 0.8 * report.baseline.macs
    kinds = [
        node.get_type_name() for node in ov.Core().read_model(host.out / "model.xml").get_ops()
    ]
    assert kinds.count("Convolution") == 1 + 2 * sum(
        w.after for w in report.widths if w.unit == "blocks"
    )
    assert {"model.onnx", "model.pt2"} <= report.files.keys()
    assert sum(report.time_by_operator.values()) == pytest.approx(1, abs=0.02)
    delivered = torch.export.load(host.out / "model.pt2").module()
    torch.testing.assert_close(prunery.load(resnet(), host.out)(x), delivered(x), atol=1e-4, rtol=0)


def test_time_is_priced_from_the_table_at_the_widths_that_kernels_run():
    class Timed(OpenVino):
        def time_layer(self, shape, precision, batch, threads):
            return shape.inputs * shape.outputs / 1000

    cost = Latency(CostContext(Timed(Target(batch_size=77), 1), "f32", 1, lambda: 6.096, {}))
    cost.channel_multiple = 16
    price = cost.pricing([Operation(0, 1, shape=LayerShape(64, 64, (1,)))])
    kept = np.array([[1, 1], [1, 33 / 64], [1, 48 / 64], [0, 0]])[:, None]
    rest = kept[:, 0, 1] + (kept[:, 0, 1] > 0)
    assert price(kept) - rest == pytest.approx([4.096, 3.072, 3.072, 0])


WORDS = ["".join(letters) for letters in itertools.product("abcde", repeat=4)]
KINDS = {
    "WordPiece": (lambda: models.WordPiece(unk_token="[UNK]"), trainers.WordPieceTrainer, {}),
    "BPE": (lambda: models.BPE(unk_token="[UNK]"), trainers.BpeTrainer, {}),
    "Unigram": (models.Unigram, trainers.UnigramTrainer, {"unk_token": "[UNK]"}),
}


@pytest.mark.parametrize("kind", KINDS)
def test_unused_tokens_go_and_a_word_that_was_never_seen_is_still_spelt(tmp_path, kind):
    make, trainer, options = KINDS[kind]
    tokenizer, rng = Tokenizer(make()), np.random.default_rng(0)
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.train_from_iterator(
        WORDS * 3,
        trainer(vocab_size=600, special_tokens=["[PAD]", "[UNK]"], show_progress=False, **options),
    )
    hub.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, pad_token="[PAD]", unk_token="[UNK]"
    ).save_pretrained(tmp_path / "model")
    config = hub.DistilBertConfig(
        vocab_size=tokenizer.get_vocab_size(),
        dim=32,
        n_layers=1,
        n_heads=2,
        hidden_dim=32,
        max_position_embeddings=8,
    )
    hub.DistilBertForSequenceClassification(config).save_pretrained(tmp_path / "model")
    texts = [" ".join(rng.choice(WORDS[:12], 2)) + f" {WORDS[at % 2]}" for at in range(300)]
    pd.DataFrame({"text": texts, "label": np.arange(300) % 2}).to_csv(
        tmp_path / "texts.csv", index=False
    )
    host = Recorder(tmp_path)
    report = host.run(
        job := {
            "model": {"path": str(tmp_path / "model")},
            "dataset": {"path": str(tmp_path / "texts.csv")},
            "search": {"mode": "early_exit", "maximal_total_epochs": 1},
            "compression": {
                "structures": ["vocabulary"],
                "precision": "f32",
                "initial_rate": 0.3,
                "target_rate": 0.3,
            },
        }
    )
    (tokens,) = [width for width in report.widths if width.unit == "tokens"]
    assert (
        report.baseline.parameters - report.compressed.parameters
        == 32 * (tokens.before - tokens.after)
        > 0
    )
    assert report.compressed.validation == report.baseline.validation

    smaller = Tokenizer.from_str(json.dumps(StoredResult(host.out).preprocessing.text.tokenizer))
    smaller.no_truncation()
    assert all(smaller.encode(text).ids == tokenizer.encode(text).ids for text in texts)
    removed = {
        at for cut in StoredResult(host.out).cuts for at in cut.details["vocabulary"]["removed"]
    }
    for word in WORDS:
        spelt = smaller.encode(word)
        assert "".join(spelt.tokens).replace("##", "") == word
        assert removed.isdisjoint(spelt.ids)
    assert verify(host.out, tmp_path / "texts.csv", seconds=0.01).passed
    loaded = prunery.load(hub.DistilBertForSequenceClassification(config), host.out)
    assert len(loaded.distilbert.embeddings.word_embeddings.weight) == tokens.after

    checked = check_job(parse_job(job), host.locate)
    assert checked.left_whole_share == pytest.approx(report.left_whole_share)
    in_macs = parse_job(job | {"compression": job["compression"] | {"cost": "macs"}})
    assert any("gains nothing" in each.message for each in check_job(in_macs, host.locate).warnings)


def test_a_weight_that_is_used_twice_is_priced_once():
    first, again, last = nn.Linear(8, 16), nn.Linear(16, 16), nn.Linear(16, 2)
    model = nn.Sequential(first, nn.ReLU(), again, nn.ReLU(), again, nn.ReLU(), last)
    cost = pruner(model, (torch.randn(64, 8),), ["channels"], Bytes())[0]._cost
    assert cost(cost.full) == 8 * 16 + 16 * 16 + 16 * 2


def test_channels_are_followed_through_a_cast():
    model = Net(
        lambda m, x: m.last(m.first(x).float().relu()),
        first=nn.Linear(8, 32),
        last=nn.Linear(32, 2),
    )
    pruning, baseline = pruner(model, (torch.randn(64, 8),), ["channels"])
    assert pruning.cut(baseline, 0.5).network.body.first.out_features == 16


def test_a_matrix_that_is_not_stored_is_narrowed_but_not_refitted():
    model = Net(lambda m, x: F.linear(m.first(x).relu(), m.prototypes), first=nn.Linear(8, 32))
    model.register_buffer("prototypes", torch.randn(3, 32), persistent=False)
    pruning, baseline = pruner(model, (x := torch.randn(256, 8),), ["channels"])
    child = pruning.cut(baseline, 0.5)
    again = replayed(model, child.cuts)
    again.network.load_state_dict(child.network.state_dict())
    assert child.network.body.first.out_features == 16
    torch.testing.assert_close(again.network(x), child.network(x))
