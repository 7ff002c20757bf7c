"""The few values that stages pass on, and how torch is run on them."""
