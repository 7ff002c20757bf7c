"""`weights.safetensors`. A tensor that has several names is stored once."""

from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import save
from torch import Tensor, nn


def write_weights(module: nn.Module, path: Path) -> None:
    """The metadata gives the stored name for each other name, as `save_model` does."""
    first_names: dict[int, str] = {}
    tensors, aliases = {}, {}
    for name, tensor in module.state_dict(keep_vars=True).items():
        if (first := first_names.setdefault(id(tensor), name)) == name:
            tensors[name] = plain_copy(tensor)
        else:
            aliases[name] = first
    # `save_file` would leave a file that only its owner can read.
    path.write_bytes(save(tensors, aliases or None))


def read_weights(path: Path) -> dict[str, Tensor]:
    with safe_open(path, "pt") as file:
        tensors = {name: file.get_tensor(name).clone() for name in file.offset_keys()}
        aliases = file.metadata() or {}
    return tensors | {name: tensors[first] for name, first in aliases.items() if first in tensors}


def plain_copy(tensor: Tensor) -> Tensor:
    """As safetensors wants it: on the CPU, in the default layout, and sharing no memory."""
    return tensor.detach().to("cpu", memory_format=torch.contiguous_format, copy=True).contiguous()
