"""What a file holds, as its name tells."""

import re
from pathlib import Path

from prunery.data.idx import is_idx

DELIMITED = ("csv", "tsv", "tab", "psv", "data", "dat")
WORKBOOKS = ("xlsx", "xlsm", "xlsb", "xls", "ods")
PARQUET = ("parquet", "pq")
JSON_LINES = ("jsonl", "ndjson")
# By Pillow's names. Its other formats include some that it hands to outside programs.
IMAGE_FORMATS = {"JPEG": "jpg jpeg jpe jfif", "TIFF": "tif tiff", "PPM": "ppm pgm pbm"} | {
    name: name.lower() for name in ("PNG", "BMP", "GIF", "WEBP", "AVIF")
}
SUFFIXES = {
    "image": " ".join(IMAGE_FORMATS.values()),
    "sound": "wav wave flac ogg mp3 aif aiff",
    "table": " ".join((*DELIMITED, *WORKBOOKS, *PARQUET, *JSON_LINES)),
    "text": "txt text md",
    "npz": "npz",
    "npy": "npy",
    "zip": "zip",
    "pickle": "pkl pickle pt pth joblib",
    "foreign": "tar tgz bz2 xz zst 7z rar h5 hdf5 mat feather arrow tfrecord db sqlite sav dta rds "
    "numbers pdf doc docx heic heif dcm m4a mp4 pt2 onnx safetensors",
}
MEDIA = ("image", "sound")
"""Each such file is a sample."""
KINDS = {suffix: kind for kind, suffixes in SUFFIXES.items() for suffix in suffixes.split()}


def suffix_of(name: str) -> str:
    return Path(name.casefold().removesuffix(".gz")).suffix.removeprefix(".")


def is_submission(name: str) -> bool:
    """A competition's sample of answers, whose labels are made up."""
    return bool(re.search("submission(?!s)", name.rpartition("/")[2].casefold()))


def may_hold_lines(name: str) -> bool:
    """Of texts, one on each. A file whose suffix says nothing is read as a table."""
    return KINDS.get(suffix_of(name)) == "text"


def kind_of(name: str) -> str | None:
    if is_idx(name):
        return "idx"
    suffix = suffix_of(name)
    return "text" if not suffix or suffix.isdigit() else KINDS.get(suffix)
