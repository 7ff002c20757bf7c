"""Tells tensors apart by their content."""

import hashlib
from collections.abc import Iterable

import torch
from torch import Tensor


def digest_of(text: str, tensors: Iterable[Tensor]) -> "hashlib._Hash":
    digest = hashlib.sha256(text.encode())
    for tensor in tensors:
        digest.update(tensor.detach().cpu().flatten().contiguous().view(torch.uint8).numpy().data)
    return digest
