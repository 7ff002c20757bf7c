"""Results kept on disk as they finish, so that a benchmark resumes where it stopped."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

Result = TypeVar("Result", bound=BaseModel)


def stored(path: Path, kind: type[Result], compute: Callable[[], Result]) -> Result:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(".part")
        unfinished.write_text(compute().model_dump_json())
        unfinished.replace(path)
    return kind.model_validate_json(path.read_bytes())
