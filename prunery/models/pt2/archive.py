"""The members of a `.pt2` archive: JSON documents and raw tensors. No pickle is ever opened."""

import json
import math
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from prunery.models.pt2.embedded import EMBEDDED_FILE, Embedded
from prunery.models.pt2.refusals import (
    HOW_TO_EXPORT,
    MAX_GRAPH_BYTES,
    MAX_WEIGHT_BYTES,
    too_large,
    unsupported,
)
from prunery.models.refusals import refusal
from prunery.spec.errors import InputError

ARCHIVE_VERSION = b"0"
SCHEMA_MAJOR = 8
STRIDED = 7
DTYPES = {
    1: torch.uint8,
    2: torch.int8,
    3: torch.int16,
    4: torch.int32,
    5: torch.int64,
    6: torch.float16,
    7: torch.float32,
    8: torch.float64,
    10: torch.complex64,
    11: torch.complex128,
    12: torch.bool,
    13: torch.bfloat16,
}


def stored_dtype(code: int) -> torch.dtype:
    if code not in DTYPES:
        raise unsupported(f"The model holds tensors of a type that is not supported ({code!r:.9}).")
    return DTYPES[code]


def working_dtype(code: int) -> torch.dtype:
    """Models are trained and scored in float32, whatever precision they were exported in."""
    dtype = stored_dtype(code)
    return (
        torch.float32 if dtype.is_floating_point else torch.complex64 if dtype.is_complex else dtype
    )


@contextmanager
def open_archive(path: Path) -> Iterator["Archive"]:
    if not zipfile.is_zipfile(path):
        raise _wrong_format(path, _bare_format(path))
    with zipfile.ZipFile(path) as file:
        roots = [name for name in file.namelist() if name.endswith("/archive_format")]
        if len(roots) != 1:
            raise _wrong_format(path, _zipped_format(file.namelist()))
        yield Archive(file, roots[0].removesuffix("archive_format"))


class Archive:
    def __init__(self, file: zipfile.ZipFile, root: str) -> None:
        self._file, self._root = file, root
        self._members = {name.removeprefix(root) for name in file.namelist()}
        self._storages: dict[str, Tensor] = {}
        self._tensors: dict[str, Tensor] = {}
        self._bytes = 0
        if sum(member.file_size for member in file.infolist()) > MAX_WEIGHT_BYTES:
            raise too_large("The unpacked .pt2", MAX_WEIGHT_BYTES)
        if "models/model.json" not in self._members:
            raise refusal(
                f"The .pt2 holds no exported program: it may be compiled. {HOW_TO_EXPORT}",
                "wrong_model_format",
            )
        self.program = self._json("models/model.json")
        if (
            self._read("archive_version", 64) != ARCHIVE_VERSION
            or self._read("byteorder", 64) != b"little"
            or self.program["schema_version"]["major"] != SCHEMA_MAJOR
            or "data/weights/model_weights_config.json" not in self._members
        ):
            raise refusal(
                f"The .pt2 is in the format of torch {self.program.get('torch_version')!s:.20}, "
                f"which this version of Prunery does not read. Export it again with torch "
                f"{torch.__version__.partition('+')[0]}.",
                "unsupported_model_version",
            )
        self._payloads = {
            name: (folder, payload)
            for folder in ("weights", "constants")
            for name, payload in self._json(f"data/{folder}/model_{folder}_config.json")[
                "config"
            ].items()
        }

    @property
    def embedded(self) -> Embedded:
        member = f"extra/{EMBEDDED_FILE}"
        return Embedded.model_validate(self._json(member) if member in self._members else {})

    def tensor(self, name: str) -> Tensor:
        """A stored tensor. Tied weights give the same object under each of their names."""
        folder, payload = self._payloads[name]
        meta = payload["tensor_meta"]
        if payload["use_pickle"] or meta["layout"] != STRIDED:
            raise unsupported(
                f"'{name:.200}' is stored as a pickle, which is never opened: it is a tensor "
                "subclass, a sparse tensor or another object."
            )
        member = f"data/{folder}/{payload['path_name']}"
        key = json.dumps([member, meta])
        if key not in self._tensors:
            self._tensors[key] = self._materialise(member, meta)
        return self._tensors[key]

    def _materialise(self, member: str, meta: Any) -> Tensor:
        sizes, strides = ([int(n["as_int"]) for n in meta[key]] for key in ("sizes", "strides"))
        dtype = stored_dtype(meta["dtype"])
        # A stride of 0 lets a few stored bytes stand for any number of values.
        self._bytes += math.prod(max(size, 1) for size in sizes[:64]) * max(dtype.itemsize, 4)
        if self._bytes > MAX_WEIGHT_BYTES or len(sizes) > 64:
            raise too_large("The model's weights", MAX_WEIGHT_BYTES)
        if 0 in sizes:
            return torch.zeros(sizes, dtype=working_dtype(meta["dtype"]))
        if member not in self._storages:
            raw = bytearray(self._read(member, MAX_WEIGHT_BYTES))
            self._storages[member] = torch.frombuffer(raw, dtype=torch.uint8)
        storage = self._storages[member]
        values = storage != 0 if dtype == torch.bool else storage.view(dtype)
        view = values.as_strided(sizes, strides, int(meta["storage_offset"]["as_int"]))
        return view.to(
            working_dtype(meta["dtype"]), copy=True, memory_format=torch.contiguous_format
        )

    def _json(self, member: str) -> Any:
        return json.loads(self._read(member, MAX_GRAPH_BYTES))

    def _read(self, member: str, limit: int) -> bytes:
        info = self._file.getinfo(self._root + member)
        if info.file_size > limit:
            raise too_large(f"The .pt2's {member:.200}", limit)
        if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError("a member is packed in a way that torch never uses")
        # Without a size, a member that understates its own would be inflated whole.
        with self._file.open(info) as stream:
            return stream.read(info.file_size)


def _wrong_format(path: Path, kind: str) -> InputError:
    return refusal(f"{path.name} is {kind}. {HOW_TO_EXPORT}", "wrong_model_format")


PICKLED = "a pickled PyTorch file, which is never opened because it can run code"


def _zipped_format(members: list[str]) -> str:
    if any(name.endswith("/constants.pkl") for name in members):
        return "a TorchScript file, which holds code and cannot be pruned"
    if any(name.endswith("/data.pkl") for name in members):
        return PICKLED
    if "serialized_exported_program.json" in members:
        return "a .pt2 from an old version of torch, which pickled the weights"
    return "a zip that holds neither an exported program nor a Hugging Face config.json"


def _bare_format(path: Path) -> str:
    with path.open("rb") as file:
        head = file.read(16)
    if head.startswith(b"PK"):
        return "cut short or damaged: copy it again"
    if head[8:9] == b"{":
        return "a safetensors file: weights alone, which only a built-in takes (`model.weights`)"
    if head.startswith(b"\x80"):
        return PICKLED
    if head.startswith(b"\x08") or path.suffix.lower() == ".onnx":
        return "an ONNX file, which has lost the layers that training needs"
    return "not a .pt2 file" if head else "empty"
