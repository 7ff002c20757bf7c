"""A finished result in use: predict, verify and load."""
