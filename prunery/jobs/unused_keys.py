"""Keys that the rest of a job leaves without effect. The job can run, so each gets a warning."""

from prunery.core.workload import Workload
from prunery.inference.running import usable_threads
from prunery.search.base import SearchState
from prunery.spec.comparison import NO_NETWORKS, OWN_KEYS
from prunery.spec.idle_keys import SCHEDULE, STEPS, Rule, idle_keys
from prunery.spec.job import Job
from prunery.spec.optimizers import Backtracking
from prunery.spec.preprocessing import ONE_OF_CLASSES
from prunery.spec.report import Notice
from prunery.spec.seams import AIMED_SEARCH, COMPRESSORS, PRECISION_HINTS, RUNTIMES, SEARCHES
from prunery.spec.settings import CHANNEL_STRUCTURES, Search, Settings
from prunery.spec.text import TermSteps
from prunery.tasks.base import task_for
from prunery.trainer.finishing import will_finish

SEARCH = (
    *(*SCHEDULE, *STEPS, "compression.target_rate", "search.initial_training_phase_epochs"),
    *("search.finishing_epochs", "search.maximal_compression_rate"),
)
TEACHER = ("training.distillation.weight", "training.distillation.temperature")
OWN_BATCHES = tuple(
    f"training.optimizer.{key}" for key in ("min_batch_size", "max_batch_size", "variance")
)
FEWER_THREADS = "which then gets only its share of the threads"
EPOCHS = ("search.patience_epochs", "search.maximal_total_epochs")
TRAINING = (
    *(f"training.{key}" for key in ("optimizer", "weight_decay", "batch_size", "processes")),
    *("model.shift", "model.stratified", "dataset.augmentation"),
    *(f"training.federated.{key}" for key in ("local_epochs", "batch_size", "rounds_per_epoch")),
    *("training.federated.partition", "training.federated.alpha"),
)


def unused_keys(work: Workload) -> list[Notice]:
    settings = work.settings
    rules = [*_of_the_search(work), *_of_the_target(settings), *_of_training(work)]
    found = idle_keys(settings, [*rules, *_of_what_never_happens(work), *_of_the_data(work)])
    steps = SEARCHES.load(settings.search.mode)(settings, SearchState()).schedule_steps
    threads, compression = settings.target.threads, settings.compression
    lowered = []
    if threads and (usable := usable_threads(threads)) < threads:
        lowered.append(
            f"target.threads is {threads}, but this machine times models on only {usable}."
        )
    if (
        "pruning_steps" in compression.model_dump(exclude_defaults=True)
        and 0 < steps < compression.pruning_steps
    ):
        lowered.append(
            f"compression.pruning_steps is {compression.pruning_steps}, but the initial phase has "
            f"the epochs for only {steps}."
        )
    found += (Notice(code="key_not_used", message=message) for message in lowered)
    return found


def _of_the_search(work: Workload) -> list[Rule]:
    compression, search = work.settings.compression, work.settings.search
    has_rate = hasattr(work.settings.training.optimizer, "lr") or work.user.configure_optimizers
    searcher = SEARCHES.load(search.mode)
    all_pass = work.settings.lets_all_pass
    return [
        (not has_rate, ["search.lr_reduction_factor"], "the optimizer finds its own step"),
        (not search.patience_epochs, ["search.lr_reduction_factor"], "its trials do not train"),
        (not compression.pruning_steps, SCHEDULE[:1], "the first cut is to target_rate"),
        (
            compression.pruning_steps and not searcher(work.settings, SearchState()).schedule_steps,
            SCHEDULE,
            "the initial phase is too short for a schedule",
        ),
        (
            all_pass,
            [
                *STEPS,
                "search.initial_training_phase_epochs",
                *EPOCHS[:1] * bool(search.patience_epochs),
            ],
            "with no budget the cut passes untrained, and search.finishing_epochs trains it",
        ),
        (
            work.settings.budget.confidence and work.held_out.test is None,
            ["budget.holds_on"],
            "budget.confidence sets the margin, and there is no test split",
        ),
        (all_pass, ["budget.holds_on", "require.test_verdict"], "there is no budget"),
        (
            not (searcher.searches or _can_repair(work.settings))
            and max(search.patience_epochs, Search().patience_epochs)
            <= search.initial_training_phase_epochs,
            EPOCHS[:1],
            "its one trial is as patient as search.initial_training_phase_epochs",
        ),
        (
            not searcher.searches
            and max(search.initial_training_phase_epochs, Search().initial_training_phase_epochs)
            < search.patience_epochs,
            ["search.initial_training_phase_epochs"],
            "its one trial is as patient as search.patience_epochs",
        ),
        (
            not searcher.searches and compression.target_rate <= Search().maximal_compression_rate,
            ["search.maximal_compression_rate"],
            "the only cut is to target_rate",
        ),
        (True, searcher.unread_keys, f"search.mode is {search.mode}"),
    ]


def _of_the_target(settings: Settings) -> list[Rule]:
    compression, target = settings.compression, settings.target
    cuts_channels = compression.facts.rounds_widths and (
        compression.structures is None or CHANNEL_STRUCTURES & set(compression.structures)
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
    has_logits = task_for(work.settings.task_name, work.preprocessing).reads_temperature(
        work.taught
    )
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
        (not has_logits, TEACHER[1:], "no output that it applies to holds logits"),
        (not weight, TEACHER[1:], "the teacher has no weight"),
        (weight and not has_labels, TEACHER[:1], "the teacher is all that there is to learn from"),
        (
            weight == 1 and not (work.trains_baseline or work.model.fit),
            ["training.class_weights", "model.shift"],
            "the teacher has all of the weight",
        ),
        (
            COMPRESSORS.load(compression.algorithm).has_penalty and not work.trains_baseline,
            ["training.processes"],
            f"{compression.algorithm} trains in one process, {FEWER_THREADS}",
        ),
    ]


def is_trained_at_all(work: Workload) -> bool:
    return work.trains_baseline or _fine_tunes(work)


def _can_repair(settings: Settings) -> bool:
    trainable = RUNTIMES.load(settings.target.runtime).trainable_for
    return not set(settings.compression.precisions).isdisjoint(trainable)


def _fine_tunes(work: Workload) -> bool:
    settings, search = work.settings, work.settings.search
    searcher, cuts = (
        SEARCHES.load(search.mode),
        COMPRESSORS.load(settings.compression.algorithm).can_cut,
    )
    epochs = search.patience_epochs or search.initial_training_phase_epochs or not searcher.searches
    trains_cuts = (epochs and not settings.lets_all_pass) or will_finish(work, searcher)
    repairs = search.repair_epochs and _can_repair(settings)
    return bool(search.maximal_total_epochs and ((cuts and trains_cuts) or repairs))


def _of_what_never_happens(work: Workload) -> list[Rule]:
    settings = work.settings
    compression, search = settings.compression, settings.search
    cuts, is_given = COMPRESSORS.load(compression.algorithm).can_cut, not work.trains_baseline
    fine_tunes, trains = _fine_tunes(work), is_trained_at_all(work)
    asked = [
        f"search.{key}"
        for key in ("patience_epochs", "finishing_epochs", "initial_training_phase_epochs")
        if getattr(search, key)
    ]
    cuts_nothing = f"the algorithm {compression.algorithm} cuts nothing"
    return [
        (
            not search.maximal_total_epochs,
            [*asked, *SCHEDULE, *STEPS],
            "search.maximal_total_epochs is 0",
        ),
        (not cuts, SEARCH, cuts_nothing),
        # That one also takes the default budget away.
        (not cuts and search.mode != AIMED_SEARCH, ["search.mode"], cuts_nothing),
        (not (cuts or _can_repair(settings)), EPOCHS, "nothing is fine-tuned"),
        (not fine_tunes, TEACHER, "nothing is fine-tuned"),
        # A cut keeps the tokens that they use.
        (
            not (fine_tunes or (cuts and work.preprocessing.text)),
            ["dataset.unlabelled"],
            "nothing is fine-tuned",
        ),
        (
            is_given and not cuts,
            ["training.processes"],
            f"INT8 is repaired in one process, {FEWER_THREADS}",
        ),
        (not trains, TRAINING, "nothing is trained"),
        # It also keeps the clients' samples out of each cut, and of INT8's calibration.
        (
            not (trains or cuts or "int8" in compression.precisions),
            ["training.federated"],
            "nothing is trained",
        ),
        (not (trains or work.model.fit), ["training.class_weights"], "nothing is trained"),
    ]


def _of_the_data(work: Workload) -> list[Rule]:
    federated = work.settings.training.federated
    is_natural = federated is not None and federated.partition == "natural"
    text, image, settings = work.preprocessing.text, work.preprocessing.image, work.settings
    is_given = work.splits["validation"].origin == "given"
    is_unscreened = isinstance(settings, Job) and not settings.dataset.screen
    return [
        (
            isinstance(text, TermSteps) and text.options.weighting == "hyperbolic",
            ["dataset.terms.k1"],
            "each text's weights are scaled to length 1",
        ),
        (
            is_given,
            [
                "dataset.time",
                *["dataset.group"] * (is_unscreened and not settings.budget.confidence),
            ],
            "a validation split is given, so it only keeps its column out of the features",
        ),
        (
            not work.settings.purpose.needs_labels,
            ["dataset.label"],
            "no metric reads labels, so it only keeps its column out of the inputs",
        ),
        (
            not (work.model.trained and settings.purpose.needs_labels)
            or work.model.fit
            or all(at.origin != "cut_from_training" for at in work.splits.values()),
            ["dataset.unseen"],
            "it speaks of splits that are cut from the labels that a trained model has learned",
        ),
        (image and not image.crop, ["dataset.preprocessing.crop_rounding"], "nothing is cropped"),
        (not _reads_dates(work), ["dataset.day_first"], "no column of dates is read"),
        (not _reads_numbers(work), ["dataset.decimal"], "no column of numbers is read"),
        (not is_natural, ["dataset.client"], "training.federated.partition is not natural"),
    ]


def _reads_numbers(work: Workload) -> bool:
    steps = work.preprocessing
    has_classes = all(
        at.kind in ONE_OF_CLASSES and len(at.columns or ()) < 2 for at in steps.outputs
    )
    return bool(steps.table) or not has_classes or _reads_dates(work)


def _reads_dates(work: Workload) -> bool:
    return (
        any(column.kind == "date" for column in work.preprocessing.table or ())
        or any(notice.code in ("cut_by_time", "columns_left_out") for notice in work.warnings)
        or (isinstance(work.settings, Job) and work.settings.dataset.time is not None)
    )


def unused_comparison_keys(job: Job) -> list[Notice]:
    keys = {model: [f"compare.{key}" for key in own] for model, own in OWN_KEYS.items()}
    rules = (
        (model not in job.compare.models, own, f"{model} is not in compare.models")
        for model, own in keys.items()
    )
    apart = ["training.federated", "training.processes", "dataset.unlabelled"]
    apart += ["training.device"] * (job.training.device == "cuda")
    how = "a comparison trains on the labelled samples, pooled, in one process on the CPU"
    stepped = [f"training.{key}" for key in ("epochs", "optimizer", "weight_decay", "batch_size")]
    stepped.append("dataset.augmentation")
    are_solved = set(job.compare.models) <= {*NO_NETWORKS, "linear_svm"}
    found = idle_keys(
        job, [*rules, (True, apart, how), (are_solved, stepped, "no contestant trains by epochs")]
    )
    if job.training.class_weights and "knn" in job.compare.models:
        message = "training.class_weights has no effect on knn, whose neighbours vote alike."
        found.append(Notice(code="key_not_used", message=message))
    return found
