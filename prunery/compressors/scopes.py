"""Match `compression.ignored_scopes` against a model."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from torch import nn

from prunery.spec.errors import InputError, suggestion


def ignored_modules(body: nn.Module, scopes: Sequence[str]) -> set[str]:
    """Every name of the modules that these names or globs match, of those inside them, and of
    those that share a weight with them.

    Raises `InputError` for a scope that matches nothing.
    """
    modules = dict(body.named_modules(remove_duplicate=False))
    ignored: set[nn.Module] = set()
    for scope in scopes:
        matched = [name for name in modules if name == scope or fnmatchcase(name, scope)]
        if not matched:
            raise InputError(
                f"The ignored scope '{scope}' matches no module of the model. "
                + suggestion(scope, filter(None, modules)),
                code="unknown_scope",
                field="compression.ignored_scopes",
            )
        ignored.update(inner for name in matched for inner in modules[name].modules())
    # A tied weight is known by its first owner's name, which may be outside the scope.
    tied = {weights for module in ignored for weights in module.parameters()}
    return {
        name
        for name, module in modules.items()
        if module in ignored or not tied.isdisjoint(module.parameters(recurse=False))
    }
