import pytest
import torch
from torch import nn

from prunery.core.mac_counter import count_macs
from prunery.models.network import Network
from prunery.models.networks import MnistCnn, ResNet8

ENCODER = 6 * (4 * 16 * 16 + 2 * 6 * 16 + 2 * 16 * 32)
CASES = [
    (MnistCnn((1, 28, 28), 10), (1, 28, 28), 12_273_152),
    (ResNet8((1, 28, 28), 10), (1, 28, 28), 10_150_272),
    (nn.Conv1d(8, 16, 3, groups=4), (8, 10), 8 * 16 * 2 * 3),
    (nn.ConvTranspose2d(4, 6, 2, stride=2), (4, 5, 5), 25 * 4 * 6 * 4),
    (nn.TransformerEncoderLayer(16, 2, 32, batch_first=True), (6, 16), ENCODER),
    (nn.LSTM(8, 10, batch_first=True), (5, 8), 5 * 40 * 18),
    (nn.GRU(8, 10, batch_first=True), (5, 8), 5 * 30 * 18),
]


@pytest.mark.parametrize(("module", "shape", "macs"), CASES)
def test_macs_equal_the_closed_form_at_any_batch_size(module, shape, macs):
    assert [count_macs(Network(module), (torch.zeros(n, *shape),)) for n in (1, 3)] == [macs] * 2


def test_counting_leaves_modes_and_statistics_alone():
    body = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4), nn.Dropout().eval())
    with torch.inference_mode():
        assert count_macs(Network(body), (torch.randn(3, 4),)) == 16
    assert [layer.training for layer in body] == [True, True, False]
    assert body[1].num_batches_tracked == 0
