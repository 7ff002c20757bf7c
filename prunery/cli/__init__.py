"""The `prunery` command. Each command imports the heavy libraries that it needs when it runs."""

from prunery.cli.app import main

__all__ = ["main"]
