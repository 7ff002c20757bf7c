"""Algorithms that bring a candidate to a rate."""
