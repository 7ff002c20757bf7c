"""The method alone: baseline, search, selection and checkpoints."""
