"""The compressors of bag-of-words models."""
