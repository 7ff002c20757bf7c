"""Runs a pickled module in torch itself."""

import torch

from prunery.runtimes.base import Runtime
from prunery.spec.seams import MODEL_FILES, RUNTIMES


class Torch(Runtime):
    suffixes = (".pt",)

    def write(self, candidate, precision, calibration, path):
        torch.save(candidate.network, path)

    def load(self, path, threads):
        return torch.no_grad()(torch.load(path, weights_only=False))


RUNTIMES["torch"] = Torch
MODEL_FILES["torch"] = ("model.pt",)
