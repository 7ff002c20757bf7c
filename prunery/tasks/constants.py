"""The tasks' tuned numbers, each with its reason."""

# `roc_auc` ranks this many of a sample's positions, evenly spread, so that its row stays small.
RANKED_POSITIONS = 256
# Enough of an unlabelled output to measure its drift to a thousandth.
DRIFT_VALUES = 1_000_000
# 200 MB of the teacher's outputs. Beyond that it runs beside each batch.
MOST_STORED_VALUES = 50_000_000
# The score of a constant answer is taken on a sample of at most 160 MB.
MOST_CHANCE_VALUES = 20_000_000

# Beside a loss of about 1 on the outputs. After a fifth of an epoch, a ResNet-56 that had lost 12
# blocks scored 86.4% on validation with no features, 88.2% at a weight of 4 and 91.8% at 64.
# Earlier stages' features added nothing.
FEATURE_WEIGHT = 64
# A teacher this small costs less than the step's own overhead, so it can label new samples.
CHEAP_TEACHER_MACS = 1_000_000
# A model that was trained on its data has little left to learn from it, so many batches are varied.
VARIED_SHARE = 0.5
# A step of a model this small is all overhead, so several varied copies of its batch come free.
OVERHEAD_MACS, VARIED_COPIES = 200_000, 3
# Rows move by this share of the distance between two, images by up to one part in so many, and
# this share of a text's tokens is swapped: the usual strengths, which keep a sample plausible.
NOISE, SHIFT_SHARE, SWAPPED_TOKENS = 0.2, 8, 0.3

# A box's four shifts, as shares of its sides, beside the scores' loss: the ratio that DETR and the
# YOLOs train with is of this order.
BOX_WEIGHT = 2
# Keeps a logarithm finite where bf16 has rounded a probability to 0 or 1.
LEAST_CHANCE = 1e-5
# INT8 may push a probability a little past its bounds. Logits go much further.
SCORE_SLACK = 0.5
# Neighbours are looked for among at most so many samples, whose table takes 100 MB.
NEIGHBOUR_POOL = 5000
