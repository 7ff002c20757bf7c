"""What a job can name at each seam, and where that is implemented.

A new implementation is one file, and its line here. None is imported before a job asks for it, so
a server checks a job's names without torch.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any, Literal

from pydantic import GetCoreSchemaHandler, GetJsonSchemaHandler
from pydantic_core import core_schema

from prunery.spec.preprocessing import OutputKind

Precision = Literal["f32", "int8", "int4_weights"]


class Seam(dict[str, Any]):
    """By name: a class, or its address as `module:name`."""

    def load(self, name: str) -> Any:
        return resolve_name(self[name]) if isinstance(self[name], str) else self[name]


TASKS = Seam(
    classification="prunery.tasks.per_output:PerOutput",
    regression="prunery.tasks.per_output:PerOutput",
    segmentation="prunery.tasks.segmentation:Segmentation",
    detection="prunery.tasks.detection:Detection",
    token_classification="prunery.tasks.entities:Entities",
    question_answering="prunery.tasks.questions:Questions",
    embedding="prunery.tasks.embedding:Embedding",
)
READERS = Seam(
    segmentation="prunery.data.images.masks:MaskReader",
    detection="prunery.data.images.objects:ObjectReader",
    token_classification="prunery.data.text.tagged:TagReader",
    question_answering="prunery.data.text.questions:QuestionReader",
    embedding="prunery.data.text.pairs:PairReader",
)
"""For the tasks whose labels are more than a class or some numbers for each sample."""
COMPRESSORS = Seam(
    filter_pruning="prunery.compressors.filter_pruning:FilterPruning",
    magnitude_sparsity="prunery.compressors.sparsity:MagnitudeSparsity",
    rb_sparsity="prunery.compressors.sparsity:RbSparsity",
    term_selection="prunery.compressors.terms.term_selection:TermSelection",
    svd="prunery.compressors.terms.codes:Svd",
    autoencoder="prunery.compressors.terms.codes:Autoencoder",
    quantization="prunery.compressors.base:Uncut",
    none="prunery.compressors.base:Uncut",
)
COSTS = Seam(
    macs="prunery.costs.macs:Macs",
    latency="prunery.costs.latency:Latency",
    bytes="prunery.costs.size:Bytes",
    latency_and_bytes="prunery.costs.latency_and_bytes:LatencyAndBytes",
)
SEARCHES = Seam(
    adaptive_compression_level="prunery.search.rates:RateSearch",
    reach_target="prunery.search.reach_target:ReachTarget",
    early_exit="prunery.search.rates:EarlyExit",
)
AIMED_SEARCH = "reach_target"
"""The one that reads a target's speed or size, and needs no budget."""
RUNTIMES = Seam(
    openvino="prunery.runtimes.openvino.runtime:OpenVino",
    onnxruntime="prunery.runtimes.onnx_runtime.runtime:OnnxRuntime",
)
MODEL_FILES = {"openvino": ("model.xml", "model.bin"), "onnxruntime": ("model.onnx",)}
"""What each runtime delivers. The first name tells the runtime, so no two may share it,
and none may be a name in `delivered.py`."""
PRECISION_HINTS = {"openvino": "INFERENCE_PRECISION_HINT"}
"""For a runtime that may compute floats in a lower precision, the option that forbids it."""


@dataclass(frozen=True)
class CompressorFacts:
    """What must be known of an algorithm before it is imported."""

    options: tuple[str, ...] = ()
    """The keys under `compression` that it reads, of those that not every algorithm does."""
    precisions: tuple[Precision, ...] = ("f32", "int8")
    """What `auto` chooses among."""
    leaves_zeros: bool = False
    """Then only the zipped file shrinks."""
    cuts_terms: bool = False
    """Whether it works on a bag of words."""
    changes_inputs: bool = False
    """Whether a cut changes what a model is fed, so that the teacher must read its own."""
    rounds_widths: bool = False
    """Whether it reads `target.channel_multiple`."""


COMPRESSOR_FACTS = {
    "filter_pruning": CompressorFacts(("cost", "structures", "ignored_scopes"), rounds_widths=True),
    "magnitude_sparsity": CompressorFacts(("ignored_scopes",), leaves_zeros=True),
    "rb_sparsity": CompressorFacts(("ignored_scopes",), leaves_zeros=True),
    "term_selection": CompressorFacts(("term_ranking",), cuts_terms=True, changes_inputs=True),
    "svd": CompressorFacts(("code_width",), cuts_terms=True, changes_inputs=True),
    "autoencoder": CompressorFacts(
        ("code_width", "supervised"), cuts_terms=True, changes_inputs=True
    ),
    "quantization": CompressorFacts(precisions=("int8",)),
    "none": CompressorFacts(precisions=("f32",)),
}


def compressor_facts(algorithm: str) -> CompressorFacts:
    return COMPRESSOR_FACTS.get(algorithm, CompressorFacts())


@dataclass(frozen=True)
class TaskFacts:
    """What must be known of a task before its data is read."""

    outputs: OutputKind
    """What a single output holds, unless the job says."""
    scores: tuple[str, ...] = ()
    """Its metrics that are fractions, where higher is better."""
    errors: tuple[str, ...] = ()
    """Its metrics in the targets' own units, where lower is better."""
    learns_labels: bool = True
    """False if it recovers from the teacher alone."""
    data: tuple[str, ...] = ("rows", "images", "texts")
    """What its reader takes. `rows` are tables, and whatever a table or a folder can label."""
    points_at_places: bool = False
    """Whether its answers are masks, boxes or spans, which a report can draw."""
    metrics_of_pairs: tuple[str, ...] = ()
    """Those that score two texts, each run alone. The first is its own where pairs have values."""
    is_a_bare_body: bool = False
    """Whether a model for it could serve a classifier too."""
    letterboxes: bool = False
    """Whether its images keep their proportions, unless the job says."""
    label_keys: tuple[str, ...] = ()
    """The keys of a job's dataset that say what its labels mean, and that no fitted step holds."""
    implied_by: tuple[OutputKind, ...] = ()
    """The kinds of output that no other task has."""
    is_told_by_metric: bool = False
    """Whether its models may serve another such task, so that a job's metric picks between them."""

    @property
    def sees_whole_images(self) -> bool:
        return self.points_at_places and "images" in self.data

    @property
    def picks_one_class(self) -> bool:
        return self.outputs == "logits" and not self.points_at_places

    @property
    def metrics(self) -> tuple[str, ...]:
        """The first is the task's own."""
        return (*self.errors, *self.scores)


JUDGED_METRICS = ("agreement", "cosine", "neighbour_recall")
"""They compare a model with the baseline, and so need no labels."""
SIGNED_METRICS = ("r2", "spearman", "cosine")
METRICS_OF_A_CLASS = ("recall", "mean_iou", "dice", "map", "map_50", "entity_f1")

TASK_FACTS = {
    "classification": TaskFacts(
        "logits",
        scores=(
            *("accuracy", "top_k_accuracy", "balanced_accuracy", "macro_f1", "roc_auc"),
            *("recall", "worst_class_recall", "agreement"),
        ),
        is_told_by_metric=True,
    ),
    "regression": TaskFacts(
        "values", scores=("r2", "spearman"), errors=("mae", "rmse"), is_told_by_metric=True
    ),
    "segmentation": TaskFacts(
        "logits",
        ("mean_iou", "dice", "agreement"),
        data=("images",),
        points_at_places=True,
        label_keys=("ignore_label", "classes"),
    ),
    "detection": TaskFacts(
        "yolo",
        ("map", "map_50", "agreement"),
        learns_labels=False,
        data=("images",),
        points_at_places=True,
        letterboxes=True,
        implied_by=("yolo", "boxes"),
    ),
    "token_classification": TaskFacts(
        "logits",
        ("entity_f1", "agreement"),
        data=("texts",),
        points_at_places=True,
        label_keys=("classes",),
    ),
    "question_answering": TaskFacts(
        "span",
        ("answer_f1", "agreement"),
        data=("texts",),
        points_at_places=True,
        implied_by=("span",),
    ),
    "embedding": TaskFacts(
        "embedding",
        ("cosine", "neighbour_recall", "spearman", "ndcg"),
        learns_labels=False,
        metrics_of_pairs=("spearman", "ndcg"),
        is_a_bare_body=True,
        implied_by=("embedding",),
        label_keys=("text", "label"),
    ),
}


def _listed(kinds: Any) -> list[str]:
    """Those in a job's `model.outputs`, whichever form it has."""
    if isinstance(kinds, str):
        return [kinds]
    return list(kinds.values() if isinstance(kinds, dict) else kinds or ())


def task_of_kinds(kinds: Any) -> str | None:
    """The task that a job's `model.outputs` implies, if any."""
    tasks: dict[str, str] = {
        kind: task for task, facts in TASK_FACTS.items() for kind in facts.implied_by
    }
    return next(filter(None, map(tasks.get, _listed(kinds))), None)


@dataclass(frozen=True)
class Purpose:
    """What a model and its data are read for."""

    task: str = "classification"
    metrics: tuple[str, ...] = ()
    is_guessed: bool = False
    """Whether nothing but the model says so, though its body could serve a classifier too."""

    @property
    def needs_labels(self) -> bool:
        return not self.metrics or not set(self.metrics) <= set(JUDGED_METRICS)


def task_by_metric() -> dict[str, str]:
    """Each metric, with the first task that has it."""
    tasks: dict[str, str] = {}
    for task, facts in TASK_FACTS.items():
        tasks |= {name: task for name in facts.metrics if name not in tasks}
    return tasks


@dataclass(frozen=True)
class OneOf:
    """Like `Literal`, for names that can be added to."""

    names: Callable[[], Iterable[str]]

    def __get_pydantic_core_schema__(self, kind: Any, handler: GetCoreSchemaHandler) -> Any:
        return core_schema.no_info_before_validator_function(self._known, handler(kind))

    def __get_pydantic_json_schema__(self, schema: Any, handler: GetJsonSchemaHandler) -> Any:
        return handler(schema) | {"enum": list(self.names())}

    def _known(self, given: Any) -> str:
        if not isinstance(given, str) or given not in self.names():
            wrong = f"'{given[:80]}'" if isinstance(given, str) else "That"
            raise ValueError(f"{wrong} is not a choice. Choose from: {', '.join(self.names())}.")
        return given


def task_of_a_model(own: str | None) -> str | None:
    """What a job is, given the task that its model was made for."""
    return None if own is None or TASK_FACTS[own].is_told_by_metric else own
