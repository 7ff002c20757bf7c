"""Whole jobs on a real GPU: `make test-gpu`."""

import pytest
import torch
from torch import nn

import prunery
from tests.tasks.jobs import fitted
from tests.trainer.hosting import Recorder, write_task

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="There is no GPU.")
SEARCH = {"initial_compression_rate_step": 0.4, "minimal_compression_rate_step": 0.2}


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.lstm, self.head = nn.Conv1d(4, 32, 1), nn.LSTM(32, 32), nn.Linear(32, 2)
        self.scale = torch.full((1,), 2.0)

    def forward(self, x):
        return self.head(self.lstm(self.conv(self.scale * x).permute(2, 0, 1))[0][-1])


@pytest.mark.parametrize("processes", [1, 2])
def test_a_job_trains_there(tmp_path, processes):
    if processes > torch.cuda.device_count():
        pytest.skip("NCCL needs a GPU for each process.")
    job = write_task(tmp_path) | {"search": SEARCH, "training": {"processes": processes}}
    report = Recorder(tmp_path).run(job)
    assert report.hardware["training_device"] != "cpu"
    assert report.compressed.macs < report.baseline.macs


@pytest.mark.parametrize("algorithm", ["magnitude_sparsity", "rb_sparsity"])
def test_weights_are_masked_there(tmp_path, algorithm):
    job = write_task(tmp_path) | {"search": SEARCH, "compression": {"algorithm": algorithm}}
    assert Recorder(tmp_path).run(job).removed > 0


def test_compress_takes_a_modules_own_tensors_there_and_back():
    x, model = torch.randn(600, 4, 5), Recurrent()
    y = (x[:, 0, -1] > 0).long()
    fitted(model, lambda: nn.functional.cross_entropy(model(x), y))
    batches = list(zip(x.split(50), y.split(50), strict=True))
    with torch.backends.flags(fp32_precision="ieee"):
        result = prunery.compress(
            model,
            x[:1],
            train_loader=batches,
            loss_fn=nn.CrossEntropyLoss(torch.ones(2)),
            validation_loader=batches,
            search=SEARCH,
        )
    assert result.report.hardware["training_device"] != "cpu"
    assert result.model.lstm.hidden_size < 32
    assert (result.model(x).argmax(1) == y).float().mean() > 0.95
