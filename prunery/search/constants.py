"""The search's tuned numbers, each with its reason."""

# The margin for new data. Chance flatters a drop by more than so many errors once in twenty times.
STANDARD_ERRORS = 1.645
# As a share of the budget, so that a small split still compresses.
LARGEST_MARGIN = 0.5
# A bootstrap would compute the metric a hundred times as often, at every scoring.
JACKKNIFE_GROUPS = 20
# At 92% accuracy two models disagree on about 6% of samples, which makes their paired error this
# share of the baseline's own.
PAIRED_ERROR_RATIO = 0.9
# Models closer in size than this are not worth a certification test each.
SIZE_BAND = 2**0.5
# Keeps a bootstrap to about a second.
RESAMPLED_VALUES = 20_000_000
# A scoring ends early only on enough samples for a normal error, and by so many of those errors.
FEWEST_EARLY_SAMPLES, SURE_ERRORS = 200, 2.5

# Two timings of a model differ by a few percent, so a speed is aimed at with this to spare.
TIMING_HEADROOM = 1.1
# Halvings of the range of rates, in the logarithm of what is left. They end within 5% of its width.
AIMING_PROBES = 6

# In a hurry. A cut keeps this much of the last one's cost if that passed at once, or else this.
LONG_STRIDE, SHORT_STRIDE = 0.75, 0.87
# While more than this share of the time is left, later training makes up for a miss within chance.
BOLD_SHARE = 0.55
# A drop falls as this power of the time that it is trained for.
RECOVERY_POWER = 0.4
# A window takes all that is left, unless that is this many times its length.
LAST_WINDOW = 1.6
