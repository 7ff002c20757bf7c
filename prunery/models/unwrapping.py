"""A module as its class defines it, without what training scripts wrap around it."""

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm
from torch.nn.utils import parametrize, prune
from torch.nn.utils.spectral_norm import SpectralNorm
from torch.nn.utils.weight_norm import WeightNorm

from prunery.models.copying import detached_copy


class LocalBatchNorm(_BatchNorm):
    """For inputs of any rank. It waits for no other process, as only some may be running it."""

    def _check_input_dim(self, input: Tensor) -> None:
        pass


def unwrapped(module: nn.Module) -> nn.Module:
    """Works in place, at every depth. Each weight that torch computes becomes a plain one."""
    while True:
        if isinstance(module, nn.DataParallel | nn.parallel.DistributedDataParallel):
            module = module.module
        elif "_orig_mod" in module._modules:
            module = module.get_submodule("_orig_mod")
        else:
            break
    module._compiled_call_impl = None
    if type(module) is nn.SyncBatchNorm:
        module.__class__ = LocalBatchNorm  # type: ignore[assignment]
    _store_computed_weights(module)
    for name, child in list(module._modules.items()):
        module._modules[name] = None if child is None else unwrapped(child)
    return module


def _store_computed_weights(layer: nn.Module) -> None:
    for hook in list(layer._forward_pre_hooks.values()):
        if isinstance(hook, prune.BasePruningMethod):
            prune.remove(layer, hook._tensor_name)
        elif isinstance(hook, WeightNorm):
            nn.utils.remove_weight_norm(layer, hook.name)
        elif isinstance(hook, SpectralNorm):
            nn.utils.remove_spectral_norm(layer, hook.name)
    if parametrize.is_parametrized(layer):
        for name in list(layer.get_submodule("parametrizations").eval()._modules):
            store_parametrized(layer, name)


def store_parametrized(layer: nn.Module, name: str) -> None:
    # Copies of a layer share one generated class, from which torch deletes the property.
    shared = type(layer)
    layer.__class__ = type(shared.__name__, shared.__bases__, dict(vars(shared)))
    with torch.enable_grad():
        parametrize.remove_parametrizations(layer, name)


def unwrapped_copy(module: nn.Module) -> nn.Module:
    return unwrapped(detached_copy(module))
