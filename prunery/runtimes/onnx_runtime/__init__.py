"""ONNX Runtime, which reaches ARM boards, phones and browsers."""

from importlib.util import find_spec

from prunery.spec.errors import InputError

if find_spec("onnxruntime") is None:
    raise InputError(
        "This runtime needs its package: pip install 'prunery[onnxruntime]'.",
        code="missing_dependency",
        field="target.runtime",
    )
