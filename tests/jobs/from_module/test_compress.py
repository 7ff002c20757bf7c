from copy import deepcopy
from dataclasses import dataclass, fields

import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import prunery
from examples import segmentation
from prunery.jobs.from_module.arguments import Arguments
from prunery.jobs.from_module.reading import ModuleReader

F32 = {"precision": "f32"}
TO_HALF = {"compression": F32 | {"initial_rate": 0.5, "target_rate": 0.5}}
TO_HALF |= {"search": {"mode": "early_exit", "maximal_total_epochs": 6}}
LOOSE = {"maximal_relative_accuracy_degradation": 5}


class TwoWays(nn.Module):
    def __init__(self):
        super().__init__()
        self.left, self.right = nn.Linear(4, 32), nn.Linear(2, 32)
        self.classes, self.embedding = nn.Linear(32, 2), nn.Linear(32, 3)

    def forward(self, features, extra):
        hidden = torch.relu(self.left(features) + self.right(extra))
        return {"label": self.classes(hidden), "embedding": self.embedding(hidden)}


def samples(count):
    features, extra = torch.randn(count, 4), torch.randn(count, 2)
    return features, extra, (features[:, 0] + extra[:, 0] > 0).long()


@pytest.fixture
def two_ways():
    torch.manual_seed(0)
    model, (features, extra, labels) = TwoWays(), samples(512)
    optimizer = torch.optim.Adam(model.parameters(), 0.02)
    for _ in range(60):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(features, extra)["label"], labels).backward()
        optimizer.step()
    return model


def loader(count):
    return DataLoader(TensorDataset(*samples(count)), 32, shuffle=True)


def test_the_users_own_model_file_is_not_overwritten(two_ways, tmp_path):
    (tmp_path / "model.pt2").write_text("mine")
    data = {"train_loader": loader(64), "validation_loader": loader(64)}

    with pytest.raises(prunery.InputError, match=r"model\.pt2"):
        prunery.compress(
            two_ways, samples(2)[:2], out=tmp_path, loss_fn=lambda y, _: y["label"].sum(), **data
        )
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


def test_segmentation_with_its_own_loop_and_iou(tmp_path):
    result = segmentation.main(str(tmp_path))
    before, after = result.report.baseline, result.report.compressed
    assert type(result.model) is segmentation.UNet
    assert after.validation >= before.validation - 0.01 > 0.8
    assert after.macs < before.macs / 2
    assert result.report.test_drop.low is not None
    image, fresh = torch.randn(3, 1, 24, 24), segmentation.UNet()
    assert prunery.load(fresh, tmp_path) is fresh
    torch.testing.assert_close(fresh(image), result.model(image))


def test_several_inputs_and_outputs_leave_the_module_and_the_random_state_alone(two_ways, tmp_path):
    loaders = {name: loader(400) for name in ("train_loader", "validation_loader", "test_loader")}
    example = dict(zip(("features", "extra"), samples(1), strict=False))
    weights, random = deepcopy(two_ways.state_dict()), torch.get_rng_state()
    result = prunery.compress(two_ways, example, out=tmp_path, budget=LOOSE, **loaders, **TO_HALF)
    assert torch.equal(random, torch.get_rng_state())
    assert two_ways.training
    torch.testing.assert_close(two_ways.state_dict(), weights)
    assert result.model.left.out_features <= 16
    assert result.model(**example)["embedding"].shape == (1, 3)
    assert 0 < result.report.drift["embedding"] < 0.5
    # Shuffled loaders scored in two different orders would seem to disagree half of the time.
    assert result.report.test_drop.high - result.report.test_drop.low < 0.06
    assert [change.name for change in result.report.classes] == ["0", "1"]
    with pytest.raises(prunery.InputError, match="not made from this Linear"):
        prunery.load(nn.Linear(2, 2), tmp_path)


def test_a_scoring_function_sees_the_same_signature_from_openvino(two_ways):
    features, extra, labels = samples(300)
    seen = set()

    def loss(outputs, targets):
        return nn.functional.cross_entropy(outputs["label"], targets)

    def validate(model):
        seen.add(type(model).__name__)
        device = next(model.parameters()).device
        return loss(model(features.to(device), extra=extra), labels)

    report = prunery.compress(
        two_ways,
        (features[:2], extra[:2]),
        train_loader=loader(400),
        loss_fn=loss,
        validate_fn=validate,
        test_fn=validate,
        higher_is_better=False,
        budget={"maximal_absolute_accuracy_degradation": 0.2},
        **TO_HALF,
    ).report
    assert seen == {"TwoWays", "ExportedModule"}
    assert report.baseline.validation == pytest.approx(validate(two_ways).item(), abs=1e-5)
    assert report.threshold == pytest.approx(report.baseline.validation + 0.2)
    assert (report.outcome, report.test_drop.low) == ("compressed", None)


def test_a_score_that_only_falls_gives_no_model_and_epochs_restart_at_each_cut(two_ways):
    features, extra, _ = samples(8)
    calls = []

    def train_epoch(model, optimizer, epoch):
        calls.append((model.left.out_features, epoch, optimizer.param_groups[0]["lr"]))

    def configure(model):
        optimizer = torch.optim.SGD(model.parameters(), 1.0)
        return optimizer, torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.1)

    result = prunery.compress(
        two_ways,
        (features, extra),
        train_epoch_fn=train_epoch,
        configure_optimizers_fn=configure,
        calibration_loader=loader(64),
        validate_fn=lambda model: model.left.out_features if hasattr(model, "left") else 32,
        compression=F32 | {"initial_rate": 0.5, "target_rate": 0.5},
        search={"initial_training_phase_epochs": 2, "initial_compression_rate_step": 0.5}
        | {"minimal_compression_rate_step": 0.2, "patience_epochs": 2},
    )
    assert (result.model, result.report.outcome) == (None, "budget_not_met")
    assert calls == [(16, 0, 1.0), (16, 1, 0.1), (24, 0, 0.5), (24, 1, 0.05)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"validation_loader": None}, "validation_loader or validate_fn is needed"),
        ({"train_epoch_fn": print}, "configure_optimizers_fn is needed"),
        ({"train_loader": iter([])}, "can be read only once"),
        (
            {"train_loader": [torch.zeros(2, 4)]},
            r"start with the model's inputs \(features, extra\)",
        ),
        ({"search": {"patience": 1}}, "search.patience: Unknown key. Did you mean"),
        ({"training": {"batch_size": 8}}, "is the loader's"),
        (
            {"validation_loader": None, "validate_fn": lambda _: 1, "budget": {"confidence": 0.9}},
            "needs a score for each sample",
        ),
    ],
)
def test_refusals(two_ways, arguments, message):
    given = {"train_loader": loader(64), "validation_loader": loader(64)} | arguments
    with pytest.raises(prunery.InputError, match=message):
        prunery.compress(two_ways, samples(2)[:2], **given)


@dataclass
class Tagged:
    scores: torch.Tensor


class Tagger(nn.Module):
    """Frozen, with a class for each token and a dataclass for its answer."""

    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(4, 32), nn.ReLU(), nn.Linear(32, 3))
        self.requires_grad_(False)

    def forward(self, tokens):
        return Tagged(self.layers(tokens))


def test_a_frozen_tagger_with_ignored_labels_and_several_lengths():
    torch.manual_seed(0)
    model, batches = Tagger(), []
    for length in [5, 7] * 10:
        tokens = torch.randn(16, length, 4)
        batches.append(
            (tokens, model(tokens).scores.argmax(2).index_fill(1, torch.tensor(0), -100))
        )
    budget = {"metric": "macro_f1", "maximal_relative_accuracy_degradation": 0}
    loaders = {"train_loader": batches, "validation_loader": batches}
    report = prunery.compress(model, batches[0][0], budget=budget, **loaders, **TO_HALF).report
    assert report.baseline.validation == 1
    assert report.epochs > 0


@pytest.mark.parametrize("loss_fn", [nn.BCELoss(), None])
def test_a_sigmoid_is_read_as_a_probability(loss_fn):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(4, 32), nn.Tanh(), nn.Linear(32, 1), nn.Sigmoid())
    x = torch.randn(256, 4)
    batches = [(part, (model(part) > 0.5).float()) for part in x.split(32)]
    loaders = {"train_loader": batches, "validation_loader": batches, "loss_fn": loss_fn}
    report = prunery.compress(model, x[:2], budget=LOOSE, **loaders, **TO_HALF).report
    assert report.baseline.validation == 1


def test_the_users_own_loop_trains_a_model_that_is_cut_to_a_size(two_ways):
    sizes, scored = [], samples(32)[:2]
    report = prunery.compress(
        two_ways,
        samples(2)[:2],
        train_epoch_fn=lambda module, *_: sizes.append(module.left.out_features),
        configure_optimizers_fn=lambda module: torch.optim.SGD(module.parameters(), 0.01),
        calibration_loader=loader(64),
        validate_fn=lambda module: float(module(*scored)["label"].softmax(1).amin(1).mean()),
        higher_is_better=False,
        search={"mode": "reach_target", "maximal_compression_rate": 0.5},
        target={"max_bytes": 100},
        compression=F32,
    ).report
    assert report.threshold > 100 * report.baseline.validation
    assert len(sizes) == 10
    assert max(sizes) < 32


def test_a_stated_regression_holds_for_targets_that_look_like_classes():
    x = torch.randn(64, 4)
    batches = [(x, (x[:, :1] > 0).float())]
    given = dict.fromkeys(each.name for each in fields(Arguments))
    given = Arguments(**given | {"train_loader": batches, "validate_fn": lambda _: 1.0})
    reader = ModuleReader(nn.Linear(4, 1), x, given, given.settings(task="regression"))
    assert reader.workload("cpu").preprocessing.outputs[0].kind == "values"
