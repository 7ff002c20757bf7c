"""What the peers share: the reference job's data and model, and a plain training loop.

NNCF 2.19 imports this in its own environment, so it needs only torch, numpy and safetensors.
"""

import argparse
import json
import resource
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional as F

from prunery.models.networks import MnistCnn, ResNet8

NETWORKS = {"mnist_cnn": MnistCnn, "resnet8": ResNet8}
SAMPLE_SHAPE = (1, 28, 28)
CLASSES = 10
BUDGET_PERCENT = 1.0
BATCH_SIZE = 128


@dataclass
class Images:
    pixels: Tensor
    labels: Tensor

    @classmethod
    def read(cls, data: Path, split: str) -> "Images":
        with np.load(data / "fashion.npz") as arrays:
            pixels, labels = arrays[f"x_{split}"], arrays[f"y_{split}"]
        return cls(torch.from_numpy(pixels).unsqueeze(1), torch.from_numpy(labels).long())

    def batches(self, size: int, shuffle: bool = False) -> list[Tensor]:
        count = len(self.labels)
        return list((torch.randperm(count) if shuffle else torch.arange(count)).split(size))

    def inputs(self, indices: Tensor) -> Tensor:
        return self.pixels[indices].float() / 255


def trained_model(data: Path, name: str) -> nn.Module:
    model = NETWORKS[name](SAMPLE_SHAPE, CLASSES)
    model.load_state_dict(load_file(data / f"fashion_{name}.safetensors"))
    return model.eval()


def nesterov(model: nn.Module) -> torch.optim.Optimizer:
    weights = [p for p in model.parameters() if p.requires_grad]
    return torch.optim.SGD(weights, lr=0.05, momentum=0.9, nesterov=True, weight_decay=5e-4)


def train_one_cycle(model: nn.Module, optimizer: torch.optim.Optimizer, train: Images) -> None:
    """One epoch whose learning rate rises to 0.05 and falls again."""
    batches = train.batches(BATCH_SIZE, shuffle=True)
    cycle = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, 0.05, total_steps=len(batches), cycle_momentum=False
    )
    model.train()
    for indices in batches:
        optimizer.zero_grad()
        F.cross_entropy(model(train.inputs(indices)), train.labels[indices]).backward()
        optimizer.step()
        cycle.step()


@torch.no_grad()
def accuracy(model: nn.Module, images: Images) -> float:
    model.eval()
    right = sum(
        int((model(images.inputs(indices)).argmax(1) == images.labels[indices]).sum())
        for indices in images.batches(256)
    )
    return right / len(images.labels)


def peer_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("model", choices=NETWORKS)
    parser.add_argument("seed", type=int)
    parser.add_argument("threads", type=int)
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    torch.manual_seed(arguments.seed)
    arguments.out.mkdir(parents=True, exist_ok=True)
    return arguments


def store_result(out: Path, weights: dict[str, Tensor], rate: float, epochs: int) -> None:
    """Write a peer's weights and, last, what the run cost since its process started."""
    save_file({name: w.contiguous() for name, w in weights.items()}, out / "weights.safetensors")
    usage = resource.getrusage(resource.RUSAGE_SELF)
    cost = {
        "rate": rate,
        "epochs": epochs,
        "cpu_seconds": usage.ru_utime + usage.ru_stime,
        "peak_memory_mb": usage.ru_maxrss / 1024,
    }
    (out / "cost.json").write_text(json.dumps(cost))
