"""The user's own loaders, as feeds."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, compress, islice
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils import _pytree as pytree
from torch.utils.data import (
    BatchSampler,
    DataLoader,
    DistributedSampler,
    RandomSampler,
    SequentialSampler,
)

from prunery.core.feed import Batch
from prunery.jobs.from_module.working_copy import in_float32
from prunery.models.network import tensors_in
from prunery.spec.errors import InputError
from prunery.spec.preprocessing import Preprocessing


class LoaderFeed:
    """A batch is the inputs and then the targets, or one mapping that holds both.

    `example` has the model's inputs by name, in order. `read_targets` converts the rest of a batch.
    """

    def __init__(
        self,
        loader: Iterable[Any],
        name: str,
        example: Mapping[str, Tensor],
        read_targets: Callable[[Any], Any],
        *,
        as_float32: bool,
    ) -> None:
        self._loader, self.name, self._as_float32 = loader, name, as_float32
        self._example, self._read_targets = example, read_targets
        if isinstance(loader, Iterator):
            raise self._refusal("can be read only once. Pass a DataLoader or a list of batches")
        if next(self.ordered(), None) is None:
            raise self._refusal("has no batches")

    def __len__(self) -> int:
        return self._samples

    def shuffled(
        self, preprocessing: Preprocessing, size: Callable[[], int], seed: int
    ) -> Iterator[Batch]:
        sampler = getattr(self._loader, "sampler", None)
        if isinstance(sampler, DistributedSampler):
            sampler.set_epoch(seed)
        return map(self._batch, self._loader)

    def in_order(self, preprocessing: Preprocessing, size: int) -> Iterator[Batch]:
        return self.ordered()

    def sample(self, preprocessing: Preprocessing, samples: int, size: int) -> Iterator[Batch]:
        for batch in self.ordered():
            yield batch
            if (samples := samples - len(batch)) <= 0:
                return

    def first(self, batches: int) -> list[Batch]:
        return list(islice(self.ordered(), batches))

    @cached_property
    def _samples(self) -> int:
        loader = self._loader
        if isinstance(loader, DataLoader) and isinstance(loader.batch_sampler, BatchSampler):
            sampler = loader.batch_sampler.sampler
            if isinstance(sampler, RandomSampler | SequentialSampler | DistributedSampler):
                return len(sampler)
        return sum(map(len, self.ordered()))

    def ordered(self) -> Iterator[Batch]:
        """A shuffling loader draws its order at its first batch. Paired scores need one order."""
        own = getattr(self._loader, "generator", None)
        state = None if own is None else own.get_state()
        if isinstance(sampler := getattr(self._loader, "sampler", None), DistributedSampler):
            sampler.set_epoch(0)
        with torch.random.fork_rng([]):
            for generator in filter(None, (torch.default_generator, own)):
                generator.manual_seed(0)
            items = iter(_apart(self._loader))
            first = list(islice(items, 1))
        if own is not None:
            own.set_state(state)
        return map(self._batch, chain(first, items))

    def _batch(self, item: Any) -> Batch:
        if self._as_float32:
            item = pytree.tree_map_only(Tensor, in_float32, item)
        parts = list(item) if isinstance(item, tuple | list) else [item]
        count = len(self._example)
        if isinstance(parts[0], Mapping):
            inputs, rest = self._from_mapping(parts[0])
            rest = parts[1:] or rest
        elif isinstance(parts[0], Tensor):
            inputs, rest = tuple(parts[:count]), parts[count:]
        else:
            inputs, rest = tensors_in(parts[0]), parts[1:]
        if len(inputs) != count or not all(isinstance(tensor, Tensor) for tensor in inputs):
            raise self._refusal(
                "must give batches that start with the model's inputs "
                f"({', '.join(self._example)}) as tensors, such as (inputs, targets)"
            )
        return Batch(inputs, self._read_targets(rest[0] if len(rest) == 1 else tuple(rest)))

    def _from_mapping(self, item: Mapping[str, Any]) -> tuple[tuple[Tensor, ...], list[Any]]:
        """Inputs are found by name or else, in order, by their likeness to the example."""
        keys = list(self._example)
        if not all(name in item for name in keys):
            left, keys = list(item), []
            for wanted in list(self._example.values())[: len(left)]:
                keys.append(max(left, key=lambda key: _likeness(item[key], wanted)))
                left.remove(keys[-1])
        others = {key: value for key, value in item.items() if key not in keys}
        return tuple(item[key] for key in keys), [others] if len(others) > 1 else [*others.values()]

    def _refusal(self, cause: str) -> InputError:
        return InputError(f"{self.name} {cause}.", code="invalid_loader", field=self.name)


@dataclass(frozen=True)
class HalfOf:
    """A seeded half of a loader's samples, for scoring. Every metric sees the same half."""

    feed: LoaderFeed
    second: bool
    seed: int

    def in_order(self, preprocessing: Preprocessing, size: int) -> Iterator[Batch]:
        rng = np.random.default_rng(self.seed)
        for batch in self.feed.ordered():
            if (kept := torch.from_numpy(in_half(rng, len(batch), self.second))).any():
                targets = {
                    name: y[kept] if isinstance(y, Tensor) else list(compress(y, kept))
                    for name, y in batch.targets.items()
                }
                yield Batch(tuple(tensor[kept] for tensor in batch.inputs), targets)


def _apart(loader: Iterable[Any]) -> Iterable[Any]:
    """With persistent workers it has only one iterator, which an epoch may be in the middle of."""
    if not (isinstance(loader, DataLoader) and loader.persistent_workers):
        return loader
    vars(other := copy(loader)).update(persistent_workers=False, _iterator=None)
    return other


def _likeness(value: Any, wanted: Tensor) -> tuple[bool, ...]:
    if not isinstance(value, Tensor):
        return ()
    return value.ndim == wanted.ndim, value.is_floating_point() == wanted.is_floating_point()


def in_half(rng: np.random.Generator, samples: int, second: bool) -> np.ndarray:
    """Each sample's half depends on its position alone, however many are asked about at once."""
    return (rng.random(samples) < 0.5) == second
