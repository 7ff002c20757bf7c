"""Why a `.pt2` is refused, and the limits that it must keep to."""

from prunery.models.refusals import refusal
from prunery.spec.errors import InputError

MAX_OPERATORS = 50_000
MAX_GRAPH_BYTES = 256 << 20
MAX_WEIGHT_BYTES = 8 << 30
MAX_SAMPLE_BYTES = 4 << 30
"""The sum of all the tensors that the model computes for one sample."""

HOW_TO_EXPORT = """Make a .pt2 file where the model's class is defined:

    import prunery
    prunery.export_model(model, example_input, "model.pt2")"""
WAY_AROUND = "prunery.compress(...), in your own Python process, takes any module."


def too_large(what: str, limit: int, unit: str = "bytes") -> InputError:
    return refusal(f"{what} would pass the limit of {limit:,} {unit}. {WAY_AROUND}", "too_large")


def unsupported(what: str) -> InputError:
    return refusal(f"{what} {WAY_AROUND}", "unsupported_model")


def draws_at_random(what: str) -> InputError:
    way_around = "Draw random numbers only in training, and call model.eval() before exporting."
    return refusal(f"{what} {way_around}", "unsupported_model")


def in_layer(scope: str) -> str:
    return f"in layer '{scope[:200]}'" if scope else "in the model's own forward"
