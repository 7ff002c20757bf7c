"""The tuners' tuned numbers, each with its reason."""

# Fewer steps between two scorings change too little to be worth one.
FEWEST_STEPS = 16
# Neighbouring steps are alike, so averaging each would only cost time.
AVERAGE_EVERY = 4
# Each step's share of the average grows with this power of its number, which forgets the start.
AVERAGE_RECENCY = 2
# Enough for steady statistics, at a small part of the cost of a scoring.
BATCH_NORM_BATCHES = 8
# Estimated afresh from a hundred photos, ResNet-50's statistics cost it 20 points of accuracy.
FEWEST_SAMPLES_FOR_BATCH_NORMS = 1024
# When so many clients have failed and none has succeeded, the fault is the job's.
HOPELESS_CLIENTS = 20
# A table with so many rows is a vocabulary, few of whose rows any batch reads.
LARGE_TABLE = 4096
