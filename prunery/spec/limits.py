"""The stated limits on what Prunery reads. They lie well above real use."""

from prunery.spec.errors import InputError

MAX_UNPACKED_BYTES = 50 * 2**30
"""What one zip may hold. It is unpacked to disk."""
MAX_IN_MEMORY_BYTES = 16 * 2**30
"""What one file of arrays or one table may hold, uncompressed. It is read into memory."""
MAX_DOCUMENT_BYTES = 2 * 2**30
"""The same for a workbook or a JSON document, which takes several times its size once parsed."""
MAX_FILES = 2_000_000
"""Files in one zip or folder."""
MAX_IMAGE_PIXELS = 80_000_000
"""Pixels in one image, before and after resizing."""
MAX_IMAGE_SIDE = 8192
"""Pixels along a side that an image is resized or cropped to."""
MAX_TABLE_CELLS = 200_000_000
"""Rows times columns in one table."""
MAX_LINES = 50_000_000
"""Lines in one text file."""
MAX_TEXT_CHARACTERS = 16 * 2**20
"""One text, or one line of a table."""
MAX_JOB_DEPTH, MAX_JOB_VALUES = 32, 1_000_000
"""Levels and values in a job file, with its aliases spelled out."""
MAX_PARAMETERS = 2 * 10**9
"""Of a hub model."""
MAX_CLASSES = 100_000
"""Classes of one output."""


def check_limit(thing: str, amount: int, limit: int, unit: str) -> None:
    """Refuse `thing` if it has more than `limit` of `unit`."""
    if amount > limit:
        raise exceeded(thing, limit, unit)


def exceeded(thing: str, limit: int, unit: str) -> InputError:
    message = f"{thing} has more than {limit:,} {unit}, which is the limit. Make it smaller."
    return InputError(message, code="limit_exceeded")
