"""A folder of files that are named after their content, and one manifest that names them."""

import hashlib
import json
import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

import safetensors.torch
from safetensors import safe_open
from torch import Tensor

from prunery.models.weights_file import plain_copy
from prunery.reporting.result_folder import checksums
from prunery.spec.errors import InputError
from prunery.spec.events import MANIFEST_NAME

TENSOR = "__tensor__"
SUFFIX = ".safetensors"
NAME_DIGITS = 32


class Store:
    """Replacing the manifest is the one step that makes a checkpoint count."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.manifest = folder / MANIFEST_NAME

    def put(self, value: Any) -> str:
        """Store nested lists, string-keyed dicts, tensors and plain values. Returns the name."""
        tensors: dict[str, Tensor] = {}
        keys: dict[int, str] = {}

        def set_aside(tensor: Tensor) -> dict[str, str]:
            if (key := keys.setdefault(id(tensor), str(len(tensors)))) not in tensors:
                tensors[key] = plain_copy(tensor)
            return {TENSOR: key}

        structure = json.dumps(value, default=set_aside)
        content = safetensors.torch.save(tensors, {"structure": structure})
        name = hashlib.sha256(content).hexdigest()[:NAME_DIGITS] + SUFFIX
        if not (self.folder / name).exists():
            self._write(self.folder / name, content)
        return name

    def get(self, name: str) -> Any:
        with safe_open(self.folder / name, "pt") as file:
            return json.loads(
                file.metadata()["structure"],
                object_hook=lambda d: file.get_tensor(d[TENSOR]).clone() if TENSOR in d else d,
            )

    def require_intact(self, names: Collection[str]) -> None:
        """A file of the right length loads without complaint, whatever became of its numbers."""
        try:
            digests = checksums(self.folder, names)
        except FileNotFoundError as error:
            raise self.damaged(error) from None
        for name, digest in digests.items():
            if name != digest[:NAME_DIGITS] + SUFFIX:
                raise self.damaged(f"{name} has changed since it was written")

    def commit(self, manifest: str) -> None:
        self._write(self.manifest, manifest.encode())

    def drop_all_but(self, names: Collection[str]) -> None:
        for file in self.folder.glob(f"*{SUFFIX}*"):
            if file.name not in names:
                file.unlink()

    def damaged(self, cause: Exception | str) -> InputError:
        return InputError(
            f"The checkpoint cannot be read: {cause}. Start the job afresh.",
            code="checkpoint_mismatch",
        )

    @staticmethod
    def _write(path: Path, content: bytes) -> None:
        partial = path.with_name(path.name + ".partial")
        try:
            with partial.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
