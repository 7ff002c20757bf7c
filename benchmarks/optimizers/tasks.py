"""The comparison's tasks, in a quick size and a full one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from safetensors.torch import load_file, save_file
from sklearn.feature_extraction.text import TfidfVectorizer
from torch import nn

from benchmarks.optimizers import problems
from benchmarks.optimizers.problems import Classification, Function, Problem
from benchmarks.optimizers.samples import Samples, read_images, thinned
from benchmarks.reference.fashion import trained_model
from prunery.compressors.base import CutContext
from prunery.compressors.filter_pruning import FilterPruning
from prunery.core.candidate import Candidate
from prunery.core.feed import SplitFeed
from prunery.costs.macs import Macs
from prunery.models.network import Network
from prunery.models.networks import MnistCnn, Perceptron
from prunery.spec.settings import Settings

MNIST_SHAPE = (1, 28, 28)
CLASSES = 10
CNN_SAMPLES = 10_000


@dataclass(frozen=True)
class Setting:
    data: Path
    out: Path
    full: bool


def _mnist(network: nn.Module, setting: Setting, samples: int | None, epochs: int) -> Problem:
    dataset = read_images(setting.data / "mnist")
    splits = (thinned(dataset.train, samples), dataset.validation, dataset.test)
    train, validation, test = map(Samples.of, splits)
    return Classification(network, train, validation, test, epochs)


def mnist_perceptron(hidden: Sequence[int], setting: Setting) -> Problem:
    network = Perceptron(MNIST_SHAPE, CLASSES, hidden)
    return _mnist(network, setting, None if setting.full else CNN_SAMPLES, epochs=5)


def mnist_cnn(setting: Setting) -> Problem:
    if setting.full:
        return _mnist(MnistCnn(MNIST_SHAPE, CLASSES), setting, CNN_SAMPLES, epochs=3)
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise((1, 8, 16)):
        layers += [nn.Conv2d(inputs, outputs, 5, padding=2), nn.MaxPool2d(2), nn.ReLU()]
    head = Perceptron((16, 7, 7), CLASSES, [64])
    return _mnist(nn.Sequential(*layers, head), setting, CNN_SAMPLES, epochs=2)


def cifar_vgg(setting: Setting) -> Problem:
    """Three stages of two convolutions with batch norm."""
    widths = (16, 32, 64) if setting.full else (8, 16, 32)
    layers: list[nn.Module] = []
    for inputs, width in pairwise((3, *widths)):
        for fan_in in (inputs, width):
            conv = nn.Conv2d(fan_in, width, 3, padding=1, bias=False)
            layers += [conv, nn.BatchNorm2d(width), nn.ReLU()]
        layers.append(nn.MaxPool2d(2))
    network = nn.Sequential(*layers, Perceptron((widths[-1], 4, 4), CLASSES, []))
    dataset = read_images(setting.data / "cifar10-subset" / "cifar10.npz")
    train, validation, test = map(Samples.of, (dataset.train, dataset.validation, dataset.test))
    return Classification(network, train, validation, test, epochs=4 if setting.full else 2)


def sst2_logistic(setting: Setting) -> Problem:
    """Tf-idf of the words seen twice or more. The weights start at zero."""
    tables = [
        pd.read_csv(setting.data / "sst2" / f"{name}.csv") for name in ("train", "dev", "test")
    ]
    words = TfidfVectorizer(min_df=2, dtype=np.float32).fit(tables[0].text)
    train, validation, test = (
        Samples(torch.from_numpy(words.transform(t.text).toarray()), torch.tensor(t.label.values))
        for t in tables
    )
    network = nn.Linear(len(words.vocabulary_), 2)
    for weights in network.parameters():
        nn.init.zeros_(weights)
    return Classification(network, train, validation, test, epochs=5)


def recovery(model: str, rate: float, setting: Setting) -> Problem:
    """A trained Fashion-MNIST model after one heavy cut, with the uncut model as its teacher."""
    dataset, body = read_images(setting.data / "fashion.npz"), trained_model(setting.data, model)
    split = thinned(dataset.train, None if setting.full else 25_000)
    train, validation, test = map(Samples.of, (split, dataset.validation, dataset.test))
    path = setting.out / f"{model}-teacher.safetensors"
    if not path.exists():
        save_file({"logits": train.logits(body)}, path)

    baseline = Candidate(Network(body).eval(), dataset.preprocessing)
    settings = Settings()
    context = CutContext(settings, baseline, SplitFeed(split), torch.device("cpu"), 8, Macs())
    network = FilterPruning(context).cut(baseline, rate).network.body
    epochs = 2 if setting.full else 1
    return Classification(network, train, validation, test, epochs, load_file(path)["logits"])


FUNCTIONS = {
    "convex": Function(problems.convex),
    "strongly_convex": Function(problems.strongly_convex),
    "rosenbrock": Function(problems.rosenbrock),
}
LEARNING: dict[str, Callable[[Setting], Problem]] = {
    "mnist_logistic": partial(mnist_perceptron, []),
    "mnist_2nn": partial(mnist_perceptron, [200, 200]),
    "mnist_cnn": mnist_cnn,
    "cifar_vgg": cifar_vgg,
    "sst2_logistic": sst2_logistic,
    "recovery_mnist_cnn": partial(recovery, "mnist_cnn", 0.875),
    "recovery_resnet8": partial(recovery, "resnet8", 0.85),
}


def build(task: str, setting: Setting) -> Problem:
    torch.manual_seed(0)
    return FUNCTIONS[task] if task in FUNCTIONS else LEARNING[task](setting)
