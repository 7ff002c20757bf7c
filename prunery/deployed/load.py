"""`prunery.load`: a delivered model, as the user's own class."""

from os import PathLike
from pathlib import Path
from typing import TypeVar, cast

from safetensors import SafetensorError
from torch import nn

from prunery.compressors.registry import finished, replay, retrace
from prunery.core.candidate import Candidate
from prunery.data.samples import listing
from prunery.deployed.equivalence import EquivalenceCheck, NotEquivalent
from prunery.models.attention import with_narrowable_attention
from prunery.models.copying import detached_copy
from prunery.models.hub.resizing import with_true_config
from prunery.models.network import Network
from prunery.models.refusals import MODEL_FAULTS
from prunery.models.unwrapping import unwrapped
from prunery.models.weights_file import read_weights
from prunery.reporting.stored_result import StoredResult
from prunery.spec.delivered import WEIGHTS
from prunery.spec.errors import InputError

Module = TypeVar("Module", bound=nn.Module)


def load(module: Module, folder: str | PathLike[str]) -> Module:
    """Replay a delivered folder's cuts on `module`, load its weights, and return it in eval mode.

    `module` is a fresh copy of the original, and is changed in place. If it would not compute
    what the delivered model does, this raises `InputError` and leaves it as it was.
    """
    folder = Path(folder)
    stored = StoredResult(folder)
    cuts, steps = stored.cuts, stored.preprocessing
    try:
        weights = read_weights(folder / WEIGHTS)
    except (OSError, ValueError, SafetensorError) as error:
        raise InputError(f"{folder} does not hold a delivered model: {error}") from None

    def replayed(body: nn.Module) -> nn.Module:
        body = finished(replay(Candidate(Network(body), steps), cuts)).network.body
        body.load_state_dict(weights)
        return body

    def retraced(body: nn.Module) -> nn.Module:
        body = retrace(Candidate(check.caller(body), steps), cuts, check.inputs).network.body
        if unknown := body.load_state_dict(weights, strict=False).unexpected_keys:
            raise LookupError(f"it has no {listing(unknown)}")
        return body

    def prepared(body: nn.Module) -> nn.Module:
        return with_narrowable_attention(unwrapped(body))

    check, faults = EquivalenceCheck(prepared(detached_copy(module)), steps, folder), []
    for way in (replayed, retraced) if check.can_compare else (replayed,):
        try:
            check.require_of(way(prepared(detached_copy(module))))
            break
        except (*MODEL_FAULTS, NotEquivalent) as error:
            faults.append(error)
    else:
        raise _misfit(module, folder, faults[0]) from faults[0]
    if (loaded := way(body := prepared(module))) is not body:
        # Finishing may work on a copy, whose layers the user's object then takes over.
        vars(body).update(vars(loaded))
    return cast(Module, with_true_config(module).eval())


def _misfit(module: nn.Module, folder: Path, cause: Exception) -> InputError:
    name = type(module).__name__
    message = (
        f"Once it is cut, this {name} {cause}. If it is the original, its code holds a size as a "
        "plain number, such as a count of heads: take that from an attribute or a tensor's shape. "
        f"Or use {folder / 'model.pt2'}, which needs no class."
        if isinstance(cause, NotEquivalent)
        else f"The model in {folder} was not made from this {name}. Pass a fresh, uncut copy of "
        f"the original. ({cause})"
    )
    return InputError(message, code="model_does_not_fit")
