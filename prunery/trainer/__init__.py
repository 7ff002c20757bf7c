"""Runs one job: training, compression, checkpoints and export."""

import os

# On a busy machine, OpenMP threads that spin while they wait can slow training a hundredfold.
os.environ.setdefault("GOMP_SPINCOUNT", "3000")
