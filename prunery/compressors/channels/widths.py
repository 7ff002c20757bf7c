"""Spend a rate's cost: choose each group's width."""

import math
from collections.abc import Callable, Mapping

import numpy as np

from prunery.compressors.channels.channel_map import ChannelMap, Group
from prunery.compressors.constants import (
    FEW_GROUPS,
    LANDING,
    LEAST_SHARE,
    NARROW_CHANNELS,
    NARROW_SHARE,
)
from prunery.costs.base import Cost

Harm = Callable[[int], float]
"""The expected harm of removing so many more units from one group."""


class CostModel:
    """A model's cost as a function of its groups' widths, in units."""

    def __init__(self, channels: ChannelMap, cost: Cost) -> None:
        self.groups, self.full = channels.groups, channels.widths
        self._price = cost.pricing([each.operation for each in channels.operations])
        # The part of each of an operation's two axes that one unit of each group takes.
        shares = np.zeros((len(self.groups) + 2, len(channels.operations), 2))
        numbers = channels.group_numbers() + 2
        numbers[channels.numbered] = 0
        for term, traced in enumerate(channels.operations):
            for side, axis in enumerate(traced.axes, 2 - len(traced.axes)):
                counts = np.bincount(numbers[axis], minlength=len(shares))
                shares[:, term, side] = counts / [1, 1, *self.full] / len(axis)
        self._numbered, self._shares = shares[0], shares[2:]

    def __call__(self, widths: np.ndarray) -> np.ndarray:
        """`widths` may hold several choices, one in each row."""
        return self._price(1 - np.tensordot(self.full - widths, self._shares, 1))

    def at_rate(self, rate: float) -> float:
        gone = np.tensordot(self.full - np.maximum(self.full * (1 - rate), 1), self._shares, 1)
        return float(self._price(1 - gone - rate * self._numbered))

    def even_widths(self, rate: float) -> np.ndarray:
        """The groups' widths if each loses the same share, and together they reach the rate."""
        if not self._numbered.any():
            return self.full * (1 - rate)
        choices = np.outer(np.linspace(1 - rate, 0, 100), self.full)
        return choices[min((self(choices) > self.at_rate(rate)).sum(), len(choices) - 1)]


def choose_widths(
    cost: CostModel, widths: np.ndarray, harms: Mapping[int, Harm], rate: float, multiple: int
) -> np.ndarray:
    """Widths, at most the present ones, that cost what the rate allows or a little less.

    A group with no harm stays as it is. Narrow groups take finer steps than `multiple` only if
    its own steps cannot land near the rate.
    """
    even = cost.even_widths(rate)
    narrow = [NARROW_CHANNELS / group.channels_per_unit for group in cost.groups]
    floors = np.maximum(even * LEAST_SHARE, np.minimum(even * NARROW_SHARE, narrow))
    floors = np.where([at in harms for at in range(len(widths))], floors, widths)
    ceiling, enough = cost.at_rate(rate) * (1 + 1e-9), cost.at_rate(rate + LANDING)
    for fine in (False, True):
        ladders = [_ladder(group, multiple, fine) for group in cost.groups]
        ladders = [
            [int(width), *(rung for rung in ladder if floor <= rung < width)]
            for ladder, floor, width in zip(ladders, floors, widths, strict=True)
        ]
        landings = _descend(cost, ladders, harms, ceiling)
        for held in range(len(ladders)) if len(ladders) <= FEW_GROUPS else ():
            others = [*ladders[:held], ladders[held][:1], *ladders[held + 1 :]]
            landings += _descend(cost, others, harms, ceiling)
        if near := [landing for landing in landings if cost(landing[1]) > enough]:
            return min(near, key=lambda landing: landing[0])[1]
    choices = sorted((choice for _, choice in landings), key=lambda choice: -float(cost(choice)))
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
    cost: CostModel, ladders: list[list[int]], harms: Mapping[int, Harm], ceiling: float
) -> list[tuple[float, np.ndarray]]:
    """Take the step with the least harm for the cost saved, again and again.

    A step that would end under the ceiling is not taken, but returned with its total harm.
    """
    start = np.array([ladder[0] for ladder in ladders])
    rungs = [iter(ladder[1:]) for ladder in ladders]

    def next_step(at: int) -> tuple[int, float]:
        if (width := next(rungs[at], None)) is None:
            return widths[at], math.inf
        return width, harms[at](start[at] - width) - harms[at](start[at] - widths[at])

    widths, total = start, 0.0
    if cost(widths) <= ceiling:
        return [(total, widths)]
    lower, extra = map(np.array, zip(*map(next_step, range(len(widths))), strict=True))
    landings = []
    while True:
        options = np.where(np.eye(len(widths), dtype=bool), lower, widths)
        after = cost(options)
        landings += [(total + extra[at], options[at]) for at in np.flatnonzero(after <= ceiling)]
        price = np.where(after > ceiling, extra / np.maximum(cost(widths) - after, 1e-9), np.inf)
        best = int(price.argmin())
        if math.isinf(price[best]):
            return landings
        widths, total = options[best], total + extra[best]
        lower[best], extra[best] = next_step(best)
