"""Say which layers the cuts narrowed, and why others are whole."""

import re
from collections.abc import Iterator

import numpy as np
from torch import nn

from prunery.compressors.channels.channel_map import ChannelMap, Units
from prunery.spec.report import LayerWidth, WholeLayer


def layer_outputs(channels: ChannelMap) -> dict[str, Units]:
    """By the name of the layer's module or, if the model holds it bare, of its weight."""
    return {
        re.sub(r"\.weight(_ih(_l0)?)?$", "", each.weight): each.outputs for each in channels.layers
    }


def layer_widths(channels: ChannelMap, keep: np.ndarray) -> Iterator[LayerWidth]:
    """The output width of each layer that may be cut, in the whole model and with only `keep`."""
    numbers = channels.group_numbers()
    for name, outputs in layer_outputs(channels).items():
        if (group := numbers[outputs].max()) >= 0:
            heads = channels.groups[group].kind == "heads"
            counted = np.unique(outputs) if heads else outputs
            after, unit = int(keep[counted].sum()), "heads" if heads else "channels"
            yield LayerWidth(layer=name, before=len(counted), after=after, unit=unit)


def whole_layers(body: nn.Module, channels: ChannelMap) -> Iterator[WholeLayer]:
    numbers = channels.group_numbers()
    for name, outputs in layer_outputs(channels).items():
        if numbers[outputs].max() < 0:
            yield WholeLayer(layer=name, reason=channels.reasons[int(outputs[0])])
    followed, unknown = {slot.tensor for slot in channels.slots}, []
    for name, weights in body.named_parameters():
        if name not in followed and sum(length > 1 for length in weights.shape) > 1:
            path = name.rpartition(".")[0].partition(".parametrizations")[0]
            unknown.append(path or name)
    for name in dict.fromkeys(unknown):
        reason = "Its weights do not go, as they are, into a convolution or linear function."
        yield WholeLayer(layer=name, reason=reason)
