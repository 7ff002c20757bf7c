"""Small candidates with data, for the tests of export and sparsity."""

from functools import cache

import numpy as np
import openvino as ov
import torch
from sklearn.datasets import load_digits
from torch import nn
from torch.nn import functional as F

from prunery.core.candidate import Candidate
from prunery.core.feed import SplitFeed
from prunery.data.dataset import Features, Split
from prunery.models.network import Network
from prunery.spec.preprocessing import InputSpec, OutputSpec, Preprocessing


class Arrays(Features):
    def __init__(self, arrays):
        self.arrays = arrays

    def take(self, rows, rng=None):
        return tuple(array[rows] for array in self.arrays)


def case(body, inputs, outputs=("output",), free_length=False):
    """A candidate and its calibration feed, from a module and its input tensors by name."""
    arrays = [tensor.numpy() for tensor in inputs.values()]
    specs = [
        InputSpec(
            name=name,
            dtype=array.dtype.name,
            shape=[None, None, *array.shape[2:]] if free_length else [None, *array.shape[1:]],
        )
        for name, array in zip(inputs, arrays, strict=True)
    ]
    preprocessing = Preprocessing(
        inputs=specs, outputs=[OutputSpec(name=name, kind="logits") for name in outputs]
    )
    feed = SplitFeed(Split(Arrays(arrays), np.arange(len(arrays[0])), {}))
    return Candidate(Network(body).eval(), preprocessing), feed


class SmallResNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(1, 16, 3, padding=1), nn.BatchNorm2d(16), nn.ReLU())
        self.block = nn.Sequential(nn.Conv2d(16, 16, 3, padding=1), nn.BatchNorm2d(16))
        self.dropout = nn.Dropout(0.1)
        self.fc = nn.Linear(256, 10)

    def forward(self, x):
        x = self.stem(x)
        x = F.max_pool2d(F.relu(x + self.block(x)), 2)
        return self.fc(self.dropout(x.flatten(1)))


@cache
def digits():
    x, y = load_digits(return_X_y=True)
    return torch.tensor(x / 16, dtype=torch.float32).view(-1, 1, 8, 8), torch.tensor(y)


def train(network, steps, penalty=lambda network: None, lr=0.02):
    """Calls the body, as a user's own loop does."""
    x, y = digits()
    torch.manual_seed(0)
    optimizer = torch.optim.SGD(network.parameters(), lr, momentum=0.9, weight_decay=1e-4)
    network.train()
    for _ in range(steps):
        rows = torch.randint(len(x), (64,))
        loss = F.cross_entropy(network.body(x[rows]), y[rows])
        optimizer.zero_grad()
        (loss + (penalty(network) or 0)).backward()
        optimizer.step()
    network.eval()


@torch.no_grad()
def accuracy(model):
    x, y = digits()
    return float((model(x)[0].argmax(1) == y).float().mean())


@cache
def _trained():
    torch.manual_seed(0)
    candidate, feed = case(SmallResNet(), {"image": digits()[0]}, ["scores"])
    train(candidate.network, 80)
    return candidate, feed


def trained_digits():
    candidate, feed = _trained()
    return candidate.copy(), feed


class TwoTowers(nn.Module):
    """An integer and a float input, and two outputs."""

    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(12, 8)
        self.hidden = nn.Linear(5 + 8, 16)
        self.head = nn.Linear(16, 3)

    def forward(self, category, numbers):
        hidden = self.hidden(torch.cat([self.embedding(category), numbers], 1)).relu()
        return {"scores": self.head(hidden), "size": hidden.mean(1)}


def two_towers():
    torch.manual_seed(0)
    inputs = {"shop id": torch.randint(12, (40,)), "numbers": torch.randn(40, 5)}
    return case(TwoTowers(), inputs, ["scores", "size"])


class Bert(nn.Module):
    def __init__(self):
        from transformers import DistilBertConfig, DistilBertForSequenceClassification

        super().__init__()
        config = DistilBertConfig(
            vocab_size=50, dim=32, n_layers=1, n_heads=2, hidden_dim=64, initializer_range=0.2
        )
        self.model = DistilBertForSequenceClassification(config)

    def forward(self, input_ids, attention_mask):
        return self.model(input_ids=input_ids, attention_mask=attention_mask).logits


def tokens(samples, length):
    mask = (torch.arange(length) < torch.randint(2, length + 1, (samples, 1))).long()
    return {"input_ids": torch.randint(1, 50, (samples, length)) * mask, "attention_mask": mask}


def bert():
    torch.manual_seed(0)
    return case(Bert(), tokens(40, 12), ["logits"], free_length=True)


def with_openvino_alone(path, inputs):
    """Outputs by name, from inputs by name."""
    config = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
    model = ov.Core().compile_model(path, "CPU", config)
    outputs = model({name: tensor.numpy() for name, tensor in inputs.items()})
    return {port.any_name: torch.from_numpy(values) for port, values in outputs.items()}


def int8_weights(exported):
    constants = [op for op in ov.Core().read_model(exported.path).get_ops() if hasattr(op, "data")]
    return [op.data.copy() for op in constants if op.data.dtype == np.int8 and op.data.size > 32]


def int8_layers(exported):
    """For each convolution and matrix product, whether OpenVINO really runs it on 8-bit values."""
    graph = ov.Core().compile_model(exported.path, "CPU").get_runtime_model()
    details = [op.get_rt_info() for op in graph.get_ops()]
    return [
        info["runtimePrecision"].astype(str) in ("u8", "i8")
        for info in details
        if info["layerType"].astype(str) in ("Convolution", "FullyConnected")
    ]
