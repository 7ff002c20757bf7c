"""What `cuts.json` holds."""

from typing import Any

from prunery.spec.base import Record


class Cut(Record):
    """One change to a model's structure, replayable on a fresh copy."""

    algorithm: str
    """The algorithm that made it, and that replays it."""
    rate: float
    """The compression rate that it reached, as a fraction."""
    details: dict[str, Any]
    """What was removed, in the algorithm's own terms."""


class Cuts(Record):
    """The cuts that lead from the original model to the delivered one, in order."""

    format_version: int = 1
    """The version of this file's format."""
    cuts: list[Cut]
    """The cuts."""
