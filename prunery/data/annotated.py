"""Images with labels that have a place in them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from prunery.data.array_inputs import Arrays
from prunery.data.dataset import Features
from prunery.data.samples import Raw, Request
from prunery.spec.dataset import Augmentation
from prunery.spec.preprocessing import Preprocessing

Annotate = Callable[[np.ndarray, np.random.Generator | None], Any]


class AnnotatedImages(Raw, ABC):
    def __init__(self, images: Raw, output: str, options: frozenset[str] = frozenset()) -> None:
        self.images, self._output = images, output
        # Beside arrays there are no files of class names or labels.
        texts = set() if isinstance(images, Arrays) else {"encoding"}
        self.kind, self.options = images.kind, images.options | options | texts

    def __len__(self) -> int:
        return len(self.images)

    def fit(self, rows: np.ndarray, request: Request) -> Preprocessing:
        return self.images.fit(rows, request)

    def fingerprints(self, *, quick: bool) -> np.ndarray | None:
        return self.images.fingerprints(quick=quick)

    def features(self, preprocessing: Preprocessing, augmentation: Augmentation | None) -> Features:
        images = self.images.features(preprocessing, augmentation)
        return _Annotated(images, self._output, self.annotator(preprocessing, augmentation))

    @abstractmethod
    def annotator(
        self, preprocessing: Preprocessing, augmentation: Augmentation | None
    ) -> Annotate: ...


class _Annotated(Features):
    def __init__(self, images: Features, output: str, annotate: Annotate) -> None:
        self._images, self._output, self._annotate = images, output, annotate
        self.augments, self.labelled = images.augments, frozenset({output})

    def take(
        self, rows: np.ndarray, rng: np.random.Generator | None = None
    ) -> tuple[np.ndarray, ...]:
        return self._images.take(rows, rng)

    def annotations(self, rows: np.ndarray, rng: np.random.Generator | None) -> dict[str, Any]:
        return {self._output: self._annotate(rows, rng)}

    def frames(self, rows: np.ndarray) -> list[Any] | None:
        return self._images.frames(rows)

    def name(self, row: int) -> str | None:
        return self._images.name(row)

    def originals(self, rows: np.ndarray) -> list[Any] | None:
        return self._images.originals(rows)

    def check(self, rows: np.ndarray) -> None:
        self._images.check(rows)


def canvas_of(preprocessing: Preprocessing) -> tuple[int, int]:
    height, width = (size or 0 for size in preprocessing.inputs[0].shape[-2:])
    return height, width
