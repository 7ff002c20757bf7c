"""The costs' tuned numbers, each with its reason."""

# The floats in an AVX2 register. Other widths leave part of it idle.
CHANNEL_MULTIPLE = 8
# A call of fewer multiply-adds takes a tenth of a millisecond or so, much of which no cut removes.
# Its layers are too quick to time.
FEWEST_MACS_TO_TIME = 50_000_000
# The shares of its widths at which a layer is timed. Its time is close to linear between them.
TIMED_SHARES = (1 / 16, 1 / 4, 1 / 2, 3 / 4)
# Each timing takes a compilation, so a model with more shapes of layer than this gets fewer.
FEW_SHAPES, FEWER_SHARES = 8, (1 / 8, 1 / 2)
# Beside time, for a model whose vocabulary takes none but is much of its file.
WEIGHT_OF_BYTES = 0.5
