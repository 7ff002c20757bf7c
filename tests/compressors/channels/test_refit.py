"""A cut model is close to its parent before any training."""

import pytest
import torch
from torch import nn

from prunery.core.batch_norm import reestimate_batch_norms
from prunery.models.network import Network
from tests.architectures import ARCHITECTURES
from tests.compressors.channels.bench import pruner, replayed


@torch.no_grad()
def error(child, baseline, inputs):
    produced, wanted = child.network(*inputs)[0], baseline.network(*inputs)[0]
    return float((produced - wanted).norm() / (wanted - wanted.mean(0)).norm())


READERS = {
    "flatten": lambda: nn.Sequential(nn.Flatten(), nn.Linear(16 * 36, 5)),
    "strided": lambda: nn.Conv2d(16, 5, 3, stride=2, padding=1, dilation=2),
    "transposed": lambda: nn.ConvTranspose2d(16, 5, 2, stride=2),
    "batch norm": lambda: nn.Sequential(nn.Conv2d(16, 5, 3, bias=False), nn.BatchNorm2d(5)),
}


@pytest.mark.parametrize("reader", READERS)
def test_one_of_each_two_duplicate_channels_goes_at_no_cost(reader):
    torch.manual_seed(0)
    first = nn.Conv2d(3, 16, 3)
    # Magnitude would drop both of a faint pair, and keep both of a loud one.
    scale = torch.logspace(-0.3, 0.3, 8)
    for tensor in (first.weight.data, first.bias.data):
        tensor[:8] *= scale.view(-1, *[1] * (tensor.ndim - 1))
        tensor[8:] = 1.1 * tensor[:8]
    module = nn.Sequential(first, nn.ReLU(), READERS[reader]())
    pruning, baseline = pruner(module, (torch.randn(128, 3, 8, 8),))
    child = pruning.cut(baseline, 0.5)

    removed = child.cuts[0].details["removals"][0]["removed"]
    assert sorted(channel % 8 for channel in removed) == list(range(8))
    unseen = (torch.randn(64, 3, 8, 8),)
    assert error(child, baseline, unseen) < 0.02
    assert error(replayed(module, child.cuts), baseline, unseen) > 0.3


@pytest.mark.parametrize(
    "options", [{"padding": "same", "dilation": (2, 1)}, {"stride": (1, 2)}, {"groups": 2}]
)
def test_a_channel_that_is_another_one_shifted_is_recovered_from_the_neighbours(options):
    """No channel predicts another at the same place, so only the least-squares fit can do this."""
    torch.manual_seed(0)
    groups, shift = options.get("groups", 1), options.get("dilation", [1])[0]
    first = nn.Conv2d(groups, 2 * groups, (shift + 1, 1), bias=False)
    second = nn.Conv2d(2 * groups, 4, 3, **options)
    first.weight.data.zero_()
    for at in range(groups):
        first.weight.data[2 * at, at, 0] = first.weight.data[2 * at + 1, at, shift] = 1
    second.weight.data[:, 0, 0] = second.weight.data[:, 1, 2] = 0
    module = nn.Sequential(first, second)
    calibration, unseen = torch.randn(2, 16, groups, 100, 12)
    pruning, baseline = pruner(module, (calibration,))
    child = pruning.cut(baseline, 0.5)
    assert child.network.body[0].out_channels == groups
    assert error(child, baseline, (unseen,)) < 0.15
    assert error(replayed(module, child.cuts), baseline, (unseen,)) > 0.5


@pytest.mark.parametrize("name", ["perceptron", "flatten", "conv1d", "text_convolution"])
def test_a_refit_on_very_few_samples_does_no_harm_on_others(name):
    module, inputs = ARCHITECTURES[name](260)
    pruning, baseline = pruner(module, tuple(tensor[:4] for tensor in inputs))
    child, unseen = pruning.cut(baseline, 0.3), tuple(tensor[4:] for tensor in inputs)
    plain = replayed(module, child.cuts)
    assert error(child, baseline, unseen) < 1.15 * error(plain, baseline, unseen)


@torch.no_grad()
def test_batch_norm_statistics_fit_the_cut_model():
    torch.manual_seed(0)
    module = nn.Sequential(
        *(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 4, bias=False), nn.BatchNorm1d(4))
    )
    x = torch.randn(1024, 64)
    reestimate_batch_norms(Network(module), [(x[:768],), (x[768:],)])
    torch.testing.assert_close(module[3].running_mean, module[:3](x).mean(0))
    assert (module[3].momentum, module[3].training) == (0.1, False)

    pruning, baseline = pruner(module, (x,))
    body = pruning.cut(baseline, 0.75).network.body
    variance, mean = torch.var_mean(body[:3](x), 0)
    torch.testing.assert_close(body[3].running_mean, mean)
    torch.testing.assert_close(body[3].running_var, variance, rtol=0.03, atol=0)
    assert (variance < 0.8 * module[3].running_var).all()
