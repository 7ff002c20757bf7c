"""Two nudges to glibc's allocator, which serves torch's CPU tensors. Elsewhere they do nothing."""

import ctypes
import platform

import torch

from prunery.core.constants import LARGEST_HEAP_BLOCK


def reuse_large_blocks() -> None:
    """Spare each batch the page faults of fresh memory, which can cost a third of its time.

    glibc maps a large block anew each time, until it has seen one that large freed.
    """
    torch.empty(LARGEST_HEAP_BLOCK, dtype=torch.uint8)


def return_free_memory() -> None:
    """Each stage leaves holes among the live tensors, which the next one's sizes do not fit."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
