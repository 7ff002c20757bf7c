"""This process's place among those that torchrun started. It is known without importing torch."""

import os


def processes() -> int:
    return _told("WORLD_SIZE", 1)


def rank() -> int:
    return _told("RANK", 0)


def _told(name: str, alone: int) -> int:
    return int(os.environ.get(name, alone)) if "TORCHELASTIC_RUN_ID" in os.environ else alone
