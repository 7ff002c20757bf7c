"""How torch is run, each number with its reason."""

# A scoring batch ends in a fraction of a second, and its widest layer stays in the cache.
SCORING_BATCH_MACS, SCORING_BATCH_VALUES = 2**31, 2**21
# With fewer in a batch, a large model's time goes on reading its weights.
SAMPLES_FOR_EACH_WEIGHT = 32
# Below this, converting to bf16 and back costs more than its faster products save.
FEWEST_MACS_FOR_BF16 = 2_000_000
# Texts are sorted by length within so many, which spares padding and leaves batches random.
SORTED_POOL = 1024
# Just under the largest block that glibc will keep on its heap.
LARGEST_HEAP_BLOCK = 31 * 2**20
# A trial has few epochs, so the default batch is small enough for about this many steps in each.
STEPS_IN_AN_EPOCH = 400
