"""The built-in networks. Each takes one sample's shape and the number of outputs."""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class TargetUnits(nn.Module):
    """Turns standardised predictions into the targets' own units, so that any scale trains."""

    mean: Tensor
    std: Tensor

    def __init__(self, mean: Sequence[float], std: Sequence[float]) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(mean))
        self.register_buffer("std", torch.tensor(std))

    def forward(self, x: Tensor) -> Tensor:
        return x * self.std + self.mean


class BuiltinNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.units: nn.Module = nn.Identity()


class Perceptron(BuiltinNetwork):
    """Fully connected layers `fc1`, `fc2`, ... with ReLU between them."""

    def __init__(self, shape: Sequence[int], outputs: int, hidden: Sequence[int]) -> None:
        super().__init__()
        widths = [math.prod(shape), *hidden, outputs]
        for number, (fan_in, fan_out) in enumerate(pairwise(widths), start=1):
            self.add_module(f"fc{number}", nn.Linear(fan_in, fan_out))

    def forward(self, x: Tensor) -> Tensor:
        units, *hidden, last = self.children()
        x = x.flatten(1)
        for layer in hidden:
            x = F.relu(layer(x))
        return units(last(x))


class MnistCnn(BuiltinNetwork):
    """The two-convolution network of McMahan et al. (arXiv:1602.05629)."""

    def __init__(self, shape: Sequence[int], outputs: int) -> None:
        super().__init__()
        channels, height, width = shape
        self.conv1 = nn.Conv2d(channels, 32, 5, padding=2)
        self.conv2 = nn.Conv2d(32, 64, 5, padding=2)
        self.fc1 = nn.Linear(64 * (height // 4) * (width // 4), 512)
        self.fc2 = nn.Linear(512, outputs)

    def forward(self, x: Tensor) -> Tensor:
        x = F.max_pool2d(F.relu(self.conv1(x)), 2)
        x = F.max_pool2d(F.relu(self.conv2(x)), 2)
        return self.units(self.fc2(F.relu(self.fc1(torch.flatten(x, 1)))))


class BasicBlock(nn.Module):
    def __init__(self, fan_in: int, width: int, stride: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(fan_in, width, 3, stride, padding=1, bias=False)
        self.bn1 = nn.BatchNorm2d(width)
        self.conv2 = nn.Conv2d(width, width, 3, padding=1, bias=False)
        self.bn2 = nn.BatchNorm2d(width)
        self.downsample = (
            nn.Sequential(nn.Conv2d(fan_in, width, 1, stride, bias=False), nn.BatchNorm2d(width))
            if fan_in != width
            else nn.Identity()
        )

    def forward(self, x: Tensor) -> Tensor:
        residual = self.bn2(self.conv2(F.relu(self.bn1(self.conv1(x)))))
        return F.relu(residual + self.downsample(x))


class ResNet8(BuiltinNetwork):
    def __init__(self, shape: Sequence[int], outputs: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(shape[0], 32, 3, stride=2, padding=1, bias=False)
        self.bn1 = nn.BatchNorm2d(32)
        self.layer1 = BasicBlock(32, 32, stride=1)
        self.layer2 = BasicBlock(32, 64, stride=2)
        self.layer3 = BasicBlock(64, 128, stride=2)
        self.fc = nn.Linear(128, outputs)

    def forward(self, x: Tensor) -> Tensor:
        x = self.layer3(self.layer2(self.layer1(F.relu(self.bn1(self.conv1(x))))))
        return self.units(self.fc(torch.flatten(F.adaptive_avg_pool2d(x, 1), 1)))
