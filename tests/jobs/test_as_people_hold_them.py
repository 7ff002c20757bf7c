"""Wrapped, masked, recurrent and oddly sliced models lose what a plain one does, and load back."""

from copy import deepcopy

import numpy as np
import openvino as ov
import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.utils import parametrizations, prune

import prunery
from prunery.jobs.checking import check_job
from prunery.models.attention import with_narrowable_attention
from prunery.models.pt2.reader import read_pt2
from prunery.spec.job import parse_job
from tests.trainer.hosting import Recorder

ONE_CUT = {
    "compression": {"initial_rate": 0.5, "target_rate": 0.5, "precision": "f32"},
    "search": {"mode": "early_exit", "maximal_total_epochs": 3},
    "budget": {
        "metric": "mae",
        "maximal_absolute_accuracy_degradation": 0.9,
        "holds_on": "validation",
    },
}


def conv(inputs, outputs):
    return nn.Conv1d(inputs, outputs, 3, padding=1)


class Plain(nn.Module):
    def __init__(self):
        super().__init__()
        self.a, self.b, self.c, self.out = conv(4, 32), conv(32, 32), conv(32, 32), nn.Linear(32, 1)

    def middle(self, x):
        return self.b(x).relu()

    def forward(self, x):
        return self.out(self.c(self.middle(self.a(x).relu())).relu().mean(2))


class PartlyConvolved(Plain):
    def __init__(self):
        super().__init__()
        self.part = conv(8, 8)

    def middle(self, x):
        x = self.b(x)
        x[:, :8] = self.part(x[:, :8])
        return x.relu()


class LastChannelsGated(Plain):
    def middle(self, x):
        x = self.b(x)
        return torch.cat([x[:, :-4], x[:, -4:].sigmoid()], 1)


class PaddedShortcut(Plain):
    def __init__(self):
        super().__init__()
        self.a, self.b, self.inner = conv(4, 16), conv(32, 32), conv(16, 32)

    def middle(self, x):
        return (self.b(self.inner(x).relu()) + F.pad(x, (0, 0, 8, 8))).relu()


class OwnMask(Plain):
    def __init__(self):
        super().__init__()
        self.register_buffer("mask", torch.arange(32 * 32 * 3).view(32, 32, 3) % 5 > 0)

    def middle(self, x):
        return F.conv1d(x, self.b.weight * self.mask, self.b.bias, padding=1).relu()


class SideHead(Plain):
    def __init__(self):
        super().__init__()
        self.side = nn.Linear(32, 3)

    def middle(self, x):
        self.guess = self.side(x.mean(2)) if self.training else None
        return super().middle(x)


class Recurrent(nn.Module):
    def __init__(self, kind=nn.LSTM, front=False, **options):
        super().__init__()
        self.front = conv(4, 32) if front else nn.Identity()
        self.rnn = kind(32 if front else 4, 48, batch_first=True, **options)
        self.out = nn.Linear(48 * (1 + self.rnn.bidirectional), 1)

    def forward(self, x):
        return self.out(self.rnn(self.front(x).mT)[0][:, -1])


class OwnState(Recurrent):
    def __init__(self):
        super().__init__(nn.GRU)
        self.width = 48

    def forward(self, x):
        return self.out(self.rnn(x.mT, torch.zeros(1, x.shape[0], self.width))[1][-1])


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.out = nn.Linear(4, 32), nn.Linear(32, 1)
        self.layer = nn.TransformerEncoderLayer(32, 4, 32, 0.0, batch_first=True)

    def forward(self, x):
        return self.out(self.layer(self.embed(x.mT)).mean(1))


def changing(change):
    def changed(model):
        change(model.b)
        return model

    return changed


def with_compiled_part(model):
    model.b = torch.compile(model.b)
    return model


def as_it_is(model):
    return model


CASES = {
    "compiled": (Plain, torch.compile, 0.3),
    "a compiled part": (Plain, with_compiled_part, 0.3),
    "DataParallel": (Plain, nn.DataParallel, 0.3),
    "a mask left on": (Plain, changing(lambda b: prune.l1_unstructured(b, "weight", 0.3)), 0.3),
    "weight norm": (Plain, changing(parametrizations.weight_norm), 0.3),
    "its own mask": (OwnMask, as_it_is, 0.3),
    "LSTM": (Recurrent, as_it_is, 0.3),
    "convolution into GRU": (lambda: Recurrent(nn.GRU, front=True), as_it_is, 0.3),
    "two layers, both ways": (lambda: Recurrent(num_layers=2, bidirectional=True), as_it_is, 0.3),
    "its own first state": (OwnState, as_it_is, 0.3),
    "TransformerEncoderLayer": (Encoder, as_it_is, 0.55),
    "partly convolved": (PartlyConvolved, as_it_is, 0.3),
    "last channels gated": (LastChannelsGated, as_it_is, 0.3),
    "padded shortcut": (PaddedShortcut, as_it_is, 0.3),
    "side head": (SideHead, as_it_is, 0.3),
}


def data():
    x = torch.randn(160, 4, 6)
    return x, 10 * x[:, 0].mean(1, keepdim=True)


def uploaded(folder, x, y):
    np.savez(folder / "data.npz", x_train=x, y_train=y, x_val=x + 0.01, y_val=y)
    sources = {
        "model": {"path": str(folder / "net.pt2")},
        "dataset": {"path": str(folder / "data.npz")},
    }
    return Recorder(folder).run(sources | ONE_CUT)


@pytest.mark.parametrize("way", ["upload", "compress"])
@pytest.mark.parametrize("name", CASES)
def test_it_is_cut_like_a_plain_network_and_loads_into_its_class(tmp_path, name, way):
    (make, hold, most_left), (x, y) = CASES[name], data()
    if way == "upload":
        prunery.export_model(hold(make()), x[:2], tmp_path / "net.pt2")
        report = uploaded(tmp_path, x, y)
    else:
        batches = list(zip(x.split(32), y.split(32), strict=True))
        report = prunery.compress(
            hold(make()),
            x[:2],
            out=tmp_path / "out",
            train_loader=batches,
            validation_loader=batches,
            **ONE_CUT,
        ).report
    assert report.compressed.macs / report.baseline.macs < most_left
    delivered = ov.compile_model(
        tmp_path / "out/model.xml", "CPU", {"INFERENCE_PRECISION_HINT": "f32"}
    )
    loaded = prunery.load(make(), tmp_path / "out")
    torch.testing.assert_close(
        loaded(x), torch.from_numpy(delivered(x.numpy())[0]), atol=1e-4, rtol=1e-4
    )


@pytest.mark.parametrize("name", ["a mask left on", "weight norm"])
def test_torchs_own_export_of_a_computed_weight_is_cut_too(tmp_path, name):
    x, y = data()
    torch.export.save(
        torch.export.export(CASES[name][1](Plain()).eval(), (x[:2],)), tmp_path / "net.pt2"
    )
    report = uploaded(tmp_path, x, y)
    assert report.compressed.macs / report.baseline.macs < 0.3
    assert prunery.load(Plain(), tmp_path / "out").b.out_channels < 32


@pytest.mark.parametrize("options", [{"batch_first": True}, {"bias": False}])
@pytest.mark.parametrize("need_weights", [False, True])
@pytest.mark.parametrize("crosses", [False, True])
def test_narrowable_attention_answers_as_torchs_does(options, need_weights, crosses):
    theirs, x = nn.MultiheadAttention(16, 4, **options).eval(), torch.randn(5, 5, 16)
    ours, other = (
        with_narrowable_attention(deepcopy(theirs)),
        torch.randn(5, 5, 16) if crosses else x,
    )
    masks = {
        "key_padding_mask": torch.eye(5).roll(1, 1).triu() > 0,
        "attn_mask": torch.ones(5, 5).triu(1) > 0,
    }
    answers = [each(x, other, other, need_weights=need_weights, **masks) for each in (ours, theirs)]
    torch.testing.assert_close(*answers)


@pytest.mark.parametrize(
    "middle",
    [
        lambda self, x: (self.b(x) * 1j + x).abs(),
        lambda self, x: (torch.fft.rfft(x).conj() * torch.fft.rfft(self.b(x))).real,
        lambda self, x: self.b(x).masked_fill(x > 9, torch.finfo(self.b.weight.dtype).min),
        lambda self, x: self.b(x).clamp(max=torch.finfo(self.b.weight.dtype).max),
    ],
    ids=["times 1j", "conjugate", "least float", "greatest float"],
)
def test_complex_numbers_and_wide_floats_are_read(tmp_path, middle):
    model, x = type("Odd", (Plain,), {"middle": middle})().double(), torch.randn(3, 4, 6)
    prunery.export_model(model, x.double(), tmp_path / "net.pt2")
    torch.testing.assert_close(read_pt2(tmp_path / "net.pt2").body(x), model(x.double()).float())


def checked(folder, middle):
    x, y = data()
    prunery.export_model(type("Odd", (Plain,), {"middle": middle})(), x[:2], folder / "net.pt2")
    np.savez(folder / "data.npz", x=x, y=y)
    job = {
        "model": {"path": "net.pt2"},
        "dataset": {"path": "data.npz"},
        "budget": {"metric": "mae"},
    }
    return check_job(parse_job(job), lambda source: folder / source.path)


def test_a_check_gives_the_share_that_is_left_whole(tmp_path):
    answer = checked(tmp_path, lambda self, x: self.b(x.softmax(1)).softmax(1))
    assert answer.left_whole_share == pytest.approx((4 + 32 + 1) / (4 + 32 + 32), abs=0.01)
    assert "much_left_whole" in [warning.code for warning in answer.warnings]


def test_a_check_refuses_what_will_not_convert(tmp_path):
    with pytest.raises(prunery.InputError, match="cannot be converted"):
        checked(tmp_path, lambda self, x: self.b(x).logcumsumexp(2).cummin(2)[0])


def test_tied_weights_are_stored_once(tmp_path):
    def make():
        model = nn.Sequential(nn.Embedding(3000, 32), nn.Linear(32, 32), nn.Linear(32, 3000, False))
        model[2].weight = model[0].weight
        return model

    ids = [(each, each) for each in torch.randint(3000, (4, 8, 5))]
    prunery.compress(
        make(),
        ids[0][0],
        out=tmp_path,
        train_loader=ids,
        validation_loader=ids,
        compression={"algorithm": "none"},
    )
    sizes = {
        name: (tmp_path / name).stat().st_size
        for name in ("weights.safetensors", "model.bin", "model.onnx", "model.pt2")
    }
    assert {name: size for name, size in sizes.items() if size > 1.2 * 4 * 3000 * 32} == {}
    loaded = prunery.load(make(), tmp_path)
    assert loaded[2].weight is loaded[0].weight


@pytest.mark.parametrize(("mode", "loss"), [("min", None), ("max", None), ("max", 1.0)])
def test_a_plateau_is_judged_by_the_score_when_there_is_no_loss_to_go_by(mode, loss):
    rates, x = [], torch.randn(8, 4, 6)

    def configure(module):
        optimizer = torch.optim.SGD(module.parameters(), 1.0)
        return optimizer, torch.optim.lr_scheduler.ReduceLROnPlateau(
            optimizer, mode, 0.5, 0, 0, "abs"
        )

    def train_epoch(module, optimizer, epoch):
        rates.append(optimizer.param_groups[0]["lr"])
        return loss

    prunery.compress(
        Plain(),
        x,
        train_epoch_fn=train_epoch,
        configure_optimizers_fn=configure,
        calibration_loader=[x],
        validate_fn=lambda module: min(len(rates), 2) + 1,
        compression={"algorithm": "none"},
        training={"epochs": 5},
    )
    assert rates == [1, 1, 1, 0.5, 0.25]
