"""The baseline's outputs, for distillation."""

from collections.abc import Sequence

import torch
from torch import Tensor

from prunery.spec.preprocessing import Preprocessing
from prunery.trainer.accelerator import Accelerator
from prunery.trainer.candidate import Candidate
from prunery.trainer.feed import Batch, Feed

MOST_STORED_VALUES = 50_000_000


class Teacher:
    """Answers from a store when the training samples are the same in every epoch.

    The store is filled in one fixed pass, so that a resumed job sees the very same numbers.
    """

    def __init__(self, baseline: Candidate, train: Feed, accelerator: Accelerator) -> None:
        self._baseline, self._train, self._accelerator = baseline, train, accelerator
        self._store: list[Tensor] | None = None
        self._position = torch.empty(0, dtype=torch.long)

    @torch.no_grad()
    def __call__(self, batch: Batch) -> Sequence[Tensor]:
        if batch.rows is not None:
            if self._store is None:
                self._store = self._fill(self._baseline.preprocessing)
            if self._store:
                found = self._position[batch.rows]
                return [outputs[found].to(self._accelerator.device) for outputs in self._store]
        return self._live(batch)

    def _live(self, batch: Batch) -> list[Tensor]:
        with self._accelerator.mixed_precision(self._baseline.network):
            outputs = self._baseline.network(*batch.to(self._accelerator.device).inputs)
        return [output.float() for output in outputs]

    def _fill(self, preprocessing: Preprocessing) -> list[Tensor]:
        """Empty if the outputs are too large to keep, or change shape with the batch."""
        rows, parts = [], list[list[Tensor]]()
        for batch in self._train.in_order(preprocessing, self._accelerator.scoring_batch_size):
            outputs = [output.cpu() for output in self._live(batch)]
            shapes = [output.shape[1:] for output in outputs]
            values = sum(shape.numel() for shape in shapes) * len(self._train)
            changed = parts and shapes != [output.shape[1:] for output in parts[0]]
            if batch.rows is None or changed or values > MOST_STORED_VALUES:
                return []
            rows.append(batch.rows)
            parts.append(outputs)
        numbers = torch.cat(rows)
        self._position = torch.zeros(int(numbers.max()) + 1, dtype=torch.long)
        self._position[numbers] = torch.arange(len(numbers))
        return [torch.cat(outputs) for outputs in zip(*parts, strict=True)]
