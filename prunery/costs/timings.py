"""Timings are taken once on a machine and then kept, so that two runs take the same steps."""

import hashlib
import json
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path


def remembered(
    job: dict[str, float], setting: str, measures: Mapping[str, Callable[[], float]]
) -> None:
    """Completes the `job`'s timings: from the machine's, or else by measuring."""
    if not (missing := [key for key in measures if key not in job]):
        return
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    file = home / "prunery" / f"latency-{hashlib.sha256(setting.encode()).hexdigest()[:16]}.json"
    known: dict[str, float] = {}
    with suppress(OSError, ValueError):
        known = json.loads(file.read_bytes())
    known |= {key: measures[key]() for key in missing if key not in known}
    job |= {key: known[key] for key in missing}
    # Without a cache that can be written, each job takes its own timings.
    with suppress(OSError):
        file.parent.mkdir(parents=True, exist_ok=True)
        (partial_file := file.with_suffix(f".{os.getpid()}")).write_text(json.dumps(known))
        partial_file.replace(file)
