"""The Runtime seam: how a file is written, loaded and timed. Each runtime is one module."""
