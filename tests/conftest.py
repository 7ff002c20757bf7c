import os

# Tests run side by side, so each process, and each that it starts, keeps to one core.
os.environ["OMP_NUM_THREADS"] = "1"

import prunery  # noqa: F401  (turns telemetry off before any test imports OpenVINO)
