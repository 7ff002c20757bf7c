"""Decodes each sample once, into a file."""

import logging
import math
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

logger = logging.getLogger(__name__)

DECODING_THREADS = 4
DECODED_AT_ONCE = 256


def in_parallel(work: Callable[[Any], Any], things: Sequence[Any]) -> Iterator[Any]:
    """In order, and with a bounded number under way."""
    with ThreadPoolExecutor(min(DECODING_THREADS, os.cpu_count() or 1)) as pool:
        for start in range(0, len(things), DECODED_AT_ONCE):
            yield from pool.map(work, things[start : start + DECODED_AT_ONCE])


class DecodedCache:
    """It is read, not mapped, so that its pages never count as this process's memory."""

    def __init__(
        self,
        decode: Callable[[int], np.ndarray],
        samples: int,
        shape: tuple[int, ...],
        scratch: Path,
        dtype: str = "uint8",
    ) -> None:
        self._decode, self._shape, self._dtype = decode, shape, np.dtype(dtype)
        # Each slot starts with a byte that says whether it has been filled.
        self._slot = 1 + math.prod(shape) * self._dtype.itemsize
        self._path: Path | None = None
        if (size := self._slot * samples) > shutil.disk_usage(scratch).free // 2:
            logger.warning("No disk for %d MB of decoded files; decoding each epoch.", size >> 20)
            return
        with tempfile.NamedTemporaryFile(dir=scratch, delete=False) as file:
            file.truncate(size)
        self._path = Path(file.name)

    def take(self, rows: np.ndarray) -> np.ndarray:
        batch = np.empty((len(rows), *self._shape), self._dtype)
        each = (map if self._path else in_parallel)(self._one, rows.tolist())
        for place, values in zip(batch, each, strict=True):
            place[:] = values
        return batch

    def fill(self, rows: np.ndarray) -> None:
        for _ in in_parallel(lambda row: self._one(row).size, rows.tolist()):
            pass

    def _one(self, row: int) -> np.ndarray:
        if self._path is None:
            return self._decode(row)
        with self._path.open("r+b") as file:
            file.seek(row * self._slot)
            if (slot := file.read(self._slot))[0]:
                return np.frombuffer(slot, self._dtype, offset=1).reshape(self._shape)
            values = self._decode(row).astype(self._dtype, copy=False)
            # The mark goes last, since a forked process may be reading this slot.
            for offset, content in ((1, values.tobytes()), (0, b"\1")):
                file.seek(row * self._slot + offset)
                file.write(content)
                file.flush()
        return values
