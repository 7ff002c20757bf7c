"""A model on its way to being compressed."""

from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Self

from prunery.models.network import Network
from prunery.spec.cuts import Cut
from prunery.spec.preprocessing import Preprocessing


@dataclass(frozen=True)
class Candidate:
    """A network, the preprocessing that feeds it and the cuts that made it."""

    network: Network
    preprocessing: Preprocessing
    cuts: tuple[Cut, ...] = ()

    @property
    def rate(self) -> float:
        return self.cuts[-1].rate if self.cuts else 0.0

    def copy(self) -> Self:
        return replace(self, network=deepcopy(self.network))
