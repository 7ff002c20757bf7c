"""The HTTP API, its web pages, and the workers that run jobs."""
