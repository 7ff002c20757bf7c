"""Losses, teachers and metrics."""
