"""A dataset as the trainer sees it: three splits that give model-ready arrays."""

from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np

from prunery.spec.preprocessing import Preprocessing
from prunery.spec.report import Notice, SplitInfo


class Features:
    """Samples that can be turned into a model's inputs, from memory or from disk."""

    lengths: np.ndarray | None = None
    """Each sample's length where inputs are padded, so that batches can be made of like ones."""
    augments: bool = False
    """Whether `take` changes samples at random when it is given a generator."""
    labelled: frozenset[str] = frozenset()
    """The outputs whose labels are in `annotations`."""

    def take(
        self, rows: np.ndarray, rng: np.random.Generator | None = None
    ) -> tuple[np.ndarray, ...]:
        """One array for each of `Preprocessing.inputs`, holding these rows."""
        raise NotImplementedError

    def annotations(self, rows: np.ndarray, rng: np.random.Generator | None) -> dict[str, Any]:
        """By output name: targets that follow the inputs, such as masks, for a like generator."""
        return {}

    def frames(self, rows: np.ndarray) -> list[Any] | None:
        """What ties each sample's outputs to the image or text that it was made from."""
        return None

    def name(self, row: int) -> str | None:
        return None

    def under(self, preprocessing: Preprocessing) -> "Features":
        """The same samples for a model whose cut changed the preprocessing."""
        return self

    def refit(self, rows: np.ndarray, preprocessing: Preprocessing) -> Preprocessing:
        """The same options, with all that is learnt from data learnt again from these rows."""
        return preprocessing

    def matrix(self, rows: np.ndarray) -> Any:
        """One row of features for each sample: a SciPy CSR array for terms, else a dense array."""
        return self.take(rows)[0].reshape(len(rows), -1)

    def originals(self, rows: np.ndarray) -> list[Any] | None:
        """The texts or the Pillow images that these samples are made from."""
        return None

    def check(self, rows: np.ndarray) -> None:
        """Read these samples now, so that a damaged one is named before any training."""


@dataclass(frozen=True)
class Split:
    """Some rows of `features`, with their labels."""

    features: Features
    rows: np.ndarray
    labels: dict[str, np.ndarray]
    """By output name, aligned with `rows`: int64 class indices, or float32 (samples, ...)."""
    origin: Literal["given", "cut_from_training"] = "given"
    groups: np.ndarray | None = None
    """Equal for samples that must stay together."""
    clients: np.ndarray | None = None
    times: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def info(self) -> SplitInfo:
        return SplitInfo(samples=len(self), origin=self.origin)

    def inputs(
        self, indices: np.ndarray, rng: np.random.Generator | None = None
    ) -> tuple[np.ndarray, ...]:
        return self.features.take(self.rows[indices], rng)

    @property
    def labelled(self) -> frozenset[str]:
        return self.features.labelled.union(self.labels)

    def targets(
        self, indices: np.ndarray, rng: np.random.Generator | None = None
    ) -> dict[str, Any]:
        """Leaves `rng` as it is, so that `inputs` then makes the same random changes."""
        own = self.features.annotations(self.rows[indices], deepcopy(rng))
        return {name: labels[indices] for name, labels in self.labels.items()} | own

    def subset(self, indices: np.ndarray) -> Self:
        return replace(
            self,
            rows=self.rows[indices],
            labels={name: labels[indices] for name, labels in self.labels.items()},
            groups=None if self.groups is None else self.groups[indices],
            clients=None if self.clients is None else self.clients[indices],
            times=None if self.times is None else self.times[indices],
        )

    def under(self, preprocessing: Preprocessing) -> Self:
        return replace(self, features=self.features.under(preprocessing))

    def refit(self, preprocessing: Preprocessing) -> Preprocessing:
        """Fit on this split alone, as for one fold of a cross-validation. Apply it with `under`."""
        return self.features.refit(self.rows, preprocessing)

    def matrix(self) -> Any:
        return self.features.matrix(self.rows)


@dataclass(frozen=True)
class Dataset:
    train: Split
    validation: Split
    test: Split | None
    preprocessing: Preprocessing
    """Fitted on the training split alone."""
    warnings: list[Notice] = field(default_factory=list)
    unlabelled: Split | None = None
