"""The config of a cut transformers model, where one can describe it."""

from copy import deepcopy
from typing import Any

import torch
from torch import nn

from prunery.spec.errors import InputError


def resized_config(module: nn.Module) -> Any | None:
    """None for another kind of module, or for cuts that differ from layer to layer."""
    config: Any = getattr(module, "config", None)
    if not _is_from_transformers(module):
        return None
    own, built, fitted = _shapes(module), _built(module, config), deepcopy(config)
    if own.keys() != built.keys():
        return None
    sizes = {pair for name in own for pair in zip(built[name], own[name], strict=True)}
    changes = [(old, new) for old, new in sizes if old != new]
    if len(dict(changes)) < len(changes):
        return None
    # Another setting may have the same value by chance, so each change must mend something.
    for key, value in config.to_dict().items():
        if type(value) is int and value in dict(changes):
            setattr(tried := deepcopy(fitted), key, dict(changes)[value])
            try:
                after = _built(module, tried)
            except ValueError:
                continue
            if all(after.get(name) in (own[name], built[name]) for name in own) and after != built:
                fitted, built = tried, after
    # Shapes do not show how many heads share the hidden size.
    keeps_heads = getattr(fitted, "hidden_size", None) == getattr(config, "hidden_size", None)
    return fitted if built == own and keeps_heads else None


def with_true_config(module: nn.Module) -> nn.Module:
    """So that `save_pretrained` writes what `from_pretrained` can load, or else refuses."""
    if (fitted := resized_config(module)) is not None:
        config: Any = module.config
        vars(config).update(vars(fitted))
    elif _is_from_transformers(module):
        vars(module)["save_pretrained"] = _refuse_to_save
    return module


def _is_from_transformers(module: nn.Module) -> bool:
    """A class of the user's own may take other arguments than a config."""
    return type(module).__module__.startswith("transformers.") and hasattr(module, "config")


def _refuse_to_save(*arguments: Any, **options: Any) -> None:
    raise InputError(
        "No config can describe this model's cuts, so from_pretrained could not load it. Use "
        "prunery.load, or `prunery bundle --layout transformers`."
    )


def _built(module: nn.Module, config: Any) -> dict[str, torch.Size]:
    with torch.device("meta"):
        return _shapes(type(module)(deepcopy(config)))


def _shapes(module: nn.Module) -> dict[str, torch.Size]:
    return {name: tensor.shape for name, tensor in module.state_dict().items()}
