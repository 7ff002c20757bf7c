"""Tries the ways of making a file, the cheapest first."""

from collections.abc import Callable, Mapping
from textwrap import shorten
from typing import TypeVar

from prunery.spec.errors import is_disk_full, is_out_of_memory

T = TypeVar("T")


class NoRoute(Exception):
    """Every way failed. The message gives each one's cause."""


def first_that_works(routes: Mapping[str, Callable[[], T]]) -> T:
    causes = []
    for name, route in routes.items():
        try:
            return route()
        except Exception as error:  # Converters raise every kind of error.
            if is_out_of_memory(error) or is_disk_full(error):
                raise
            causes.append(f"With {name}: {_gist(error)}.")
    raise NoRoute(" ".join(causes))


def _gist(error: Exception) -> str:
    # OpenVINO ends a long message with a summary that names the operators.
    text = str(error).rpartition("Summary:")[2].partition("To facilitate")[0]
    return shorten(text, 300).rstrip(".") or type(error).__name__
