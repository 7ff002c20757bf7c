"""A call that is killed, and torch as users have it set up."""

import copy
from itertools import islice

import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import prunery
from prunery.cli.local import export_here
from prunery.compressors.channels.masking import _full_precision
from prunery.core.isolation import limited_to
from prunery.jobs.from_module.loaders import LoaderFeed
from prunery.models.copying import moved
from prunery.models.unwrapping import unwrapped_copy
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


def test_a_call_with_the_users_optimizer_starts_its_trial_again(tmp_path):
    model = nn.Sequential(nn.Linear(6, 32), nn.ReLU(), nn.Linear(32, 2))
    fitted(model, lambda: nn.functional.cross_entropy(model(X), Y))
    killed = []

    def train_epoch(module, optimizer, epoch):
        if epoch == 1 and not killed:
            killed.append(epoch)
            raise Killed

    def call():
        return prunery.compress(
            model,
            X[:1],
            out=tmp_path,
            train_epoch_fn=train_epoch,
            configure_optimizers_fn=lambda module: torch.optim.SGD(module.parameters()),
            calibration_loader=[(X, Y)],
            validation_loader=[(X, Y)],
            search={"initial_compression_rate_step": 0.4, "minimal_compression_rate_step": 0.1},
            compression={"precision": "f32"},
        )

    with pytest.raises(Killed):
        call()
    assert call().report.outcome == "compressed"


def test_a_look_at_a_loader_with_persistent_workers_does_not_restart_its_epoch():
    rows = TensorDataset(torch.arange(12.0)[:, None], torch.zeros(12))
    loader = DataLoader(rows, 2, num_workers=1, persistent_workers=True)
    feed, seen = LoaderFeed(loader, "train", {"x": X}, lambda y: y, as_float32=False), []
    for batch in islice(feed.shuffled(None, lambda: 2, 0), 20):
        seen += batch.inputs[0].flatten().tolist()
        feed.first(1)
    assert seen == list(range(12))


def test_a_norm_that_synchronises_is_trained_as_a_plain_one():
    module = nn.SyncBatchNorm.convert_sync_batchnorm(nn.Sequential(nn.BatchNorm1d(6)))
    torch.testing.assert_close(unwrapped_copy(module).train()(X), nn.BatchNorm1d(6)(X))
