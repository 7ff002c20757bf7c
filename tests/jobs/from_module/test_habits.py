"""Modules and loaders as training scripts really have them."""

import threading
from copy import deepcopy
from dataclasses import dataclass

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.utils import prune

import prunery
from tests.architectures import Net
from tests.runtimes.candidates import with_openvino_alone

# Any cut passes, so that no test depends on how well a model recovers.
ONE_CUT = {
    "compression": {"precision": "f32", "initial_rate": 0.5, "target_rate": 0.5},
    "search": {"mode": "early_exit", "maximal_total_epochs": 1},
    "budget": {"maximal_relative_accuracy_degradation": 40},
}


def perceptron(outputs=3):
    layers = nn.Linear(3, 16), nn.ReLU(), nn.Linear(16, 32), nn.ReLU(), nn.Linear(32, outputs)
    return nn.Sequential(*layers)


def samples(count=97):
    """Three classes far apart. In batches of 32, the last is a single sample."""
    labels = torch.arange(count) % 3
    return 4 * F.one_hot(labels, 3) + 0.2 * torch.randn(count, 3), labels


def trained(model):
    x, labels = samples()
    optimizer = torch.optim.Adam(model.parameters(), 0.02)
    for _ in range(60):
        optimizer.zero_grad()
        F.cross_entropy(model(x), labels).backward()
        optimizer.step()
    return model


def batches(form=lambda x, y: (x, y)):
    return [form(*pair) for pair in zip(*(each.split(32) for each in samples()), strict=True)]


def compress(model, example, loader, **options):
    loaders = {"train_loader": loader, "validation_loader": loader}
    return prunery.compress(model, example, **loaders | ONE_CUT | options)


def keeping_its_features():
    def run(m, x):
        m.features = [m.layers[:4](x)]
        return m.layers[4](m.features[0])

    return Net(run, layers=perceptron())


def changed_by(change):
    def build():
        change((model := perceptron())[0])
        return model

    return build


@pytest.mark.filterwarnings("ignore:.*weight_norm. is deprecated")
@pytest.mark.parametrize(
    "build",
    [
        keeping_its_features,
        changed_by(nn.utils.weight_norm),
        changed_by(lambda layer: prune.l1_unstructured(layer, "weight", 0.1)),
    ],
)
def test_a_module_that_holds_computed_tensors(build, tmp_path):
    model, x = trained(build()), samples()[0]
    weights = deepcopy(model.state_dict())
    result = compress(model, x[:2], batches(), out=tmp_path)
    assert result.report.compressed.macs < 0.7 * result.report.baseline.macs
    torch.testing.assert_close(model.state_dict(), weights)
    torch.testing.assert_close(prunery.load(build(), tmp_path)(x), result.model(x))


def test_a_bare_squeeze_keeps_the_batch_axis(tmp_path):
    def run(m, x):
        return m.layers(x[:, None, :, None].squeeze()).log_softmax(1)

    model, x = trained(Net(run, layers=perceptron())), samples()[0]
    result = compress(model, x[:1], batches(), out=tmp_path)
    assert result.report.baseline.validation == 1
    assert result.report.compressed.macs < 0.7 * result.report.baseline.macs
    for count in (1, 5):
        got = with_openvino_alone(tmp_path / "model.xml", {"inputs_0": x[:count]})["output"]
        torch.testing.assert_close(got, result.model(x)[:count], rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("dtype", [torch.float64, torch.float16, torch.bfloat16])
def test_other_precisions_are_compressed_in_f32(dtype):
    model, loader = trained(perceptron()).to(dtype), batches(lambda x, y: (x.to(dtype), y))
    result = compress(model, loader[0][0], loader)
    assert result.report.baseline.validation == 1
    assert {weights.dtype for weights in result.model.parameters()} == {torch.float32}
    assert {model[0].weight.dtype, loader[0][0].dtype} == {dtype}


@pytest.mark.parametrize(
    "form",
    [
        lambda x, y: (x, F.one_hot(y, 3)),
        lambda x, y: (x, 0.9 * F.one_hot(y, 3) + 0.1 / 3),
        lambda x, y: {"class": y, "image": x},
        lambda x, y: {"id": ["a"] * len(y), "image": x, "weight": y * 0.5, "label": y},
    ],
    ids=["one-hot", "smoothed", "labels first", "further keys"],
)
def test_classes_are_found_in_a_batch(form):
    model = trained(perceptron())
    # Read as independent labels, every class would now seem to be present.
    model[-1].bias.data += 100
    report = compress(model, samples(2)[0], batches(form)).report
    assert report.baseline.validation == 1
    assert [change.name for change in report.classes] == ["0", "1", "2"]


def test_rows_are_several_labels_if_any_batch_says_so():
    model, loader = trained(perceptron()), batches(lambda x, y: (x, F.one_hot(y, 3)))
    loader[-1][1].fill_(1)
    with torch.no_grad():
        right = torch.cat([(model(x) > 0) == y for x, y in loader]).float().mean()
    report = compress(model, loader[0][0], loader, compression={"algorithm": "none"}).report
    assert report.baseline.validation == pytest.approx(right.item())


@pytest.mark.parametrize("form", [lambda x, y: (x, x[:, :1]), lambda x, y: (x, y + 3)])
def test_a_regression_is_not_scored_by_accuracy(form):
    with pytest.raises(prunery.InputError, match="Choose from: mae, rmse, r2"):
        compress(perceptron(1), samples(2)[0], batches(form), loss_fn=nn.MSELoss())


@dataclass
class Halves:
    left: torch.Tensor
    right: torch.Tensor


def test_a_dataclass_as_the_input():
    layers = trained(perceptron())
    model = Net(lambda m, x: m.layers(torch.cat([x.left, x.right], 1)), layers=layers)
    loader = batches(lambda x, y: (Halves(x[:, :1], x[:, 1:]), y))
    result = compress(model, loader[0][0], loader)
    assert result.report.baseline.validation == 1
    assert result.model(loader[0][0]).shape == (32, 3)


def locked():
    return Net(lambda m, x: m.layers(x), layers=perceptron(), lock=threading.Lock())


@pytest.mark.parametrize(
    ("build", "options", "message"),
    [
        (lambda: perceptron().state_dict(), {}, "not an ordinary torch.nn.Module"),
        (locked, {}, "cannot be copied.*lock"),
        (lambda: nn.Linear(4, 3), {}, r"not run on example_input.*given \(2, 3\)"),
        (
            perceptron,
            {"train_loader": [(torch.ones(2, 3).double(), torch.ones(2).long())]},
            "not run on train_loader.*float64",
        ),
        (
            lambda: perceptron().bfloat16(),
            {"validation_loader": None, "validate_fn": print},
            r"Pass module.float\(\)",
        ),
    ],
)
def test_a_mistake_is_explained(build, options, message):
    with pytest.raises(prunery.InputError, match=message):
        compress(build(), samples(2)[0], batches(), **options)
