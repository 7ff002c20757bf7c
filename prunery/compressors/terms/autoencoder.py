"""Trains a sparse autoencoder on term vectors without ever making them dense."""

import math

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional as F

from prunery.compressors.constants import (
    DECODER_RATE,
    ENCODER_BATCH,
    ENCODER_RATE,
    ENCODER_STEPS,
    MEAN_ACTIVATION,
    SPARSITY_WEIGHT,
)
from prunery.models.term_networks import TermLayer


def train_encoder(features: sparse.csr_array, classes: np.ndarray | None, width: int) -> TermLayer:
    """The layer whose sigmoid is the code. With `classes`, the code must also predict them."""
    texts, terms = features.shape
    at_rest = math.log(MEAN_ACTIVATION / (1 - MEAN_ACTIVATION))
    encoder = TermLayer(0.1 * torch.randn(terms, width), torch.full((width,), at_rest))
    decoder = nn.Parameter(torch.zeros(terms, width))
    classifier = nn.Linear(width, 1 if classes is None else int(classes.max()) + 1)
    fast = {"params": [*encoder.parameters(), *classifier.parameters()], "lr": ENCODER_RATE}
    optimizer = torch.optim.Adam([fast, {"params": [decoder], "lr": DECODER_RATE}], fused=True)
    mean = torch.from_numpy(np.asarray(features.mean(axis=0), np.float32))
    for _ in range(ENCODER_STEPS):
        rows = torch.randint(texts, (ENCODER_BATCH,)).numpy()
        batch = features[rows]
        code = (_times(batch, encoder.table.weight) + encoder.bias).sigmoid()
        activation = code.mean(dim=0)
        # |x - mean - D c|^2 less what is constant, so that no reconstruction is ever formed.
        centred, projected = code - activation, _times(batch, decoder) - mean @ decoder
        errors = (centred @ (decoder.T @ decoder) - 2 * projected) * centred
        crowding = F.binary_cross_entropy(activation, torch.full((width,), MEAN_ACTIVATION))
        loss = errors.sum(dim=1).mean() + SPARSITY_WEIGHT * width * crowding
        if classes is not None:
            loss = loss + F.cross_entropy(classifier(code), torch.from_numpy(classes[rows]))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return encoder


def _times(rows: sparse.csr_array, table: Tensor) -> Tensor:
    ids, starts = (torch.from_numpy(part).long() for part in (rows.indices, rows.indptr[:-1]))
    weights = torch.from_numpy(rows.data)
    return F.embedding_bag(ids, table, starts, mode="sum", per_sample_weights=weights)
