"""Compression in the user's own process, with their own loaders and functions."""
