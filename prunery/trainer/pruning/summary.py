"""Say which layers a cut narrowed, and why others are whole."""

from collections.abc import Iterator

import numpy as np
from torch import nn

from prunery.spec.report import LayerWidth, WholeLayer
from prunery.trainer.pruning.channels import ChannelMap, Units


def layer_widths(channels: ChannelMap, keep: np.ndarray) -> list[LayerWidth]:
    """The output width of each layer that may be cut, in the whole model and with only `keep`."""
    numbers, widths = channels.group_numbers(), []
    for name, outputs in _outputs(channels).items():
        if (group := numbers[outputs].max()) >= 0:
            heads = channels.groups[group].heads
            counted = np.unique(outputs) if heads else outputs
            after, unit = int(keep[counted].sum()), "heads" if heads else "channels"
            widths.append(LayerWidth(layer=name, before=len(counted), after=after, unit=unit))
    return widths


def whole_layers(body: nn.Module, channels: ChannelMap) -> Iterator[WholeLayer]:
    numbers, traced = channels.group_numbers(), _outputs(channels)
    for name, outputs in traced.items():
        if numbers[outputs].max() < 0:
            yield WholeLayer(layer=name, reason=channels.reasons[int(outputs[0])])
    known = {
        id(body.get_parameter(name))
        for name, _ in body.named_parameters()
        if any(slot.tensor == name for slot in channels.slots)
    }
    for name, module in body.named_modules():
        if any(w.ndim > 1 and id(w) not in known for w in module.parameters(recurse=False)):
            reason = (
                f"The weights of this {type(module).__name__} are not passed as they are "
                "to a convolution or linear function."
            )
            yield WholeLayer(layer=name or "(the model)", reason=reason)


def _outputs(channels: ChannelMap) -> dict[str, Units]:
    return {layer.weight.removesuffix(".weight"): layer.outputs for layer in channels.layers}
