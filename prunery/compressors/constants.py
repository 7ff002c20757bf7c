"""The compressors' tuned numbers, each with its reason."""

# Measuring channels. The least that is a real batch, for tracing and checking.
PROBE_SAMPLES = 2
# The sample's work and its widest layer: usually a fraction of a second, and bounded in memory.
USUAL_MACS, MOST_MACS, USUAL_VALUES, MOST_VALUES = 2e9, 3e11, 2**21, 2**25
# Fewer samples rank channels by chance, so the usual sizes give way. More add nothing.
FEWEST_SAMPLES, MOST_SAMPLES = 384, 2048
# A job with so many seconds may take so many times the most, if its layers are too wide for less.
# That took 30% off a cut DistilBERT's error, which as much training did not.
THOROUGH_SECONDS, THOROUGH_TIMES = 1500, 3
# A backward pass costs more and holds every layer, so it gets one sample in so many, in batches.
GRADIENT_SHARE, BACKWARD_VALUES = 4, 2**22
# Added to the correlations' diagonal, the second times units over rows: few rows overstate them.
LEAST_SHRINKAGE, SHRINKAGE = 1e-3, 0.05
# The weight, in samples, of the steadier estimate that ignores how positions cancel.
PRIOR_SAMPLES = 16
# A cut must equal the masked model to this. Rounding alone gives about a hundredth of it.
MASKING_TOLERANCE = 1e-3

# Refitting. Enough rows not to overfit, and few enough to solve in a tenth of a second.
FEWEST_FITTED_ROWS, ROWS_PER_UNKNOWN, MOST_GRAM_MACS = 2048, 8, 2e9
# With fewer, whatever the time, a wide layer's units seem to predict each other by chance.
LEAST_ROWS_PER_UNKNOWN = 3
# As shares of the inputs' mean square, the second times unknowns over rows.
LEAST_RIDGE, RIDGE = 1e-3, 0.2

# A channel's harm is a first-order estimate, which takes the others to stand in for it perfectly,
# while a block's or a token's is the whole change. The factor between the two differs tenfold from
# model to model, so a cut is drafted with each of these, and the better draft is kept.
CHANNEL_HARMS = (30, 2)
# The first is kept unless another's harm is below this share of its own: training mends a lost
# block better than lost channels, and the time that a block saves is surer. Tokens count in full.
CLEARLY_LESS = 0.6
# Drafts are compared on batches of this size, which hold little padding.
JUDGING_BATCH = 16

# Choosing widths. A cut may be as small as one whose rate is this much higher: less than a step.
LANDING = 0.02
# A group keeps this share of what an even cut leaves it, as a starved layer does not recover.
LEAST_SHARE = 0.25
# That is worst in narrow layers, which keep this share up to so many channels.
NARROW_SHARE, NARROW_CHANNELS = 0.7, 64
# With so few groups one step is large, and the best landing may lie off the greedy path.
FEW_GROUPS = 10
# With this much of the cost left whole, no cut can make a model more than three times cheaper.
LARGE_WHOLE_SHARE = 1 / 3
# The unused tokens go in so many equal steps, each a small part of any rate.
VOCABULARY_STEPS = 16
# Among this first share of the ids, an unused token is reserved, and no likelier than the rest.
COMMON_TOKENS = 1 / 8
# Training wins back most of any other harm, but none of a token's: no training text holds it.
LASTING_HARM = 5

# Sparsity. About a second's work, for batch-norm statistics after a cut.
BATCH_NORM_MACS = 20_000_000_000
# The miss in the rate that costs a penalty of 1, as in NNCF's `RBLoss`.
RATE_TOLERANCE = 0.05
# A gate's first logit rises this steeply from the threshold, up to one that is all but certain.
STEEPNESS, SURE = 12.0, 6.0

# Terms. More texts than this do not change which terms matter.
MOST_TEXTS = 100_000
# Wider than any built-in model needs, so that the search decides.
DEFAULT_CODE_WIDTH = 128
# Only keeps the decoder's equations solvable.
CODE_RIDGE = 1e-4
# The autoencoder's loss levels off within these steps. Its decoder diverges at the encoder's rate.
ENCODER_STEPS, ENCODER_BATCH, ENCODER_RATE, DECODER_RATE = 300, 256, 0.05, 0.001
# The usual target of a sparse autoencoder, at a weight that leaves reconstruction first.
MEAN_ACTIVATION, SPARSITY_WEIGHT = 0.1, 0.01
