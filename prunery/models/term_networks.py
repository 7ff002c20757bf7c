"""Built-in networks for a bag of words, which arrives as term ids and their weights."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from prunery.models.networks import BuiltinNetwork


class TermLayer(nn.Module):
    """A linear layer over the vocabulary that reads only the terms that a text has."""

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        """`weight` has a row for each term."""
        super().__init__()
        self.table = nn.Embedding.from_pretrained(weight, freeze=False)
        self.bias = nn.Parameter(bias)

    def forward(self, term_ids: Tensor, term_weights: Tensor) -> Tensor:
        return torch.bmm(term_weights.unsqueeze(1), self.table(term_ids)).squeeze(1) + self.bias


class TermPerceptron(BuiltinNetwork):
    """`terms`, then `fc2`, `fc3`, ... with ReLU before each. With no hidden layer it is linear.

    `decoder` is where a compressor that makes `terms` give a short code reads that code.
    """

    def __init__(self, vocabulary: int, outputs: int, hidden: Sequence[int]) -> None:
        super().__init__()
        widths = [*hidden, outputs]
        # Rows have length 1, so this keeps a hidden unit's input on a scale that trains well.
        weight = (
            0.1 * torch.randn(vocabulary, hidden[0]) if hidden else torch.zeros(vocabulary, outputs)
        )
        self.terms = TermLayer(weight, torch.zeros(widths[0]))
        self.decoder: nn.Module = nn.Identity()
        for number, (fan_in, fan_out) in enumerate(pairwise(widths), start=2):
            self.add_module(f"fc{number}", nn.Linear(fan_in, fan_out))

    def forward(self, term_ids: Tensor, term_weights: Tensor) -> Tensor:
        units, terms, decoder, *layers = self.children()
        x = decoder(terms(term_ids, term_weights))
        for layer in layers:
            x = layer(F.relu(x))
        return units(x)
