"""A call that is killed, and torch as users have it set up."""

import copy

import pytest
import torch
from torch import nn

import prunery
from prunery.cli.local import export_here
from prunery.compressors.channels.masking import _full_precision
from prunery.core.isolation import limited_to
from prunery.models.copying import moved
from tests.tasks.jobs import fitted
from tests.trainer.hosting import Killed

X = torch.randn(400, 6, generator=torch.Generator().manual_seed(0))
Y = (X[:, 0] * X[:, 1] > 0).long()


def test_a_killed_call_goes_on_and_ends_as_an_unbroken_one(tmp_path):
    model = nn.Sequential(nn.Linear(6, 32), nn.ReLU(), nn.Linear(32, 2))
    fitted(model, lambda: nn.functional.cross_entropy(model(X), Y))
    batches, calls = list(zip(X.split(50), Y.split(50), strict=True)), []

    def call(out, kill_at=None):
        def loss(outputs, targets):
            calls.append(1)
            if len(calls) == kill_at:
                raise Killed
            return nn.functional.cross_entropy(outputs, targets)

        calls.clear()
        return prunery.compress(
            model,
            X[:1],
            out=out,
            train_loader=batches,
            loss_fn=loss,
            validation_loader=batches,
            search={"initial_compression_rate_step": 0.4, "minimal_compression_rate_step": 0.1},
            compression={"precision": "f32"},
        )

    whole, total = call(tmp_path / "whole"), len(calls)
    with pytest.raises(Killed):
        call(tmp_path / "broken", kill_at=3 * total // 4)
    resumed = call(tmp_path / "broken")
    assert len(calls) < total / 2
    torch.testing.assert_close(resumed.model.state_dict(), whole.model.state_dict(), rtol=0, atol=0)
    assert not (tmp_path / "broken" / ".compress-checkpoint").exists()

    first, *_, last = whole.report.frontier
    for point in (first, last):
        report = export_here(tmp_path / "whole", point.step, out := tmp_path / f"{point.step}")
        assert (report.compression_rate, report.compressed.macs) == (point.rate, point.macs)
        assert report.hindsight == (point is first)
        narrow = prunery.load(copy.deepcopy(model), out)
        accuracy = (narrow(X).argmax(1) == Y).double().mean().item()
        assert accuracy == pytest.approx(report.compressed.validation)
        assert (out / "baseline.bin").exists()
    with pytest.raises(prunery.InputError, match="not among"):
        export_here(tmp_path / "whole", 99, tmp_path / "none")


def test_a_gpu_that_is_visible_but_unusable_is_left_alone(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    with limited_to(1):
        assert torch.get_num_threads() == 1


def test_the_check_of_a_cut_runs_whichever_way_precision_was_set():
    with torch.backends.flags(fp32_precision="ieee"), _full_precision(torch.device("cuda")):
        assert not torch.backends.cudnn.enabled
    assert torch.backends.cudnn.enabled


def test_plain_tensors_move_with_their_module():
    layer = nn.Linear(2, 2)
    layer.scale, layer.anchors = torch.ones(2), [torch.ones(1), 3]
    moved(nn.Sequential(layer), torch.device("meta"))
    assert layer.scale.is_meta and layer.anchors[0].is_meta and layer.anchors[1] == 3
