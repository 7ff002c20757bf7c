"""Compress a small U-Net with its own training loop and its own IoU.

    python examples/segmentation.py OUT

The pictures are drawn here (a disc and a square on noise), so nothing is downloaded.
"""

import logging
import sys
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.data import DataLoader, TensorDataset

import prunery

SIDE, CLASSES = 24, 3


class UNet(nn.Module):
    def __init__(self, width: int = 16) -> None:
        super().__init__()
        self.down = block(1, width)
        self.middle = nn.Sequential(block(width, 2 * width), block(2 * width, 2 * width))
        self.grow = nn.ConvTranspose2d(2 * width, width, 2, stride=2)
        self.up = block(2 * width, width)
        self.head = nn.Conv2d(width, CLASSES, 1)

    def forward(self, image: Tensor) -> Tensor:
        skip = self.down(image)
        coarse = self.grow(self.middle(F.max_pool2d(skip, 2)))
        return self.head(self.up(torch.cat([skip, coarse], dim=1)))


def block(fan_in: int, width: int) -> nn.Module:
    convolution = nn.Conv2d(fan_in, width, 3, padding=1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(width), nn.ReLU())


def pictures(count: int) -> DataLoader:
    grid = torch.stack(torch.meshgrid(*[torch.arange(SIDE)] * 2, indexing="ij"))
    disc, square = (grid - torch.randint(4, SIDE - 4, (count, 2, 1, 1)) for _ in range(2))
    masks = torch.where(square.abs().amax(1) <= 3, 2, (disc.square().sum(1) <= 16).long())
    images = masks.unsqueeze(1) + 0.4 * torch.randn(count, 1, SIDE, SIDE)
    return DataLoader(TensorDataset(images, masks), batch_size=16)


def iou_on(loader: DataLoader) -> Callable[[nn.Module], Tensor]:
    """Each picture's mean IoU. A score for each sample lets the report give an interval."""

    def score(model: nn.Module) -> Tensor:
        scores = []
        for images, masks in loader:
            found, true = F.one_hot(model(images).argmax(1), CLASSES), F.one_hot(masks, CLASSES)
            both, either = (found & true).sum((1, 2)), (found | true).sum((1, 2))
            scores.append(torch.where(either > 0, both / either, 1).mean(1))
        return torch.cat(scores)

    return score


def main(out: str) -> prunery.Compressed:
    torch.manual_seed(0)
    train, validation, test = pictures(320), pictures(160), pictures(160)

    def configure_optimizers(model: nn.Module) -> torch.optim.Optimizer:
        return torch.optim.Adam(model.parameters(), lr=0.005)

    def train_epoch(model: nn.Module, optimizer: torch.optim.Optimizer, epoch: int) -> float:
        total = 0.0
        for images, masks in train:
            optimizer.zero_grad()
            loss = F.cross_entropy(model(images), masks)
            loss.backward()
            optimizer.step()
            total += loss.item()
        return total / len(train)

    model = UNet()
    optimizer = configure_optimizers(model)
    for epoch in range(8):
        train_epoch(model, optimizer, epoch)

    result = prunery.compress(
        model,
        torch.zeros(1, 1, SIDE, SIDE),
        out=out,
        train_epoch_fn=train_epoch,
        configure_optimizers_fn=configure_optimizers,
        calibration_loader=train,
        validate_fn=iou_on(validation),
        test_fn=iou_on(test),
        budget={"maximal_absolute_accuracy_degradation": 0.01},
    )
    before, after = result.report.baseline, result.report.compressed
    if after is not None:
        print(f"IoU on test: {before.test:.3f} before, {after.test:.3f} after")
        print(f"MACs: {before.macs:,} before, {after.macs:,} after")
    return result


if __name__ == "__main__":
    logging.basicConfig(format="%(message)s")
    logging.getLogger("prunery").setLevel(logging.INFO)
    main(sys.argv[1])
