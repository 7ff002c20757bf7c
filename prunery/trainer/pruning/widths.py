"""Spend a rate's multiply-adds: choose each group's width."""

import math
from collections.abc import Callable, Mapping

import numpy as np

from prunery.trainer.pruning.channels import ChannelMap, Group

LANDING = 0.02
"""A cut may be as small as one whose rate is higher by this much: less than a search's step."""
LEAST_SHARE = 0.25
"""No group keeps less than this part of what an even cut would leave it."""
NARROW_SHARE, NARROW_CHANNELS = 0.7, 64
"""Nor less than this part, up to so many channels: a starved layer does not recover in training."""
FEW_GROUPS = 10

Harm = Callable[[int], float]
"""The expected harm of removing so many more units from one group."""


class MacModel:
    """The multiply-adds of one sample as a function of the groups' widths, in units."""

    def __init__(self, channels: ChannelMap) -> None:
        self.groups = channels.groups
        self.full = channels.widths
        self._macs = np.array([cost.macs for cost in channels.costs], float)
        # The part of each of a cost's two axes that one unit of each group takes.
        self._shares = np.zeros((len(self.groups), len(self._macs), 2))
        numbers = channels.group_numbers()
        for term, cost in enumerate(channels.costs):
            for side, axis in enumerate(cost.axes):
                counts = np.bincount(numbers[axis] + 1, minlength=len(self.groups) + 1)[1:]
                self._shares[:, term, side] = counts / self.full / len(axis)

    def __call__(self, widths: np.ndarray) -> np.ndarray:
        """`widths` may hold several choices, one in each row."""
        return (1 - np.tensordot(self.full - widths, self._shares, 1)).prod(-1) @ self._macs

    def at_rate(self, rate: float) -> float:
        return float(self(np.maximum(self.full * (1 - rate), 1)))


def choose_widths(
    macs: MacModel, widths: np.ndarray, harms: Mapping[int, Harm], rate: float, multiple: int
) -> np.ndarray:
    """Widths, at most the present ones, that cost what the rate allows or a little less.

    A group with no harm stays as it is. Narrow groups take finer steps than `multiple` only if
    its own steps cannot land near the rate.
    """
    even = macs.full * (1 - rate)
    narrow = [NARROW_CHANNELS / group.channels_per_unit for group in macs.groups]
    floors = np.maximum(even * LEAST_SHARE, np.minimum(even * NARROW_SHARE, narrow))
    floors = np.where([at in harms for at in range(len(widths))], floors, widths)
    ceiling, enough = macs.at_rate(rate) * (1 + 1e-9), macs.at_rate(rate + LANDING)
    for fine in (False, True):
        ladders = [_ladder(group, multiple, fine) for group in macs.groups]
        ladders = [
            [int(width), *(rung for rung in ladder if floor <= rung < width)]
            for ladder, floor, width in zip(ladders, floors, widths, strict=True)
        ]
        landings = _descend(macs, ladders, harms, ceiling)
        # With few groups one step is large, and the best landing may lie off the greedy path.
        for held in range(len(ladders)) if len(ladders) <= FEW_GROUPS else ():
            others = [*ladders[:held], ladders[held][:1], *ladders[held + 1 :]]
            landings += _descend(macs, others, harms, ceiling)
        if near := [landing for landing in landings if macs(landing[1]) > enough]:
            return min(near, key=lambda landing: landing[0])[1]
    choices = sorted((choice for _, choice in landings), key=lambda choice: -float(macs(choice)))
    return choices[0] if choices else np.array([ladder[-1] for ladder in ladders])


def _ladder(group: Group, multiple: int, fine: bool) -> list[int]:
    """The widths that a group may take, in units, widest first.

    For 8 they are its multiples, then 4, 2 and 1. A fine ladder adds multiples of 4 below 32,
    of 2 below 16, and every width below 8.
    """

    def allowed(width: int) -> bool:
        channels, step = width * group.channels_per_unit, multiple
        while step > 1 and channels < step * (4 if fine else 1):
            step //= 2
        return group.heads or channels % step == 0

    return list(filter(allowed, range(len(group.units), 0, -1)))


def _descend(
    macs: MacModel, ladders: list[list[int]], harms: Mapping[int, Harm], ceiling: float
) -> list[tuple[float, np.ndarray]]:
    """Take the step with the least harm for each MAC saved, again and again.

    A step that would end under the ceiling is not taken, but returned with its total harm.
    """
    start = np.array([ladder[0] for ladder in ladders])
    rungs = [iter(ladder[1:]) for ladder in ladders]

    def next_step(at: int) -> tuple[int, float]:
        if (width := next(rungs[at], None)) is None:
            return widths[at], math.inf
        return width, harms[at](start[at] - width) - harms[at](start[at] - widths[at])

    widths, total = start, 0.0
    if macs(widths) <= ceiling:
        return [(total, widths)]
    lower, extra = map(np.array, zip(*map(next_step, range(len(widths))), strict=True))
    landings = []
    while True:
        options = np.where(np.eye(len(widths), dtype=bool), lower, widths)
        after = macs(options)
        landings += [(total + extra[at], options[at]) for at in np.flatnonzero(after <= ceiling)]
        price = np.where(after > ceiling, extra / np.maximum(macs(widths) - after, 1e-9), np.inf)
        best = int(price.argmin())
        if math.isinf(price[best]):
            return landings
        widths, total = options[best], total + extra[best]
        lower[best], extra[best] = next_step(best)
