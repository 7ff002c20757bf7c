"""The tasks' tuned numbers, each with its reason."""

# `roc_auc` ranks this many of a sample's positions, evenly spread, so that its row stays small.
RANKED_POSITIONS = 256
# Enough of an unlabelled output to measure its drift to a thousandth.
DRIFT_VALUES = 1_000_000
# 200 MB of the teacher's outputs. Beyond that it runs beside each batch.
MOST_STORED_VALUES = 50_000_000
# The score of a constant answer is taken on a sample of at most 160 MB.
MOST_CHANCE_VALUES = 20_000_000
