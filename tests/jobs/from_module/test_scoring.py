"""A module's outputs are scored as its owner means them, and it loads back as it was delivered."""

import numpy as np
import openvino as ov
import pytest
import torch
from sklearn.metrics import roc_auc_score
from torch import nn
from torch.nn import functional as F

import prunery
from prunery.reporting.stored_result import StoredResult
from prunery.spec.errors import InputError
from prunery.spec.preprocessing import OutputSpec
from prunery.tasks.classification import Multilabel
from prunery.tasks.scoring import scorers_for
from prunery.trainer.method import Method
from tests.architectures import Net
from tests.trainer.hosting import Recorder

UNCUT = {"compression": {"algorithm": "none", "precision": "f32"}}
HALF = {
    "compression": {"precision": "f32", "initial_rate": 0.5, "target_rate": 0.5},
    "search": {"mode": "early_exit", "maximal_total_epochs": 1},
    "budget": {"maximal_relative_accuracy_degradation": 40, "holds_on": "validation"},
}


def tagger(classes_first):
    """Tags each token with its own id, of five."""
    table = nn.Embedding.from_pretrained(3 * torch.eye(5), freeze=False)
    return Net(lambda m, ids: m.table(ids).mT if classes_first else m.table(ids), table=table)


def scored(model, batches, **settings):
    data = {"train_loader": batches, "validation_loader": batches}
    return prunery.compress(model, batches[0][0], **data, **(UNCUT | settings)).report


@pytest.mark.parametrize("classes_first", [False, True])
@pytest.mark.parametrize("lengths", [[5] * 6, [5, 7, 5], [7, 5, 5]])
def test_the_class_axis_is_found_where_tokens_equal_classes(classes_first, lengths):
    batches = [(ids, ids) for length in lengths for ids in [torch.randint(5, (16, length))]]

    assert scored(tagger(classes_first), batches).baseline.validation == 1


def test_a_class_axis_that_nothing_shows_is_refused():
    batches = [(torch.randint(5, (16, 5)), torch.randint(5, (16, 5)))]

    with pytest.raises(prunery.InputError, match="which axis"):
        scored(tagger(False), batches)


@pytest.mark.parametrize("shape", [(200,), (25, 8)], ids=["samples", "tokens"])
def test_labels_of_minus_100_are_no_negatives(shape):
    labels = torch.randint(2, shape)
    x = F.one_hot(labels, 2) + torch.randn(*shape, 2)
    labels[torch.rand(shape) < 0.4] = -100
    model = nn.Linear(2, 2)
    model.load_state_dict({"weight": torch.eye(2), "bias": torch.zeros(2)})
    known = labels >= 0
    report = scored(model, [(x, labels)], budget={"metric": "roc_auc"})

    assert report.baseline.validation == pytest.approx(
        roc_auc_score(labels[known], (x[..., 1] - x[..., 0])[known])
    )


def test_an_unknown_tag_is_not_scored():
    labels = torch.randint(2, (200, 3)).float()
    x = 2 * labels - 1
    labels[:50, 0] = -100
    model = nn.Linear(3, 3)
    model.load_state_dict({"weight": torch.eye(3), "bias": torch.zeros(3)})
    budget = {"also": [{"metric": "roc_auc"}, {"metric": "macro_f1"}]}

    assert [each.baseline for each in scored(model, [(x, labels)], budget=budget).budgets] == [
        1
    ] * 3


@pytest.mark.parametrize("void", [255, -100, -1])
def test_a_mask_trains_and_scores_without_its_void(void):
    masks = torch.randint(3, (16, 4, 4))
    x = F.one_hot(masks, 3).movedim(-1, 1).float()
    masks[:, 0] = void
    model = nn.Sequential(nn.Conv2d(3, 8, 1), nn.ReLU(), nn.Conv2d(8, 3, 1))
    report = scored(model, [(x, masks)] * 30, training={"epochs": 2})

    assert report.baseline.validation == 1


def test_labels_that_count_from_1_are_refused():
    with pytest.raises(prunery.InputError, match="include 3, but the classes"):
        scored(nn.Linear(2, 3), [(torch.randn(30, 2), torch.arange(30) % 3 + 1)])


@pytest.mark.parametrize(
    "second", [{"metric": "recall", "class": "1"}, {"metric": "balanced_accuracy"}]
)
def test_no_certification_sample_steers_any_budget(monkeypatch, second):
    """The model is wrong on one sample, which must count in one half alone."""
    tasks, labels = [], torch.arange(400) % 2
    labels[::7] = -100
    monkeypatch.setattr(Method, "run", lambda self, out: tasks.append(self.work) or (None, None))
    x = torch.arange(400.0)[:, None]
    batches = list(zip(x.split(64), labels.split(64), strict=True))
    scored(nn.Linear(1, 2), batches, budget={"confidence": 0.9, "also": [second]})
    (work,) = tasks

    for wrong in np.flatnonzero(labels == 1)[:40]:

        def model(x, wrong=wrong):
            return (F.one_hot((x[:, 0].long() + (x[:, 0] == wrong)) % 2, 2).float(),)

        halves = (scorers_for(work).steering, scorers_for(work).certification)
        hurt = [{value < 1 for value in half(model, work.preprocessing).values} for half in halves]
        assert hurt in ([{True}, {False}], [{False}, {True}])


@pytest.mark.parametrize("where", ["train_loader", "validation_loader", "validate_fn"])
def test_an_input_that_is_longer_only_later_is_taken(tmp_path, where):
    def batches(lengths):
        return [(ids, ids) for length in lengths for ids in [torch.randint(5, (4, length))]]

    usual, late = batches([7] * 8), batches([7] * 8 + [11])
    data = {"train_loader": usual, "validation_loader": usual} | {where: late}
    if where == "validate_fn":
        del data["validation_loader"]
        data |= {"loss_fn": lambda out, ids: F.cross_entropy(out.mT, ids)}
        data[where] = lambda model: [(model(x).argmax(2) == y).float().mean() for x, y in late]
    prunery.compress(tagger(False), usual[0][0], out=tmp_path, **data, **UNCUT)
    ids = np.arange(13)[None] % 5

    assert (ov.Core().compile_model(tmp_path / "model.xml", "CPU")(ids)[0].argmax(2) == ids).all()


def test_a_branch_that_only_later_samples_take_is_not_lost_in_silence():
    def run(m, x):
        return m.layer(-x) if x.abs().max() > 50 else m.layer(x)

    model = Net(run, layer=nn.Linear(2, 2))
    model.layer.load_state_dict({"weight": torch.eye(2), "bias": torch.zeros(2)})
    batches = [(x, model(x).argmax(1)) for x in (torch.randn(32, 2), 100 * torch.randn(32, 2))]

    with pytest.raises(prunery.InputError, match="keeps only one branch"):
        scored(model, batches)


class Attending(nn.Module):
    def __init__(self):
        super().__init__()
        self.num_heads, self.head_size = 8, 4
        self.qkv, self.out = nn.Linear(4, 96), nn.Linear(32, 2)

    def forward(self, x):
        parts = (
            self.qkv(x).view(len(x), -1, 3, self.num_heads, self.head_size).permute(2, 0, 3, 1, 4)
        )
        return self.out(F.scaled_dot_product_attention(*parts).transpose(1, 2).flatten(2)).mean(1)


class Splitting(nn.Module):
    def __init__(self):
        super().__init__()
        self.c = 16
        self.both, self.out = nn.Linear(4, 32), nn.Linear(16, 2)

    def forward(self, x):
        left, right = self.both(x.mean(1)).split(self.sizes(), 1)
        return self.out(left * right.sigmoid())

    def sizes(self):
        return self.c, self.c


class WithASideHead(nn.Module):
    def __init__(self):
        super().__init__()
        self.body, self.out, self.side = nn.Linear(4, 32), nn.Linear(32, 2), nn.Linear(32, 2)

    def forward(self, x):
        hidden = self.body(x.mean(1)).relu()
        return (self.out(hidden), self.side(hidden)) if self.training else self.out(hidden)


def compressed_upload(model, folder):
    x = torch.randn(400, 5, 4)
    labels = (x[..., 0].mean(1) > 0).long()
    optimizer = torch.optim.Adam(model.eval().parameters(), 0.02)
    for _ in range(40):
        optimizer.zero_grad()
        F.cross_entropy(model(x), labels).backward()
        optimizer.step()
    prunery.export_model(model, x[:2], folder / "net.pt2")
    np.savez(folder / "data.npz", x=x, y=labels)
    host = Recorder(folder)
    sources = {
        "model": {"path": str(folder / "net.pt2")},
        "dataset": {"path": str(folder / "data.npz")},
    }
    assert host.run(sources | HALF).removed > 0.3
    return host.out, x


@pytest.mark.parametrize("kind", [Attending, Splitting, WithASideHead])
def test_an_upload_loads_back_into_its_class(tmp_path, kind):
    out, x = compressed_upload(kind(), tmp_path)
    model = prunery.load(kind(), out)

    torch.testing.assert_close(model(x), torch.export.load(out / "model.pt2").module()(x))
    model.train()(x)


def test_a_class_whose_size_cannot_follow_is_refused_and_left_alone(tmp_path):
    class WithLiterals(Splitting):
        def sizes(self):
            return 16, 16

    out, _ = compressed_upload(WithLiterals(), tmp_path)
    fresh = WithLiterals()

    with pytest.raises(prunery.InputError, match="holds a size as a plain number"):
        prunery.load(fresh, out)
    assert fresh.both.out_features == 32


def test_targets_in_large_units_are_scaled_as_a_jobs_are(tmp_path):
    x = torch.randn(64, 3)
    batches = [(x, 1e5 * x[:, 0])]
    scored(nn.Linear(3, 1), batches, task="regression", out=tmp_path)
    (output,) = StoredResult(tmp_path).preprocessing.outputs
    assert output.std == pytest.approx([1e5 * float(x[:, 0].std(correction=0))])


def test_arguments_with_no_effect_are_named():
    model, x = nn.Sequential(nn.Conv2d(3, 2, 4), nn.Flatten()), torch.randn(32, 3, 4, 4)
    report = scored(
        model,
        [(x, model(x).argmax(1))],
        preprocessing={"resize": 4},
        loss_fn=F.cross_entropy,
        training={"distillation": {"weight": 1}},
    )
    named = {each.message.split()[0] for each in report.warnings if each.code == "key_not_used"}
    assert named >= {"preprocessing", "loss_fn"}


def test_a_constant_mask_survives_fine_tuning():
    model = Net(
        lambda m, x: m.last(m.first(x).relu()) + m.mask.exp(),
        first=nn.Linear(4, 32),
        last=nn.Linear(32, 2),
    )
    model.register_buffer("mask", torch.tensor([0, -torch.inf]))
    x = torch.randn(256, 4)
    batches = [(x, model(x).argmax(1))]
    report = scored(model, batches, **HALF | {"training": {"epochs": 1}})
    assert report.history[0].metric > 0.6


def test_a_letterbox_with_one_side_is_delivered_as_a_square(tmp_path):
    model, x = nn.Sequential(nn.Conv2d(3, 2, 4), nn.Flatten()), torch.randn(32, 3, 4, 4)
    steps = {"resize": 4, "letterbox": True}
    scored(model, [(x, model(x).argmax(1))], preprocessing=steps, out=tmp_path)
    image = StoredResult(tmp_path).preprocessing.image
    assert (image.resize, image.crop) == ((4, 4), None)


def test_the_classes_are_those_of_the_output_that_has_labels():
    model = Net(lambda m, x: {"a": m.a(x), "b": m.b(x)}, a=nn.Linear(4, 3), b=nn.Linear(4, 10))
    x = torch.randn(200, 4)
    batches = [(x, {"b": model(x)["b"].argmax(1)})]
    outputs, budget = {"a": "logits", "b": "logits"}, {"metric": "top_k_accuracy"}

    assert scored(model, batches, outputs=outputs, budget=budget).baseline.validation == 1


def test_a_tick_that_is_not_scored_is_not_learnt_either():
    head = Multilabel(OutputSpec(name="y", kind="multilabel", width=2))
    logits = torch.tensor([[2.0, 5.0]])

    assert head.label_loss(logits, torch.tensor([[1, -1]])) == pytest.approx(
        -F.logsigmoid(logits[0, 0])
    )


def test_a_model_that_insists_on_its_layout_keeps_it():
    def run(m, x):
        y = m.conv(x)
        assert y.is_contiguous()
        return y.mean((2, 3))

    model, x = Net(run, conv=nn.Conv2d(3, 4, 3)), torch.randn(32, 3, 8, 8)
    assert scored(model, [(x, model(x).argmax(1))]).baseline.validation == 1


def test_tags_have_their_names_with_no_labels_too():
    model, x = nn.Linear(4, 3), torch.randn(32, 4)
    options = {"outputs": "multilabel", "classes": list("abc"), "budget": {"metric": "agreement"}}

    assert scored(model, [(x,)], **options).baseline.validation == 1


@pytest.mark.parametrize(
    ("steps", "cause"),
    [({"resize": 8, "crop": 6}, "makes images of"), ({"mean": [0, 0]}, "2 values")],
)
def test_steps_that_do_not_fit_the_module_are_refused(steps, cause):
    model, x = nn.Sequential(nn.Conv2d(3, 2, 4), nn.Flatten()), torch.randn(32, 3, 4, 4)
    with pytest.raises(InputError, match=cause):
        scored(model, [(x, model(x).argmax(1))], preprocessing=steps)
