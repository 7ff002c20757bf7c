"""Writes a candidate as the files that a job delivers."""
