"""Texts, as a sparse bag of words or as a hub model's tokens."""
