import pytest
import torch
from torch import nn

from prunery.compressors.base import CutContext
from prunery.compressors.sparsity import MagnitudeSparsity, RbSparsity
from prunery.costs.macs import Macs
from prunery.runtimes.openvino.runtime import OpenVino
from prunery.spec.cuts import Cut
from prunery.spec.errors import InputError
from prunery.spec.settings import Compression, Settings, Target
from tests.runtimes.candidates import (
    SmallResNet,
    accuracy,
    bert,
    case,
    digits,
    int8_weights,
    train,
    trained_digits,
)

PRUNABLE = ["stem.0.weight", "block.0.weight", "fc.weight"]
both = pytest.mark.parametrize("algorithm", [MagnitudeSparsity, RbSparsity])


def compressor_of(algorithm, baseline, feed, scopes=()):
    settings = Settings(compression=Compression(ignored_scopes=list(scopes)))
    return algorithm(CutContext(settings, baseline, feed, torch.device("cpu"), 8, Macs()))


def zeros(compressor, candidate, names=PRUNABLE):
    body = compressor.finished(candidate).network.body
    return torch.cat([body.get_parameter(name).flatten() == 0 for name in names])


@both
def test_a_cut_zeroes_the_weights_that_are_smallest_for_their_layer(algorithm):
    baseline, feed = trained_digits()
    baseline.network.to(memory_format=torch.channels_last)
    weights = [baseline.network.body.get_parameter(name).detach().clone() for name in PRUNABLE]
    sizes = torch.cat([(w.abs() / w.norm()).flatten() for w in weights])
    compressor = compressor_of(algorithm, baseline, feed)
    child = compressor.cut(baseline, 0.7)

    zeroed = zeros(compressor, child)
    assert zeroed[sizes < sizes.quantile(0.69)].all()
    assert not zeroed[sizes > sizes.quantile(0.71)].any()
    assert not zeros(compressor, baseline).any()
    structure = compressor.describe(child)
    assert structure.removed == pytest.approx(0.7, abs=1e-3)
    assert [(w.layer, w.before) for w in structure.widths] == [
        ("stem.0", 144),
        ("block.0", 2304),
        ("fc", 2560),
    ]
    assert "not the file itself, the MACs or CPU latency" in structure.warnings[0].message
    assert compressor.identity(child) == compressor.identity(compressor.cut(baseline, 0.7))
    assert compressor.identity(child) != compressor.identity(compressor.cut(baseline, 0.71))


@both
def test_training_recovers_at_exactly_the_rate_and_a_later_cut_only_removes(algorithm):
    baseline, feed = trained_digits()
    compressor = compressor_of(algorithm, baseline, feed)
    child = compressor.cut(baseline, 0.9)
    at_first, score = zeros(compressor, child), accuracy(child.network)
    train(child.network, 60, compressor.penalty)
    trained = zeros(compressor, child)

    assert accuracy(child.network) > score + 0.05
    assert float(trained.float().mean()) == pytest.approx(0.9, abs=1e-3)
    assert torch.equal(trained, at_first) == (algorithm is MagnitudeSparsity)
    assert zeros(compressor, compressor.cut(child, 0.93))[trained].all()


def test_the_penalty_pulls_the_gates_towards_the_rate():
    baseline, feed = trained_digits()
    compressor = compressor_of(RbSparsity, baseline, feed)
    network = compressor.cut(baseline, 0.5).network.train()
    gates = [weights for name, weights in network.named_parameters() if name.endswith("score")]
    for scores in gates:
        scores.data.abs_()
    penalty = compressor.penalty(network)
    assert penalty.item() == pytest.approx((0.5 / 0.05) ** 2, rel=0.01)
    assert all((slope > 0).all() for slope in torch.autograd.grad(penalty, gates))


@both
def test_replayed_cuts_take_the_stored_weights(algorithm):
    baseline, feed = trained_digits()
    compressor = compressor_of(algorithm, baseline, feed)
    child = compressor.cut(compressor.cut(baseline, 0.3), 0.8)
    train(child.network, 3, compressor.penalty)
    finished = compressor.finished(child)
    x = digits()[0][:20]

    fresh, _ = case(SmallResNet(), {"image": x}, ["scores"])
    for cut in child.cuts:
        fresh = algorithm.replay(fresh, Cut.model_validate_json(cut.model_dump_json()))
    fresh.network.load_state_dict(child.network.state_dict())
    assert fresh.rate == 0.8
    torch.testing.assert_close(fresh.network.eval()(x), child.network(x))

    plain = SmallResNet().eval()
    plain.load_state_dict(finished.network.body.state_dict())
    assert type(finished.network.body.fc) is nn.Linear
    torch.testing.assert_close((plain(x),), child.network(x))


def test_batch_norm_statistics_are_those_of_the_sparse_network():
    baseline, feed = trained_digits()
    compressor = compressor_of(MagnitudeSparsity, baseline, feed)
    body = compressor.cut(baseline, 0.9).network.body
    measured = body.block[0](body.stem(digits()[0])).mean((0, 2, 3))
    torch.testing.assert_close(body.block[1].running_mean, measured, rtol=0.02, atol=0.01)
    assert not torch.allclose(baseline.network.body.block[1].running_mean, measured, atol=0.05)


def test_ignored_scopes_stay_dense_and_do_not_count_towards_the_rate():
    baseline, feed = trained_digits()
    compressor = compressor_of(MagnitudeSparsity, baseline, feed, ["st*", "fc"])
    child = compressor.cut(baseline, 0.5)
    assert not zeros(compressor, child, ["stem.0.weight", "fc.weight"]).any()
    assert zeros(compressor, child, ["block.0.weight"]).sum() == 2304 / 2
    assert [layer.layer for layer in compressor.describe(child).left_whole] == ["stem.0", "fc"]


@pytest.mark.parametrize(
    ("scopes", "message"), [(["blok"], "Did you mean 'block'"), (["*"], "none outside")]
)
def test_scopes_that_cannot_work_are_refused(scopes, message):
    with pytest.raises(InputError, match=message):
        compressor_of(MagnitudeSparsity, *trained_digits(), scopes)


class Tied(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.decoder = nn.Embedding(20, 8), nn.Linear(8, 20)
        self.decoder.weight = self.embedding.weight
        self.attention = nn.MultiheadAttention(8, 2, batch_first=True)

    def forward(self, ids):
        x = self.embedding(ids)
        return self.decoder(self.attention(x, x, x)[0])


@both
@pytest.mark.parametrize(
    "make",
    [
        bert,
        lambda: case(Tied(), {"ids": torch.randint(20, (8, 5))}),
        lambda: case(nn.Sequential(nn.Linear(9, 40), nn.Linear(40, 2)), {"x": torch.randn(8, 9)}),
    ],
    ids=["transformer", "tied weights", "sequential"],
)
def test_other_architectures(algorithm, make):
    baseline, feed = make()
    compressor = compressor_of(algorithm, baseline, feed)
    child = compressor.cut(baseline, 0.6)
    finished = compressor.finished(child).network
    matrices = torch.cat([w.flatten() for w in finished.parameters() if w.ndim > 1])
    assert float((matrices == 0).float().mean()) == pytest.approx(0.6, abs=0.01)
    inputs = next(feed.in_order(baseline.preprocessing, 8)).inputs
    torch.testing.assert_close(finished(*inputs), child.network(*inputs))


def test_only_the_zipped_file_shrinks_and_zeros_survive_int8(tmp_path):
    baseline, feed = trained_digits()
    compressor = compressor_of(MagnitudeSparsity, baseline, feed)
    sparse = compressor.finished(compressor.cut(baseline, 0.9))
    exporter = OpenVino(Target(), threads=1)
    dense_file = exporter.export(baseline, "f32", feed, tmp_path / "dense")
    sparse_file = exporter.export(sparse, "f32", feed, tmp_path / "sparse")
    assert sparse_file.bytes == pytest.approx(dense_file.bytes, rel=0.01)
    assert sparse_file.zipped_bytes() < dense_file.zipped_bytes() / 3
    stored = int8_weights(exporter.export(sparse, "int8", feed, tmp_path / "int8"))
    assert sum((w == 0).sum() for w in stored) >= int(0.9 * sum(w.size for w in stored))
