"""Writes a model as `.xml` and `.bin`."""

import tempfile
from pathlib import Path

import openvino as ov


def save(model: ov.Model, xml: Path) -> None:
    try:
        ov.save_model(model, xml, compress_to_fp16=False)
    except RuntimeError:
        # OpenVINO says only "iostream error". Writing as much from Python raises the cause.
        size = sum(
            node.get_byte_size() for node in model.get_ops() if node.get_type_name() == "Constant"
        )
        with tempfile.TemporaryFile(dir=xml.parent) as probe:
            probe.write(bytes(size + 2**20))
        raise
