"""Reads IDX files, the format of MNIST, gzipped or not."""

import gzip
import math
import re
import struct
from pathlib import Path

import numpy as np

from prunery.data.arrays import read_arrays
from prunery.data.folders import split_of_file
from prunery.data.samples import Parts, Request, fault
from prunery.spec import limits
from prunery.spec.archives import DAMAGED

DTYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def is_idx(name: str) -> bool:
    return bool(
        re.search(r"(idx\d[-._](u?byte|short|int|float|double)|\.idx\d?)(\.gz)?$", name, re.I)
    )


def read_idx(folder: Path, name: str, files: list[str], request: Request) -> Parts:
    arrays: dict[str, np.ndarray] = {}
    # A download often keeps each file beside its gzipped copy.
    for file in {file.removesuffix(".gz"): file for file in reversed(files)}.values():
        values = _read_array(folder / file)
        split = split_of_file(file) or "train"
        key = f"{'y' if values.ndim == 1 else 'x'}_{split}"
        if arrays.setdefault(key, values) is not values:
            raise fault(f"{name} has several IDX files like {file}. Keep one set in it.")
    return read_arrays(name, dict(sorted(arrays.items())), request)


def _read_array(path: Path) -> np.ndarray:
    try:
        with gzip.open(path) if path.suffix.casefold() == ".gz" else path.open("rb") as file:
            zero, code, rank = struct.unpack(">HBB", file.read(4))
            if zero or code not in DTYPES or not 0 < rank <= 8:
                raise fault(f"{path.name} does not start like an IDX file. Download it again.")
            shape, dtype = struct.unpack(f">{rank}I", file.read(4 * rank)), np.dtype(DTYPES[code])
            size = math.prod(shape) * dtype.itemsize
            limits.check_limit(path.name, size, limits.MAX_IN_MEMORY_BYTES, "bytes")
            content = file.read(size + 1)
    except (*DAMAGED, OSError, struct.error) as error:
        raise fault(f"Cannot read {path.name}: {error}. Download it again.") from None
    if len(content) != size:
        raise fault(
            f"{path.name} is not the size that its header gives, {shape}. Download it again."
        )
    return np.frombuffer(content, dtype).reshape(shape).astype(dtype.newbyteorder("="), copy=False)
