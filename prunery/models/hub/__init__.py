"""Hugging Face classifiers, read from safetensors and with no remote code."""
