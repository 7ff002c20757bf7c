"""Keys that the rest of a job leaves without effect. The job can run, so each gets a warning."""

from prunery.core.workload import Workload
from prunery.spec.idle_keys import SCHEDULE, STEPS, Rule, idle_keys
from prunery.spec.job import Job
from prunery.spec.optimizers import Backtracking
from prunery.spec.report import Notice
from prunery.spec.seams import COMPRESSORS

SEARCH = (
    *(*SCHEDULE, *STEPS, "compression.target_rate", "search.initial_training_phase_epochs"),
    *("search.mode", "search.finishing_epochs", "search.maximal_compression_rate"),
)
TEACHER = ("training.distillation.weight", "training.distillation.temperature")
OWN_BATCHES = ("training.optimizer.min_batch_size", "training.optimizer.max_batch_size")


def unused_keys(work: Workload) -> list[Notice]:
    return idle_keys(work.settings, [*_of_the_search(work), *_of_training(work)])


def _of_the_search(work: Workload) -> list[Rule]:
    compression, mode = work.settings.compression, work.settings.search.mode
    has_rate = hasattr(work.settings.training.optimizer, "lr") or work.user.configure_optimizers
    return [
        (not has_rate, ["search.lr_reduction_factor"], "the optimizer finds its own step"),
        (not compression.is_priced, ["target.channel_multiple"], "no channels are cut"),
        (
            mode == "reach_target",
            (*SCHEDULE, "compression.target_rate"),
            "the target sets the rate",
        ),
        (mode == "early_exit", STEPS, "early_exit has one phase"),
        (
            not COMPRESSORS.load(compression.algorithm).can_cut,
            SEARCH,
            f"the algorithm {compression.algorithm} cuts nothing",
        ),
    ]


def _of_training(work: Workload) -> list[Rule]:
    training, compression = work.settings.training, work.settings.compression
    has_logits = any(output.kind in ("logits", "span") for output in work.preprocessing.outputs)
    weight, has_labels = training.distillation.weight, work.learns_labels or work.user.loss
    return [
        (
            isinstance(training.optimizer, Backtracking),
            OWN_BATCHES if training.federated else ["training.batch_size"],
            "the optimizer chooses its own",
        ),
        (
            training.federated,
            ["training.batch_size", *OWN_BATCHES],
            "training.federated has its own",
        ),
        (not has_logits, TEACHER[1:], "no output holds logits"),
        (not weight, TEACHER[1:], "the teacher has no weight"),
        (weight and not has_labels, TEACHER[:1], "the teacher is all that there is to learn from"),
        (compression.only_trains, TEACHER, "there is no teacher"),
        (
            compression.only_trains and not work.trains_baseline,
            ["training.optimizer", "training.weight_decay", "search.maximal_total_epochs"],
            "nothing is trained",
        ),
        (
            COMPRESSORS.load(compression.algorithm).has_penalty and not work.trains_baseline,
            ["training.processes"],
            f"{compression.algorithm} trains in one process",
        ),
    ]


def unused_data_keys(job: Job) -> list[Notice]:
    federated = job.training.federated
    is_natural = federated is not None and federated.partition == "natural"
    rules: list[Rule] = [
        (not is_natural, ["dataset.client"], "training.federated.partition is not natural"),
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
