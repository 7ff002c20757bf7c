"""Chooses the model to deliver, writes its files and gathers the evidence."""
