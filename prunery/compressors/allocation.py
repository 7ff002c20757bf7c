"""Spends a rate where it does least harm for what it saves, on channels and other structures."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from prunery.compressors.channels.channel_map import ChannelMap, Group
from prunery.compressors.constants import (
    FEW_GROUPS,
    LANDING,
    LEAST_SHARE,
    NARROW_CHANNELS,
    NARROW_SHARE,
)
from prunery.compressors.structures.base import Harm, Piece
from prunery.costs.base import Cost
from prunery.costs.macs import Macs


class CostModel:
    """A model's cost as a function of its levels: its groups' widths in units, then its pieces'."""

    def __init__(self, channels: ChannelMap, cost: Cost, pieces: Sequence[Piece] = ()) -> None:
        self.groups, self.pieces, self._widths = channels.groups, pieces, channels.widths
        self.full = np.array([*self._widths, *(piece.ladder[0] for piece in pieces)], int)
        operations = [each.operation for each in channels.operations]
        self._price = cost.pricing(operations)
        self._in_macs = Macs().pricing(operations) if cost.is_time else None
        self._scales = np.array([piece.scales / piece.ladder[0] for piece in pieces])
        # The part of each of an operation's two axes that one unit of each group takes.
        shares = np.zeros((len(self.groups) + 2, len(channels.operations), 2))
        numbers = channels.group_numbers() + 2
        numbers[channels.numbered] = 0
        for term, traced in enumerate(channels.operations):
            for side, axis in enumerate(traced.axes, 2 - len(traced.axes)):
                counts = np.bincount(numbers[axis], minlength=len(shares))
                shares[:, term, side] = counts / [1, 1, *self._widths] / len(axis)
        self._numbered, self._shares = shares[0], shares[2:]

    def __call__(self, levels: np.ndarray) -> np.ndarray:
        """`levels` may hold several choices, one in each row."""
        narrower, smaller = np.split(self.full - levels, [len(self.groups)], -1)
        kept = 1 - np.tensordot(narrower, self._shares, 1)
        return self._price(
            kept * (1 - np.tensordot(smaller, self._scales, 1)) if self.pieces else kept
        )

    def can_save(self, at: int) -> bool:
        """False for a piece that this cost does not count, as MACs do not count a vocabulary."""
        if at < len(self.groups):
            return True
        least = self.full.copy()
        least[at] = self.pieces[at - len(self.groups)].ladder[-1]
        return bool(self(least) < self(self.full))

    def at_rate(self, rate: float) -> float:
        gone = np.tensordot(
            self._widths - np.maximum(self._widths * (1 - rate), 1), self._shares, 1
        )
        kept = 1 - gone - rate * self._numbered
        if self._in_macs is None:
            return float(self._price(kept))
        # An even cut may save no time at all, so time must fall as that cut's MACs do.
        return float(self(self.full) * self._in_macs(kept) / self._in_macs(np.ones_like(kept)))

    def even_widths(self, rate: float) -> np.ndarray:
        """The groups' widths if each loses the same share, and together they reach the rate."""
        if not self._numbered.any():
            return self._widths * (1 - rate)
        choices = np.tile(self.full.astype(float), (100, 1))
        choices[:, : len(self.groups)] *= np.linspace(1 - rate, 0, 100)[:, None]
        return choices[min((self(choices) > self.at_rate(rate)).sum(), 99), : len(self.groups)]


def choose_levels(
    cost: CostModel, widths: np.ndarray, harms: Mapping[int, Harm], rate: float, multiple: int
) -> np.ndarray:
    """Levels, at most the present ones, that cost what the rate allows or a little less.

    What has no harm stays as it is. Narrow groups take finer steps than `multiple` only if
    its own steps cannot land near the rate.
    """
    even = cost.even_widths(rate)
    narrow = [NARROW_CHANNELS / group.channels_per_unit for group in cost.groups]
    floors = np.maximum(even * LEAST_SHARE, np.minimum(even * NARROW_SHARE, narrow))
    floors = np.append(floors, np.zeros(len(cost.pieces)))
    floors = np.where(
        [at in harms and cost.can_save(at) for at in range(len(widths))], floors, widths
    )
    ceiling, enough = cost.at_rate(rate) * (1 + 1e-9), cost.at_rate(rate + LANDING)
    for fine in (False, True):
        ladders = [_ladder(group, multiple, fine) for group in cost.groups]
        ladders += [piece.ladder for piece in cost.pieces]
        ladders = [
            [int(width), *(rung for rung in ladder if floor <= rung < width)]
            for ladder, floor, width in zip(ladders, floors, widths, strict=True)
        ]
        landings = _descend(cost, ladders, harms, ceiling)
        for held in range(len(ladders)) if len(ladders) <= FEW_GROUPS else ():
            others = [*ladders[:held], ladders[held][:1], *ladders[held + 1 :]]
            landings += _descend(cost, others, harms, ceiling)
        # A piece is large, and a cut that goes further than asked for less harm is no loss.
        if near := [each for each in landings if cost.pieces or cost(each[1]) > enough]:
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
        return group.kind == "heads" or channels % step == 0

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
    lower, own = map(np.array, zip(*map(next_step, range(len(widths))), strict=True))
    # A piece's harm includes what its own channels have done so far.
    covers = np.zeros((len(widths), len(widths)))
    for at, piece in enumerate(cost.pieces, len(cost.groups)):
        covers[at, list(piece.covers)] = 1
    landings, done = [], np.zeros(len(widths))
    while True:
        options = np.where(np.eye(len(widths), dtype=bool), lower, widths)
        *after, now = cost(np.vstack([options, widths]))
        saved, extra = now - np.array(after), np.maximum(own - covers @ done, own / 10)
        if len(idle := np.flatnonzero((saved <= 1e-9 * now) & np.isfinite(own))):
            # A width between two that the kernels run saves nothing, but the one below may.
            for at in idle.tolist():
                lower[at], own[at] = next_step(at)
            continue
        lands = now - saved <= ceiling
        landings += [(total + extra[at], options[at]) for at in np.flatnonzero(lands)]
        price = np.where(lands, np.inf, extra / np.maximum(saved, 1e-12))
        best = int(price.argmin())
        if math.isinf(price[best]):
            return landings
        widths, total = options[best], total + extra[best]
        done[best] += extra[best]
        lower[best], own[best] = next_step(best)
