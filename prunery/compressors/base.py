"""What every compressor answers."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import ClassVar

import torch
from torch import Tensor

from prunery.core.candidate import Candidate
from prunery.core.feed import Feed, Tensors
from prunery.costs.base import Cost
from prunery.models.network import Network
from prunery.spec.cuts import Cut
from prunery.spec.report import LayerWidth, Notice, WholeLayer
from prunery.spec.settings import Settings
from prunery.tasks.features import Feature


@dataclass(frozen=True)
class CutContext:
    """What a compressor may use."""

    settings: Settings
    baseline: Candidate
    calibration: Feed
    device: torch.device
    channel_multiple: int
    cost: Cost
    bf16: bool = False
    """Whether a rough pass is quicker in it."""


@dataclass(frozen=True)
class CutSummary:
    """A candidate compared with the baseline."""

    removed: float
    """The fraction that is really gone, in the algorithm's own measure."""
    whole_share: float | None = None
    """The share of the baseline's cost that no cut can remove."""
    widths: list[LayerWidth] = field(default_factory=list)
    left_whole: list[WholeLayer] = field(default_factory=list)
    warnings: list[Notice] = field(default_factory=list)


class Compressor:
    """One algorithm. It keeps no state between cuts, so that a resumed job cuts the same way.

    The constructor raises `InputError` if the algorithm cannot work on this model.
    """

    can_cut: bool = True
    """False when there is nothing to search, and only the baseline can be delivered."""
    has_penalty: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        cls.has_penalty = cls.penalty is not Compressor.penalty

    def __init__(self, context: CutContext) -> None:
        self.context = context

    def cut(self, parent: Candidate, rate: float) -> Candidate:
        """A new candidate at `rate`, in eval mode and ready to score. `parent` is untouched."""
        raise NotImplementedError

    @classmethod
    def replay(cls, candidate: Candidate, cut: Cut) -> Candidate:
        """Give `candidate` the structure that `cut` made, so that stored weights load into it.

        Needs no data, and may change the candidate's network in place.
        """
        raise NotImplementedError

    @classmethod
    def retrace(cls, candidate: Candidate, cuts: Sequence[Cut], inputs: Tensors) -> Candidate:
        """Replay and finish cuts of an upload on its own class, which may have other modules."""
        return cls.finished(reduce(cls.replay, cuts, candidate))

    def describe(self, candidate: Candidate) -> CutSummary:
        raise NotImplementedError

    def identity(self, candidate: Candidate) -> str:
        """Equal for two cuts of one parent that would be the same trial."""
        own, whole = (
            [tuple(weights.shape) for weights in each.network.parameters()]
            for each in (candidate, self.context.baseline)
        )
        return str(candidate.rate if own == whole else own)

    def feature(self, candidate: Candidate) -> Feature | None:
        """Where the candidate's inner values should equal the baseline's."""
        return None

    def penalty(self, network: Network) -> Tensor | None:
        """A term to add to the loss, asked for after each forward pass of fine-tuning."""
        return None

    @classmethod
    def finished(cls, candidate: Candidate) -> Candidate:
        """The candidate without anything that only training needs, ready to export.

        `candidate` is untouched. It may be uncut, or finished already.
        """
        return candidate


class Uncut(Compressor):
    """For jobs that only train or only quantize."""

    can_cut = False

    def describe(self, candidate: Candidate) -> CutSummary:
        return CutSummary(removed=0.0)
