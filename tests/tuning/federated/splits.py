"""Small training splits and networks for federated tests."""

import numpy as np
import torch
from torch.nn import functional as F

from prunery.core.candidate import Candidate
from prunery.data.dataset import Features, Split
from prunery.models.network import Network
from prunery.spec.preprocessing import InputSpec, Preprocessing


class Points(Features):
    def __init__(self, values):
        self.values = values

    def take(self, rows, rng=None):
        return (self.values[rows],)


def clusters(samples, classes=4, clients=None):
    """Six features around a centre for each class. The last feature is 0 unless a test sets it."""
    rng = np.random.default_rng(0)
    labels = np.arange(samples) % classes
    values = 2 * rng.normal(size=(classes, 6))[labels] + rng.normal(size=(samples, 6))
    values[:, -1] = 0
    features = Points(values.astype(np.float32))
    return Split(features, np.arange(samples), {"output": labels}, clients=clients)


def candidate_of(*layers):
    inputs = [InputSpec(name="input", dtype="float32", shape=[None, 6])]
    return Candidate(Network(torch.nn.Sequential(*layers)), Preprocessing(inputs=inputs))


def cross_entropy(network, batch):
    return F.cross_entropy(network(*batch.inputs)[0], batch.targets["output"])
