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
# A round of profiling has enough calls that the first, which is slow, counts for little.
FEWEST_CALLS, ROUND_SECONDS = 4, 0.008
# A layer is timed on no more input than this, beyond which its time grows with the batch.
TIMED_VALUES = 2**21
# When INT8 misses the budget, so many of the layers stay in floats: few enough to keep its speed.
FLOAT_SHARE = 1 / 8
# An input is smoothed if a channel's peak is so many times the usual one. Each costs a product.
NOTABLE_PEAK = 5
# Ranges settle within about a hundred samples, and small batches bound the memory.
CALIBRATION_SAMPLES, CALIBRATION_BATCH = 128, 16
# The oldest that both of torch's exporters write.
ONNX_OPSET = 18

# Outputs this close to the f32 model's, as a share of their size, seldom lose a budget.
HARMLESS_ERROR = 0.08
# Quantizing is worth its errors if the model then takes at most this share of the time.
WORTHWHILE = 0.8
# Enough to tell two ways of quantizing apart, and a layer's least time from its first call's.
CHOOSING_SECONDS, LAYER_CALLS = 0.3, 8
# Weights that share a scale in INT4. The scales then add an eighth to the bytes.
INT4_GROUP = 32

# OpenVINO's names. The last two are the transposed ones.
CONVOLUTIONS = (
    "Convolution",
    "GroupConvolution",
    "ConvolutionBackpropData",
    "GroupConvolutionBackpropData",
)
