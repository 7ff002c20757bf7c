"""The method's tuned numbers, each with its reason."""

# A baseline has levelled off after so many epochs with no gain. Then its step is annealed.
LEVEL_EPOCHS, SHORTEST_COOLING = 5, 3
# A linear head gains nothing from more stored features than this.
MOST_HEAD_SAMPLES = 20_000
# A job is refused only on a difference of so many standard errors, which chance seldom gives.
CLEAR_ERRORS = 3
# A published score is rounded, and was measured on other samples.
EXPECTED_BASELINE_TOLERANCE = 0.01

# A trial is never given up before this share of its patience, when its trend is mostly noise.
EARLIEST_SURRENDER = 1 / 6
# The forecast errs this far on the trial's side: giving up wrongly costs more than waiting.
OPTIMISM = 1.25
# The scores that a forecast can look back on, and that a checkpoint holds.
REMEMBERED_SCORINGS = 64
# A score's noise, as a share of the budget, when the user's function gives only one number.
NOISE_WITHOUT_SAMPLES = 0.5
# A trial of a second or two is never given up.
CHEAP_TRIAL_MACS = 5e9
# Below this, a step's time is the optimizer's and torch's own.
LEAST_MACS_OF_A_SAMPLE = 50_000

# As shares of the budget. A smaller loss in INT8 is rounding noise, which fine-tuning wins back,
# and a larger reserve would leave pruning nothing.
NOTABLE_INT8_LOSS, LARGEST_INT8_RESERVE = 0.1, 0.5
# Closer than this, a timing cannot tell two models apart.
CLEARLY_FASTER = 0.95
# Seconds of timing: for the report's headline, for choosing a precision, and for each other model.
HEADLINE_SECONDS, CHOOSING_SECONDS, FRONTIER_SECONDS = 0.6, 0.2, 0.03
# Older rows move to files of their own, so that a checkpoint's cost does not grow with the job.
MOST_ROWS_IN_MANIFEST = 200
# Longer than this without a word, a job looks hung.
QUIET_SECONDS = 15
# Of a time limit. Training a baseline leaves most of it to the search.
BASELINE_SHARE = 0.4
# Checking and writing a result takes about so many times as long as exporting and scoring the
# baseline did. That is held back, up to this share of the limit.
DELIVERY_TIMES, DELIVERY_SHARE = 5, 0.35
# Scoring the two portable files took a sixth of a large job's time. Past so much work for each,
# their outputs are compared with the module's on some validation samples instead.
MOST_RESCORED_MACS, COMPARED_SAMPLES, COMPARED_BATCH = 1e12, 64, 8

# Finishing. With a time limit, the search starts no new trial after this share of it.
SEARCH_SHARE = 0.5
# If this share of it is less than an epoch, the search is hurried, and a new cut gets that much.
# With less than the second share left, a cut and its scoring would leave no time to train.
TRIAL_SHARE, LEAST_SHARE_OF_TIME = 0.07, 0.04
# A cut is trained for at least so many times as long as it takes to score.
TRAINING_PER_SCORING = 2
# A pass to store the teacher's answers pays only if they are read again.
EPOCHS_TO_STORE_ANSWERS = 2
# Without one, it gets so many times the search's epochs, as far as about a minute's work.
FINISHING_TIMES, CHEAP_FINISHING_MACS = 4, 4e10
# A model that was cut to a target has had no training, and gains little after so many epochs.
EPOCHS_FOR_A_TARGET = 10
# However long the time limit, nothing is gained by more, or by less.
MOST_FINISHING_EPOCHS, LEAST_FINISHING_EPOCHS = 100, 0.1
# So many further rates are tried, each trained to the end: a step gains most as it is annealed.
# Each takes this share of what is left, while the best model still needs finishing too.
FURTHER_RATES, REACHING_SHARE = 2, 0.5
# An epoch's time is taken from a few batches, and grows by this for the teacher and the scoring.
PACE_BATCHES, PACE_SECONDS, SCORING_AND_TEACHING = 8, 1.0, 1.6
# Under the cost `latency`, a step that removes less than this share of what is left is noise.
LEAST_GAIN = 0.02
# A model counts as slower or larger than another only by more than two measurements differ.
SLOWER, LARGER = 1.1, 1.02
# A lower precision is worth a larger file only if it takes at most this share of the time.
MUCH_FASTER = 0.75
