"""A U-Net for CamVid's road scenes."""

from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional as F

import prunery
from examples.baselines.training import block, pictures, train

HEIGHT, WIDTH, EPOCHS = 72, 96, 16
CLASSES = [
    "sky",
    "building",
    "pole",
    "road",
    "pavement",
    "tree",
    "sign",
    "fence",
    "car",
    "pedestrian",
    "cyclist",
]
UNLABELLED = 11


class UNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()

        def twice(fan_in: int, width: int) -> nn.Module:
            return nn.Sequential(block(fan_in, width), block(width, width))

        self.down = nn.ModuleList([twice(3, 32), twice(32, 64), twice(64, 128)])
        self.middle = twice(128, 128)
        self.up = nn.ModuleList([twice(256, 64), twice(128, 32), twice(64, 32)])
        self.head = nn.Conv2d(32, len(CLASSES), 1)

    def forward(self, image: Tensor) -> Tensor:
        x, skips = image, []
        for layers in self.down:
            skips.append(layers(x))
            x = F.max_pool2d(skips[-1], 2)
        x = self.middle(x)
        for layers in self.up:
            x = layers(torch.cat([skips.pop(), F.interpolate(x, scale_factor=2)], 1))
        return self.head(x)


def write(data: Path, out: Path) -> None:
    files = sorted((data / "CamVid/train").glob("*.png"))
    images, model = pictures(files, HEIGHT, WIDTH), UNet()
    opened = (Image.open(data / "CamVid/trainannot" / file.name) for file in files)
    masks = torch.from_numpy(
        np.array([mask.resize((WIDTH, HEIGHT), Image.Resampling.NEAREST) for mask in opened])
    ).long()

    def loss_of(rows: Tensor) -> Tensor:
        mirror = [-1] if torch.rand(()) < 0.5 else []
        logits = model(images[rows].flip(mirror))
        return F.cross_entropy(logits, masks[rows].flip(mirror), ignore_index=UNLABELLED)

    train(model, len(images), EPOCHS, loss_of)
    steps = {"mean": [0, 0, 0], "std": [1, 1, 1]}
    prunery.export_model(model, images[:2], out, preprocessing=steps, classes=CLASSES)
