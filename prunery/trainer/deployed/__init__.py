"""Runs a delivered model."""
