"""Ways to train one epoch."""
