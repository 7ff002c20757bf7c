"""Small losses with known answers."""

import torch
from torch import nn


def point(*values):
    return torch.tensor(values, dtype=torch.float64, requires_grad=True)


def closure_of(optimizer, loss_fn):
    """The closure of torch's own documentation."""

    def closure():
        optimizer.zero_grad()
        loss = loss_fn()
        loss.backward()
        return loss

    return closure


class NoisyNetwork(nn.Module):
    """Has what makes a second forward pass differ from the first, and weights with no gradient."""

    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(2, 8, 3).to(memory_format=torch.channels_last)
        self.norm = nn.BatchNorm2d(8)
        self.dropout = nn.Dropout(0.2)
        self.head = nn.Linear(32, 3)
        self.unused = nn.Linear(2, 2)
        self.frozen = nn.Parameter(torch.ones(3), requires_grad=False)

    def forward(self, x):
        return self.head(self.dropout(self.norm(self.conv(x)).relu()).flatten(1)) * self.frozen


def three_classes(samples=48):
    generator = torch.Generator().manual_seed(0)
    labels = torch.arange(samples) % 3
    centres = torch.randn(3, 2, 4, 4, generator=generator)
    return centres[labels] + torch.randn(samples, 2, 4, 4, generator=generator), labels
