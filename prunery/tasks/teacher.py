"""The baseline's outputs, for distillation."""

from collections.abc import Callable
from itertools import islice

import torch
from torch import Tensor

from prunery.core.candidate import Candidate
from prunery.core.evaluation import Predictor
from prunery.core.feed import Batch, SplitFeed, Tensors
from prunery.core.team import Team
from prunery.core.workload import Workload
from prunery.tasks.constants import MOST_STORED_VALUES


class Teacher:
    """Answers from a store when the training samples are the same in every epoch.

    The store is filled in one fixed pass, so that a resumed job sees the very same numbers.
    """

    def __init__(
        self, baseline: Candidate, load_export: Callable[[], Predictor] | None, work: Workload
    ) -> None:
        """`load_export` gives the same model in a runtime, which is quicker on a CPU."""
        self.baseline, self._load_export = baseline, load_export
        self._train, self._accelerator = work.train or work.calibration, work.accelerator
        self.reads_its_own = work.settings.compression.facts.changes_inputs
        self._store: list[Tensor] | None = None

    @torch.no_grad()
    def __call__(self, batch: Batch, live: bool = False) -> Tensors:
        if live or batch.rows is None or not (store := self.stored()):
            return self._live(*self._own_inputs(batch))
        return tuple(outputs[batch.rows].to(self._accelerator.device) for outputs in store)

    def _own_inputs(self, batch: Batch) -> Tensors:
        steps, train = self.baseline.preprocessing, self._train
        if not self.reads_its_own or batch.rows is None or not isinstance(train, SplitFeed):
            return batch.inputs
        return tuple(map(torch.from_numpy, train.split.under(steps).inputs(batch.rows.numpy())))

    def _live(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        network, device = self.baseline.network, self._accelerator.device
        with self._accelerator.mixed_precision():
            outputs = network(*(tensor.to(device) for tensor in inputs))
        return tuple(output.float() for output in outputs)

    def store_nothing(self) -> None:
        self._store = []

    @torch.no_grad()
    def stored(self, team: Team | None = None) -> list[Tensor]:
        """Empty if the outputs are too large to keep, or change shape with the batch."""
        if team is not None and all(team.gathered(self._store is None)):
            own = self._fill(team.rank, team.size)
            shapes = team.gathered([each.shape for each in own])
            self._store = own if all(each == shapes[0] for each in shapes) else []
            for outputs in self._store:
                team.add_up(outputs)
        elif self._store is None:
            self._store = [] if team else self._fill(0, 1)
        return self._store

    def _fill(self, first: int, every: int) -> list[Tensor]:
        load, on_cpu = self._load_export, self._accelerator.device.type == "cpu"
        model: Predictor = load() if load and on_cpu else self._live
        preprocessing, store = self.baseline.preprocessing, list[Tensor]()
        batches = self._train.in_order(preprocessing, self._accelerator.scoring_batch_size)
        for batch in islice(batches, first, None, every):
            if batch.rows is None:
                break
            outputs = model(*batch.inputs)
            shapes = [torch.Size([len(self._train), *output.shape[1:]]) for output in outputs]
            fits = sum(shape.numel() for shape in shapes) <= MOST_STORED_VALUES
            if not store and fits:
                store = [torch.zeros(shape) for shape in shapes]
            if shapes != [stored.shape for stored in store]:
                return []
            for stored, output in zip(store, outputs, strict=True):
                stored[batch.rows] = output.float().cpu()
        if store and preprocessing.sizes_vary:
            # Every batch so far may have been padded to one length, which training's are not.
            shortest = model(*next(self._train.in_order(preprocessing, 1)).inputs)
            if [each.shape[1:] for each in shortest] != [each.shape[1:] for each in store]:
                return []
        return store
