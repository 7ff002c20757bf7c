"""Makes what a data folder lacks: fashion.npz from the IDX files, and the two baselines."""

import argparse
import gzip
import sys
from copy import deepcopy
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file

from benchmarks.reference import fashion

DEBIAN_FOLDER = Path("/usr/share/datasets/fashion-mnist")
TRAINING_SAMPLES = 50_000
BASELINE_EPOCHS = 10


def read_idx(data: Path, name: str) -> np.ndarray:
    """One of Fashion-MNIST's four files, from `data` or from where Debian's package puts it."""
    found = [path for folder in (data, DEBIAN_FOLDER) for path in folder.glob(f"{name}-idx?-*")]
    if not found:
        sys.exit(
            f"{data} has neither fashion.npz nor Fashion-MNIST's {name} file. Put the four IDX "
            "files there, or run: apt-get install dataset-fashion-mnist"
        )
    content = found[0].read_bytes()
    content = gzip.decompress(content) if found[0].suffix == ".gz" else content
    shape = np.frombuffer(content, ">u4", count=content[3], offset=4)
    return np.frombuffer(content, np.uint8, offset=4 + shape.nbytes).reshape(shape)


def write_splits(data: Path) -> None:
    """Validation is the end of the official training split."""
    x, y = read_idx(data, "train-images"), read_idx(data, "train-labels")
    partial = data / "partial.npz"
    np.savez(
        partial,
        x_train=x[:TRAINING_SAMPLES],
        y_train=y[:TRAINING_SAMPLES],
        x_val=x[TRAINING_SAMPLES:],
        y_val=y[TRAINING_SAMPLES:],
        x_test=read_idx(data, "t10k-images"),
        y_test=read_idx(data, "t10k-labels"),
    )
    partial.replace(data / "fashion.npz")


def train_baseline(data: Path, name: str, weights: Path) -> None:
    """Keeps the epoch with the best validation accuracy."""
    torch.manual_seed(0)
    train, validation = (fashion.Images.read(data, split) for split in ("train", "val"))
    model = fashion.NETWORKS[name](fashion.SAMPLE_SHAPE, fashion.CLASSES)
    best, best_score = model, 0.0
    for epoch in range(1, BASELINE_EPOCHS + 1):
        fashion.train_one_cycle(model, fashion.nesterov(model), train)
        score = fashion.accuracy(model, validation)
        print(f"Training {name}, epoch {epoch}: validation {score:.4f}", flush=True)
        if score > best_score:
            best, best_score = deepcopy(model), score
    save_file(best.state_dict(), weights)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("models", nargs="+", choices=fashion.NETWORKS)
    arguments = parser.parse_args()
    arguments.data.mkdir(parents=True, exist_ok=True)
    if not (arguments.data / "fashion.npz").exists():
        write_splits(arguments.data)
    for name in arguments.models:
        if not (weights := arguments.data / f"fashion_{name}.safetensors").exists():
            train_baseline(arguments.data, name, weights)


if __name__ == "__main__":
    main()
