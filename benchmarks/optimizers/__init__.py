"""The optimizers compared on test functions, learning tasks and recovery after a cut."""
