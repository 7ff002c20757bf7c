import pytest
import torch
from torch import nn

from prunery.core.accelerator import Accelerator
from prunery.models.network import Network
from prunery.models.networks import MnistCnn, Perceptron, ResNet8

IMAGES = (torch.rand(2, 3, 8, 8),)


class Viewing(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(3, 4, 3)

    def forward(self, x):
        return self.conv(x).view(len(x), -1)


def test_a_model_that_views_keeps_the_default_layout():
    assert not Accelerator.for_model(Network(Viewing()), IMAGES, "cpu").channels_last
    assert Accelerator.for_model(Network(ResNet8((3, 8, 8), 2)), IMAGES, "cpu").channels_last


@pytest.mark.parametrize(
    ("name", "units", "uses_bf16"),
    [
        ("Intel Xeon", ["avx512_bf16", "amx_bf16"], True),
        ("Intel Xeon", ["avx512_bf16"], False),
        ("AMD EPYC", ["avx512_bf16"], True),
        ("AMD EPYC", [], False),
    ],
)
def test_bf16_is_used_where_it_is_faster(monkeypatch, name, units, uses_bf16):
    capabilities = {"cpu_name": name} | dict.fromkeys(units, True)
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: capabilities)
    monkeypatch.delenv("ONEDNN_MAX_CPU_ISA", raising=False)
    network, example = Network(MnistCnn((1, 28, 28), 10)), (torch.rand(2, 1, 28, 28),)
    assert Accelerator.for_model(network, example, "cpu").bf16 == uses_bf16


@pytest.mark.parametrize(("channels", "stays_default"), [(6, True), (8, False)])
def test_the_layer_that_corrupts_the_heap_on_avx2_is_not_channels_last(
    monkeypatch, channels, stays_default
):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX2")
    network = Network(nn.Sequential(nn.Conv2d(3, channels, 3), nn.Conv2d(channels, 13, 1, 2)))
    Accelerator(torch.device("cpu"), True, False, 8).place(network)
    assert network(*IMAGES)[0].is_contiguous() == stays_default


@pytest.mark.parametrize(
    ("network", "parameters"),
    [
        (MnistCnn((1, 28, 28), 10), 1_663_370),
        (ResNet8((1, 28, 28), 10), 308_074),
        (Perceptron((1, 28, 28), 10, [200, 200]), 199_210),
    ],
)
def test_built_in_networks_have_their_published_sizes(network, parameters):
    assert sum(weights.numel() for weights in network.parameters()) == parameters
