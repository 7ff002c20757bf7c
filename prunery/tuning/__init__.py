"""The Tuner seam: how one epoch is trained."""
