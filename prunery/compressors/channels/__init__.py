"""Remove channels and attention heads from any module, and check that the result is right."""
