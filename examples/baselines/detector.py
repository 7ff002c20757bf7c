"""A detector for BCCD's blood cells: each cell of a grid gives one box and its scores."""

from pathlib import Path
from xml.etree import ElementTree

import torch
from torch import Tensor, nn
from torch.nn import functional as F

import prunery
from examples.baselines.training import block, pictures, train

HEIGHT, WIDTH, STRIDE, EPOCHS = 192, 256, 8, 30
CLASSES = ["Platelets", "RBC", "WBC"]


class Detector(nn.Module):
    centres: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(
            block(3, 32, 2), block(32, 64, 2), block(64, 64), block(64, 128, 2)
        )
        self.coarse = nn.Sequential(block(128, 128, 2), block(128, 128), block(128, 128))
        self.neck = nn.Sequential(block(128, 128), block(128, 128))
        self.head = nn.Conv2d(128, 4 + len(CLASSES), 1)
        rows, columns = (torch.arange(STRIDE / 2, side, STRIDE) for side in (HEIGHT, WIDTH))
        self.register_buffer("centres", torch.cartesian_prod(rows, columns).flip(1))

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        x = self.fine(image)
        x = self.neck(x + F.interpolate(self.coarse(x), scale_factor=2))
        cells = self.head(x).flatten(2).transpose(1, 2).float()
        reach = 2 * STRIDE * cells[..., :4].exp()
        boxes = torch.cat([self.centres - reach[..., :2], self.centres + reach[..., 2:]], 2)
        return boxes, (cells[..., 4:] - 3).sigmoid()


def _targets(file: Path, centres: Tensor) -> tuple[Tensor, Tensor]:
    """A cell answers for the object whose centre is within a stride of its own."""
    boxes, scores = torch.zeros(len(centres), 4), torch.zeros(len(centres), len(CLASSES))
    root = ElementTree.parse(file).getroot()
    scale = WIDTH / float(root.findtext("size/width", ""))
    for each in root.iter("object"):
        corners = ("xmin", "ymin", "xmax", "ymax")
        box = scale * torch.tensor([float(each.findtext(f"bndbox/{at}", "")) for at in corners])
        own = (centres - box.view(2, 2).mean(0)).norm(dim=1) <= STRIDE * 0.9
        boxes[own], scores[own] = box, torch.eye(3)[CLASSES.index(each.findtext("name", ""))]
    return boxes, scores


def write(data: Path, out: Path) -> None:
    folder, model = data / "BCCD", Detector()
    names = (folder / "ImageSets/Main/train.txt").read_text().split()
    images = pictures([folder / f"JPEGImages/{name}.jpg" for name in names], HEIGHT, WIDTH)
    each = [_targets(folder / f"Annotations/{name}.xml", model.centres) for name in names]
    places, classes = map(torch.stack, zip(*each, strict=True))

    def loss_of(rows: Tensor) -> Tensor:
        (boxes, scores), has_object = model(images[rows]), classes[rows].any(2)
        surprise = F.binary_cross_entropy(scores, classes[rows], reduction="sum")
        shifts = (boxes - places[rows])[has_object].abs().sum() / (2 * STRIDE)
        return (surprise + shifts) / has_object.sum()

    train(model, len(images), EPOCHS, loss_of)
    steps = {"mean": [0, 0, 0], "std": [1, 1, 1]}
    prunery.export_model(model, images[:2], out, preprocessing=steps, classes=CLASSES)
