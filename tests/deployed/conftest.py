"""Folders that real jobs delivered, each with its raw data beside it."""

import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from prunery.jobs.running import run_job
from prunery.spec.job import parse_job


@dataclass
class QuietHost:
    checkpoint_dir: Path

    def locate(self, source):
        return Path(source.path)

    def emit(self, event):
        pass

    def stop_requested(self):
        return False


def deliver(folder, dataset, **sections):
    job = {
        "model": {"builtin": "mlp"},
        "dataset": dataset,
        "compression": {"algorithm": "none"},
        "training": {"epochs": 10, "threads": 1},
    }
    (folder / "result").mkdir()
    run_job(parse_job(job | sections), QuietHost(folder / "checkpoint"), folder / "result")
    return folder / "result"


def write_fruit(path, count, seed):
    """Pears are the green or heavy ones. A fruit's price follows its weight."""
    rng = np.random.default_rng(seed)
    with path.open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["colour", "grams", "price", "fruit"])
        for _ in range(count):
            colour, grams = rng.choice(["Green", "Red", "Yellow"]), rng.normal(150, 30)
            fruit = "pear" if colour == "Green" or grams > 170 else "apple"
            table.writerow([colour, round(grams, 1), round(grams / 50, 2), fruit])
    return path


@pytest.fixture(scope="session")
def fruit(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fruit")
    return write_fruit(folder / "train.csv", 600, 0), write_fruit(folder / "new.csv", 300, 1)


@pytest.fixture(scope="session")
def classifier(tmp_path_factory, fruit):
    return deliver(
        tmp_path_factory.mktemp("classifier"),
        {"path": str(fruit[0]), "label": "fruit", "ignore": ["price"]},
        compression={"algorithm": "quantization"},
        budget={
            "maximal_relative_accuracy_degradation": 5,
            "also": [
                {"metric": "recall", "class": "pear", "maximal_absolute_accuracy_degradation": 0.1}
            ],
        },
        target={"batch_size": 4},
    )


@pytest.fixture(scope="session")
def regressor(tmp_path_factory, fruit):
    dataset = {"path": str(fruit[0]), "label": "price", "features": ["colour", "grams"]}
    return deliver(tmp_path_factory.mktemp("regressor"), dataset, budget={"metric": "mae"})


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("photos"), np.random.default_rng(0)
    for channel, name in enumerate(["red", "green"]):
        (folder / name).mkdir()
        for number in range(40):
            pixels = rng.integers(120, size=(*rng.integers(12, 30, size=2), 3), dtype=np.uint8)
            pixels[..., channel] += 100
            Image.fromarray(pixels).save(folder / name / f"{number}.jpg")
    return folder


@pytest.fixture(scope="session")
def image_classifier(tmp_path_factory, photos):
    steps = {"resize": 10, "crop": 8, "mean": [0.4, 0.5, 0.6], "std": [0.2], "channel_order": "bgr"}
    return deliver(tmp_path_factory.mktemp("images"), {"path": str(photos), "preprocessing": steps})
