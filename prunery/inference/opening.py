"""Opens a model file in the runtime that it was made for."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np


def open_file(path: Path) -> Callable[..., Sequence[np.ndarray]]:
    if path.suffix == ".onnx":
        from .onnx_session import OnnxSession

        return OnnxSession(path)
    from .running import CompiledModel, usable_threads

    return CompiledModel(path, usable_threads(None))
