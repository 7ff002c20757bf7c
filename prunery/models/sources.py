"""From a job's `model` section to a blueprint.

Each kind is imported only when it is asked for, since some need heavy libraries.
"""

from prunery.models.hub.folders import fetch, is_hub_model
from prunery.models.network import Asked, Blueprint
from prunery.spec.errors import InputError
from prunery.spec.model import ModelSource
from prunery.spec.seams import READERS
from prunery.spec.sources import Locate


def open_model(source: ModelSource, locate: Locate, asked: Asked | None = None) -> Blueprint:
    """Open the model that `source` names. Raises `InputError` if it cannot be used."""
    asked = asked or Asked()
    if source.builtin is not None:
        if (task := asked.task or asked.implied) in READERS:
            raise InputError(f"No built-in model does {task}. Bring your own.", field="model")
        from prunery.models.builtin import BuiltinBlueprint

        return BuiltinBlueprint(source, locate)
    if source.new_head and (task := asked.task or asked.implied) in READERS:
        raise InputError(f"A new head cannot be fitted for {task}.", field="model.new_head")
    path = locate(source) if source.hub is None else fetch(source.hub)
    if source.job is None and (source.hub is not None or is_hub_model(path)):
        from prunery.models.hub.blueprint import open_hub_model

        if source.new_head:
            raise InputError(
                "A hub model gets a new head when it needs one.", field="model.new_head"
            )
        return open_hub_model(path, asked)
    from prunery.models.pt2.blueprint import open_earlier_job, open_pt2

    return (
        open_pt2(path, source.new_head)
        if source.job is None
        else open_earlier_job(path, source.job)
    )
