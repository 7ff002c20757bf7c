"""From a job's `model` section to a blueprint.

Each kind is imported only when it is asked for, since some need heavy libraries.
"""

from prunery.models.network import Blueprint
from prunery.spec.model import ModelSource
from prunery.spec.sources import Locate


def open_model(source: ModelSource, locate: Locate) -> Blueprint:
    """Open the model that `source` names. Raises `InputError` if it cannot be used."""
    if source.builtin is not None:
        from prunery.models.builtin import BuiltinBlueprint

        return BuiltinBlueprint(source, locate)
    from prunery.models.brought import open_brought_model

    return open_brought_model(source, locate)
