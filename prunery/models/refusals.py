"""Turning a model down, and being turned down by one."""

from prunery.spec.errors import InputError

MODEL_FAULTS = (RuntimeError, ValueError, TypeError, LookupError, AttributeError, AssertionError)
"""How a model's own code turns down a shape or a mode."""


def refusal(message: str, code: str = "invalid_model") -> InputError:
    return InputError(message, code=code, field="model")


def cause(error: BaseException) -> str:
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:300]}"
