"""The runtimes' tuned numbers, each with its reason."""

# Enough for an example and two probes of other sizes.
PROBED_SAMPLES = 8
# How far a file's output may be from the module's, as a share of its largest value. Rounding gives
# about a hundredth of this.
CONVERSION_TOLERANCE = 1e-3
# A value on the edge between two levels may round either way, and the change is passed on.
QUANTIZED_TOLERANCE = 0.25
# Models are timed in turns, so that load falls on all alike. A slow one may get only the least.
ROUNDS, LEAST_ROUNDS = 10, 3
# Ranges settle within about a hundred samples, and small batches bound the memory.
CALIBRATION_SAMPLES, CALIBRATION_BATCH = 128, 16
# The oldest that both of torch's exporters write.
ONNX_OPSET = 18
