"""`prunery.load`: a delivered model, as the user's own class."""

from os import PathLike
from pathlib import Path
from typing import TypeVar, cast

from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import nn

from prunery.models.copying import detached_copy
from prunery.models.network import Network
from prunery.spec.cuts import Cuts
from prunery.spec.errors import InputError
from prunery.spec.preprocessing import Preprocessing
from prunery.trainer.candidate import Candidate
from prunery.trainer.compressors.registry import finished, replay

Module = TypeVar("Module", bound=nn.Module)


def load(module: Module, folder: str | PathLike[str]) -> Module:
    """Replay a delivered folder's cuts on `module`, load its weights, and return it in eval mode.

    `module` is a fresh copy of the original, and is changed in place. If the folder does not
    fit it, this raises `InputError` and leaves it as it was.
    """
    folder = Path(folder)
    try:
        cuts = Cuts.model_validate_json((folder / "cuts.json").read_bytes()).cuts
        steps = Preprocessing.model_validate_json((folder / "preprocessing.json").read_bytes())
        weights = load_file(folder / "weights.safetensors")
    except (OSError, ValueError, SafetensorError) as error:
        raise InputError(f"{folder} does not hold a delivered model: {error}") from None

    def apply(body: nn.Module) -> nn.Module:
        body = finished(replay(Candidate(Network(body), steps), cuts)).network.body
        body.load_state_dict(weights)
        return body

    try:
        apply(detached_copy(module))
    except (RuntimeError, LookupError, AttributeError, ValueError) as error:
        raise InputError(
            f"The model in {folder} was not made from this {type(module).__name__}. Pass a fresh, "
            f"uncut copy of the original. ({error})",
            code="model_does_not_fit",
        ) from error
    loaded = apply(module)
    if loaded is not module:
        # Finishing may work on a copy, whose layers the user's object then takes over.
        vars(module).update(vars(loaded))
    return cast(Module, module.eval())
