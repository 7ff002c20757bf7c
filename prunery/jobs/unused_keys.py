"""Keys that the rest of a job leaves without effect. The job can run, so each gets a warning."""

from prunery.core.workload import Workload
from prunery.spec.idle_keys import SCHEDULE, STEPS, Rule, idle_keys
from prunery.spec.job import Job
from prunery.spec.optimizers import Backtracking
from prunery.spec.report import Notice
from prunery.spec.seams import COMPRESSORS, PRECISION_HINTS, RUNTIMES, SEARCHES
from prunery.spec.settings import Settings

SEARCH = (
    *(*SCHEDULE, *STEPS, "compression.target_rate", "search.initial_training_phase_epochs"),
    *("search.mode", "search.finishing_epochs", "search.maximal_compression_rate"),
)
TEACHER = ("training.distillation.weight", "training.distillation.temperature")
OWN_BATCHES = tuple(
    f"training.optimizer.{key}" for key in ("min_batch_size", "max_batch_size", "variance")
)
FINE_TUNING = (*TEACHER, "search.patience_epochs", "search.maximal_total_epochs")
TRAINING = tuple(
    f"training.{key}" for key in ("optimizer", "weight_decay", "batch_size", "processes")
)


def unused_keys(work: Workload) -> list[Notice]:
    settings = work.settings
    rules = [*_of_the_search(work), *_of_the_target(settings), *_of_training(work)]
    return idle_keys(settings, [*rules, *_of_a_job_that_cuts_nothing(work)])


def _of_the_search(work: Workload) -> list[Rule]:
    compression, search = work.settings.compression, work.settings.search
    has_rate = hasattr(work.settings.training.optimizer, "lr") or work.user.configure_optimizers
    searcher = SEARCHES.load(search.mode)
    return [
        (not has_rate, ["search.lr_reduction_factor"], "the optimizer finds its own step"),
        (not compression.pruning_steps, SCHEDULE[:1], "the first cut is to target_rate"),
        (
            searcher.searches and search.initial_training_phase_epochs <= 1,
            SCHEDULE,
            "the initial phase is too short for a schedule",
        ),
        (True, searcher.unread_keys, f"search.mode is {search.mode}"),
    ]


def _of_the_target(settings: Settings) -> list[Rule]:
    compression, target = settings.compression, settings.target
    cuts_channels = compression.is_priced and (
        compression.structures is None or {"channels", "hidden"} & set(compression.structures)
    )
    may_round_floats = target.runtime in PRECISION_HINTS and not target.precision_hint
    return [
        (not cuts_channels, ["target.channel_multiple"], "no channels are cut"),
        (
            "int8" not in compression.precisions and not may_round_floats,
            ["target.cpu"],
            "the model computes alike on every CPU",
        ),
    ]


def _of_training(work: Workload) -> list[Rule]:
    training, compression = work.settings.training, work.settings.compression
    has_logits = any(output.kind in ("logits", "span") for output in work.preprocessing.outputs)
    weight, has_labels = training.distillation.weight, work.learns_labels or work.user.loss
    return [
        (
            isinstance(training.optimizer, Backtracking),
            ["training.batch_size"],
            "the optimizer chooses its own",
        ),
        (work.model.is_users_code, OWN_BATCHES, "the loader makes the batches"),
        (
            training.federated,
            ["training.batch_size", *OWN_BATCHES],
            "training.federated has its own",
        ),
        (not has_logits, TEACHER[1:], "no output holds logits"),
        (not weight, TEACHER[1:], "the teacher has no weight"),
        (weight and not has_labels, TEACHER[:1], "the teacher is all that there is to learn from"),
        (
            COMPRESSORS.load(compression.algorithm).has_penalty and not work.trains_baseline,
            ["training.processes"],
            f"{compression.algorithm} trains in one process",
        ),
    ]


def _of_a_job_that_cuts_nothing(work: Workload) -> list[Rule]:
    compression, target = work.settings.compression, work.settings.target
    if COMPRESSORS.load(compression.algorithm).can_cut:
        return []
    repairs = set(compression.precisions) & set(RUNTIMES.load(target.runtime).trainable_for)
    is_given = not work.trains_baseline
    # A solver and a new head weigh the classes too.
    weighs = work.model.fit or work.model.new_head
    return [
        (True, SEARCH, f"the algorithm {compression.algorithm} cuts nothing"),
        (not repairs, FINE_TUNING, "nothing is fine-tuned"),
        (is_given, ["training.processes"], "INT8 is repaired in one process"),
        (is_given and not repairs, TRAINING, "nothing is trained"),
        # It also keeps the clients' samples out of INT8's calibration.
        (
            is_given and "int8" not in compression.precisions,
            ["training.federated"],
            "nothing is trained",
        ),
        (is_given and not repairs and not weighs, ["training.class_weights"], "nothing is trained"),
    ]


def unused_data_keys(job: Job) -> list[Notice]:
    federated = job.training.federated
    is_natural = federated is not None and federated.partition == "natural"
    rules: list[Rule] = [
        (not is_natural, ["dataset.client"], "training.federated.partition is not natural"),
        (
            job.compression.only_trains and "int8" not in job.compression.precisions,
            ["dataset.unlabelled"],
            "there is no teacher to label them",
        ),
        (job.model.job, ["dataset.categorical"], "the earlier job's columns are kept"),
    ]
    return idle_keys(job, rules)


def unused_comparison_keys(job: Job) -> list[Notice]:
    keys = {
        "logistic_regression": ["compare.c"],
        "knn": ["compare.q", "compare.neighbours"],
        "decision_tree": ["compare.criteria"],
    }
    rules = (
        (model not in job.compare.models, own, f"{model} is not in compare.models")
        for model, own in keys.items()
    )
    return idle_keys(job, rules)
