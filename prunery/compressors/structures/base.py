"""What every kind of structure answers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from prunery.core.candidate import Candidate
from prunery.core.feed import Tensors
from prunery.spec.report import LayerWidth
from prunery.spec.settings import StructureName

Harm = Callable[[int], float]
"""The expected change in the outputs from going down so many more levels."""


@dataclass(frozen=True)
class Piece:
    """Something that can shrink, such as one block."""

    ladder: list[int]
    """The levels that it may have, the baseline's first."""
    scales: np.ndarray
    """(operations, 2): true for the axes that shrink with its level."""
    covers: Sequence[int] = ()
    """The groups of channels that lie inside it."""


class Structure(ABC):
    key: ClassVar[StructureName]
    """Its name in `compression.structures`, and in a cut's details."""
    removes_modules: ClassVar[bool] = False
    """Then its details are keyed by their paths, and the layers that stay are refitted. Any other
    structure goes after the refit, and the training samples do not show its harm."""
    pieces: list[Piece]

    @abstractmethod
    def levels(self, details: Sequence[Any]) -> list[int]:
        """Each piece's, after the cuts with these details."""

    @abstractmethod
    def harms(self, parent: Candidate, levels: Sequence[int], inputs: Tensors) -> dict[int, Harm]:
        """Of the pieces that can shrink, by position."""

    @abstractmethod
    def details(self, before: Sequence[int], after: Sequence[int]) -> Any:
        """What `replay` needs, as JSON. Empty if nothing changes."""

    @classmethod
    @abstractmethod
    def replay(cls, candidate: Candidate, details: Any) -> Candidate: ...

    @classmethod
    def retrace(cls, candidate: Candidate, cuts: Sequence[Any], inputs: Tensors) -> None:
        """Replays these details in place, on a class whose modules may not be the upload's."""
        for details in cuts:
            cls.replay(candidate, details)

    @abstractmethod
    def widths(self, levels: Sequence[int]) -> Iterator[LayerWidth]: ...
