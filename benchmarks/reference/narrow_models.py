"""Rebuilds the network that a peer's stored weights describe, as narrow as it really is."""

from pathlib import Path

import torch
import torch_pruning as tp
from safetensors.torch import load_file
from torch import nn

from benchmarks.reference import fashion


def load_narrowed(name: str, weights: Path) -> nn.Module:
    """The network with its layers at the stored tensors' widths, less any zeroed filters."""
    model = fashion.NETWORKS[name](fashion.SAMPLE_SHAPE, fashion.CLASSES).eval()
    stored = load_file(weights)
    for key, tensor in model.state_dict(keep_vars=True).items():
        tensor.data = stored[key]
    images = torch.rand(8, *fashion.SAMPLE_SHAPE, generator=torch.Generator().manual_seed(0))
    before = model(images)
    _remove_zeroed_filters(model, images)
    torch.testing.assert_close(model(images), before, rtol=1e-3, atol=1e-3)
    return model


def _remove_zeroed_filters(model: nn.Module, example: torch.Tensor) -> None:
    """NNCF 2.19 only zeroes filters, which saves nothing. Removing them is to its advantage."""
    graph = tp.DependencyGraph().build_dependency(model, example_inputs=example)
    *_, classifier = model.children()
    for group in list(graph.get_all_groups(ignored_layers=[classifier])):
        filters = [
            dependency.target.module.weight.flatten(1)
            for dependency, _ in group
            if isinstance(dependency.target.module, nn.Conv2d | nn.Linear)
            and graph.is_out_channel_pruning_fn(dependency.handler)
        ]
        zeroed = (~torch.cat(filters, dim=1).any(dim=1)).nonzero().flatten().tolist()
        if zeroed:
            group.prune(zeroed)
