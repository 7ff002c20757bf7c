"""From a job's `model` section to a blueprint.

Each kind is imported only when it is asked for, since some need heavy libraries.
"""

from prunery.models.hub.folders import fetch, is_hub_model
from prunery.models.network import Blueprint
from prunery.spec.model import ModelSource
from prunery.spec.sources import Locate


def open_model(source: ModelSource, locate: Locate) -> Blueprint:
    """Open the model that `source` names. Raises `InputError` if it cannot be used."""
    if source.builtin is not None:
        from prunery.models.builtin import BuiltinBlueprint

        return BuiltinBlueprint(source, locate)
    path = locate(source) if source.hub is None else fetch(source.hub)
    if source.job is None and (source.hub is not None or is_hub_model(path)):
        from prunery.models.hub.blueprint import HubBlueprint

        return HubBlueprint(path)
    from prunery.models.pt2.blueprint import open_earlier_job, open_pt2

    return open_pt2(path) if source.job is None else open_earlier_job(path, source.job)
