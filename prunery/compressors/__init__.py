"""The Compressor seam: what can be removed from a model, and how that is replayed."""
