"""Make `.pt2` files as users do, and change them as accidents and ill will do."""

import json
import zipfile

import torch
from torch import nn

from prunery.models.network import tensors_in

GRAPH = "models/model.json"
WEIGHTS = "data/weights/model_weights_config.json"


def save(module, inputs, path, *, batch=None, decomposed=False):
    """Export with torch alone: for exactly `batch` samples, or else for any number."""
    dynamic = torch.export.ShapesCollection()
    samples = tuple(tensor[: batch or 2].clone() for tensor in inputs)
    for tensor in samples:
        dynamic[tensor] = {0: torch.export.Dim.DYNAMIC}
    program = torch.export.export(module, samples, dynamic_shapes=None if batch else dynamic)
    torch.export.save(program.run_decompositions() if decomposed else program, path)
    return path


@torch.no_grad()
def assert_same_outputs(lifted, module, inputs):
    expected = tensors_in(module(*(tensor.clone() for tensor in inputs)))
    torch.testing.assert_close(tensors_in(lifted(*inputs)), expected)


def members_of(path):
    """By name below the archive's root. JSON members are parsed."""
    with zipfile.ZipFile(path) as archive:
        raw = {name.partition("/")[2]: archive.read(name) for name in archive.namelist()}
    return {
        name: json.loads(data) if name.endswith(".json") else data for name, data in raw.items()
    }


def write(members, path):
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            archive.writestr(f"model/{name}", data if isinstance(data, bytes) else json.dumps(data))
    return path


class Varied(nn.Module):
    """Small, with many kinds of operator and of argument."""

    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(2, 4, 3, padding=1, groups=2)
        self.norm = nn.BatchNorm2d(4)
        self.token = nn.Parameter(torch.randn(1, 1, 4))
        self.rnn = nn.GRU(4, 4, batch_first=True)
        self.out = nn.Sequential(nn.LayerNorm(4), nn.Dropout(), nn.Linear(4, 3))

    def forward(self, x):
        x = nn.functional.interpolate(self.norm(self.conv(x)).relu_(), scale_factor=2)
        x = nn.functional.max_pool2d(nn.functional.pad(x, (1, 1, 1, 1)), 5).view(-1, 4, 4)
        x = torch.cat([self.token.expand(x.size(0), -1, -1), x.transpose(1, 2)], 1)
        first, second = x.repeat(1, 1, 2).split(4, 2)
        x = torch.einsum("bij,bik->bjk", first, second) + torch.zeros(x.size(0) * 2, 4, 4)[::2]
        return self.out(self.rnn(x[:, [0, 2]])[0][:, -1])
