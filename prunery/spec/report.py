"""What `report.json` holds."""

from typing import Any, Literal, Self

from pydantic import Field

from prunery.spec.base import FROM_A_SERVER, Record
from prunery.spec.budget import Allowance, limits_in, sets_a_limit, slack
from prunery.spec.progress import Epoch, FrontierPoint, Round, Step
from prunery.spec.seams import MODEL_FILES, Precision

Outcome = Literal["compressed", "budget_not_met", "trained"]
StopReason = Literal[
    "minimal_step",
    "maximal_rate",
    "budget_met",
    "maximal_total_epochs",
    "time_limit",
    "stopped",
    "target_reached",
    "no_faster",
]
Verdict = Literal["within", "outside", "inconclusive"]


class Notice(Record):
    """A warning."""

    code: str
    """A stable name for its kind."""
    message: str
    """The cause and the remedy."""


class Measurements(Record):
    """One model as exported for the job's runtime."""

    validation: float
    """Its score on the validation split, in the metric's units."""
    test: float | None
    """Its score on the test split, in the metric's units. Null when there is no test split."""
    parameters: int
    """The number of weights."""
    macs: int
    """Multiply-adds of convolutions and matrix products for one sample."""
    bytes: int
    """The size in bytes of the runtime's files and any vocabulary or tokenizer."""
    zipped_bytes: int | None = None
    """The same files zipped, in bytes. Measured for the sparsity algorithms."""
    latency_ms: float
    """The median milliseconds for one batch of `target.batch_size`."""
    precision: Precision
    """The precision of the OpenVINO model."""


class Drop(Record):
    """How much worse the delivered model is on the test split. Negative is better."""

    value: float
    """The drop, in the metric's units."""
    low: float | None
    """The lower end of its paired 95% interval. Null without per-sample scores."""
    high: float | None
    """The upper end of its paired 95% interval. Null without per-sample scores."""
    verdict: Verdict
    """Whether the interval lies within the budget, outside it, or across it."""


class BudgetResult(Record):
    """One of the job's budgets."""

    metric: str
    """The metric, with its class or output."""
    higher_is_better: bool
    """The metric's direction."""
    baseline: float
    """The baseline's validation score, in the metric's units."""
    threshold: float
    """The worst validation score that passes, in the metric's units."""
    margin: float | None = None
    """What the delivered model had to clear the threshold by, for the search's luck."""
    compressed: float | None = None
    """The delivered model's validation score, in the metric's units."""
    test_drop: Drop | None = None
    """The drop on the test split."""

    @property
    def sign(self) -> int:
        return 1 if self.higher_is_better else -1

    @property
    def allowed(self) -> float:
        """The drop that the budget allows on validation."""
        return self.sign * (self.baseline - self.threshold)

    @property
    def drop(self) -> float | None:
        return None if self.compressed is None else self.sign * (self.baseline - self.compressed)

    @property
    def is_met(self) -> bool:
        """On validation."""
        score = self.compressed
        return score is not None and slack(score, self.threshold, self.baseline, self.sign) >= 0


class ExportAttempt(Record):
    """One model that was exported, reloaded and scored."""

    rate: float
    """The compression rate, as a fraction."""
    precision: Precision
    """The precision."""
    fine_tuned: bool = False
    """Whether it had quantization-aware fine-tuning."""
    partly_float: bool = False
    """Whether the layers that round worst were kept in floats."""
    keeps_f32: bool = False
    """Whether the file forbids OpenVINO bf16 and f16, in which it would miss the budget."""
    validation: float | None
    """Its validation score, in the metric's units."""
    passed: bool
    """Whether every budget held."""
    certified: bool | None = None
    """Whether it passed the certification test. Null when it was not tested."""
    vetoed: bool = False
    """Whether the test split showed it to be outside the budget."""


class Certificate(Record):
    """The statistical guarantee that `budget.confidence` asks for."""

    confidence: float
    """The level, as a fraction."""
    samples: int
    """Samples in the certification part, which neither training nor the search saw."""
    drop_bound: float | None
    """The one-sided upper bound on the delivered model's drop, in the metric's units."""


class LayerWidth(Record):
    """A layer before and after."""

    layer: str
    """The module's name."""
    before: int
    """Its width in the baseline."""
    after: int
    """Its width now."""
    unit: str = "channels"
    """What is counted, such as channels, heads, terms or non-zero weights."""


class LayerTime(Record):
    """A layer's part of the latency, with the activations and sums that follow it."""

    layer: str
    """The module's name or, for a convolution with a batch norm, the norm's."""
    baseline_ms: float
    """In the baseline, in milliseconds."""
    compressed_ms: float
    """In the delivered model, in milliseconds. 0 if it is gone."""


class WholeLayer(Record):
    """A layer that is not pruned."""

    layer: str
    """The module's name."""
    reason: str
    """Why it is left whole."""


class ClassChange(Record):
    """One class's score before and after, on the test split if there is one."""

    name: str
    """The class."""
    samples: int
    """Its number of samples, pixels, objects or entities."""
    baseline: float
    """The baseline's score, as a fraction."""
    compressed: float
    """The delivered model's score, as a fraction."""


class Marked(Record):
    """A stretch of a text."""

    text: str
    """Its characters."""
    label: str | None = None
    """What a model took it for, if anything."""


class Difference(Record):
    """A validation sample on which the two models differ most."""

    sample: str
    """Its file, or its question."""
    pictures: tuple[str, str] | None = None
    """The baseline's answer and the delivered model's, each a JPEG in base64."""
    texts: tuple[list[Marked], list[Marked]] | None = None
    """The same, as the text in stretches."""


class SplitInfo(Record):
    """One split of the data."""

    samples: int | None
    """Its number of samples. Null when the user's own function scores it."""
    origin: Literal["given", "cut_from_training"]
    """Whether the user brought it."""


class Traffic(Record):
    """What federated training sent."""

    baseline_bytes_per_round: int
    """Bytes sent in one round with the unpruned model."""
    compressed_bytes_per_round: int | None
    """Bytes sent in one round with the delivered model."""
    total_bytes: int
    """Bytes sent in the whole job."""


class Report(Record):
    """The result of a job, with its evidence. Enumerations may grow."""

    format_version: int = 1
    """The version of this file's format."""
    outcome: Outcome
    """How the job ended."""
    stop_reason: StopReason
    """Why the search ended."""
    metric: str
    """The main budget's metric."""
    higher_is_better: bool
    """The metric's direction."""
    threshold: float
    """The worst validation score that passes, in the metric's units."""
    margin: float | None = None
    """What the delivered model had to clear the threshold by, for the search's luck."""
    search_threshold: float
    """The most that a step may need, with room for luck, INT8 or a bound. Each gives its own."""
    compression_rate: float | None
    """The delivered model's rate, as a fraction. Null when there is no model."""
    removed: float | None = None
    """What was really removed, as a fraction of the algorithm's own measure, such as MACs."""
    epochs: float
    """Epochs of fine-tuning in the initial phase, the search and finishing."""
    seconds: float
    """The job's duration in seconds."""
    baseline: Measurements
    """The uncompressed model."""
    compressed: Measurements | None
    """The delivered model. Null when nothing met the budget."""
    int8_alone: Measurements | None = None
    """The uncut model in INT8, which takes no training. Null if the job rules INT8 out."""
    time_by_operator: dict[str, float] = Field(default_factory=dict)
    """The share of the delivered model's time that each kind of operator takes."""
    time_by_layer: list[LayerTime] = Field(default_factory=list)
    """Where the time goes, before and after. Empty if the runtime does not say."""
    test_drop: Drop | None
    """The main budget's drop on the test split."""
    budgets: list[BudgetResult]
    """Every budget, the main one first."""
    certificate: Certificate | None = None
    """The guarantee, when `budget.confidence` asked for one."""
    hindsight: bool = False
    """Whether this model was picked from the frontier after the test split had been read."""
    unmet_requirements: list[str] = Field(default_factory=list)
    """A sentence for each condition under `require` that does not hold."""
    steps: list[Step]
    """Every rate that was tried."""
    history: list[Epoch] = Field(default_factory=list)
    """Every epoch. The API leaves this empty and serves them as a list of their own."""
    rounds: list[Round] = Field(default_factory=list)
    """Every federated round. The API leaves this empty and serves them as a list of their own."""
    frontier: list[FrontierPoint] = Field(default_factory=list)
    """Every passing model."""
    exports: list[ExportAttempt] = Field(default_factory=list)
    """Every model that was exported and scored, in order."""
    warnings: list[Notice] = Field(default_factory=list)
    """What to know before trusting the result."""
    widths: list[LayerWidth] = Field(default_factory=list)
    """Each prunable layer before and after."""
    left_whole: list[WholeLayer] = Field(default_factory=list)
    """The layers that could not be pruned, and why."""
    left_whole_share: float | None = None
    """The share of the baseline's cost that no cut can remove, as a fraction."""
    classes: list[ClassChange] = Field(default_factory=list)
    """The change for each class."""
    class_metric: str = "recall"
    """What `classes` are scored by."""
    differences: list[Difference] = Field(default_factory=list)
    """For masks, boxes, entities and answers: where the two models differ most."""
    drift: dict[str, float] = Field(default_factory=dict)
    """For each output without labels: its RMS change over its RMS value in the baseline."""
    traffic: Traffic | None = None
    """What federated training sent."""
    splits: dict[str, SplitInfo] = Field(default_factory=dict)
    """Where the train, validation and test splits came from."""
    files: dict[str, Precision] = Field(default_factory=dict)
    """The precision that each delivered model file holds."""
    checksums: dict[str, str] | None = None
    """The SHA-256 of each file that was delivered with this one. Null in a report of 0.1."""
    job: dict[str, Any]
    """The job, with every choice that was left open filled in."""
    sha256: dict[str, str] = Field(default_factory=dict)
    """The SHA-256 of each input, by its key in the job."""
    versions: dict[str, str] = Field(default_factory=dict)
    """The version of each library that shaped the result."""
    hardware: dict[str, str] = Field(default_factory=dict)
    """The machine that trained and measured."""

    @property
    def runtime(self) -> str:
        return self.job.get("target", {}).get("runtime", "openvino")

    @property
    def model_files(self) -> tuple[str, ...]:
        """Those that the budget was checked on."""
        return MODEL_FILES[self.runtime]

    @classmethod
    def stored(cls, content: bytes) -> Self:
        """From a result's folder, which a later server may have written."""
        return cls.model_validate_json(content, context=FROM_A_SERVER)

    @property
    def has_budget(self) -> bool:
        return sets_a_limit(self.job.get("search", {}).get("mode"), self.job.get("budget", {}))

    @property
    def binding_budgets(self) -> list[BudgetResult]:
        return binding(self.budgets, self.has_budget)

    @property
    def test_verdict(self) -> Verdict | None:
        """The worst of those of the budgets that bind. None if the test split judged none."""
        verdicts = {each.test_drop and each.test_drop.verdict for each in self.binding_budgets}
        if not any(verdicts):
            return None
        if "outside" in verdicts:
            return "outside"
        return "within" if verdicts == {"within"} else "inconclusive"

    @property
    def allowance(self) -> Allowance:
        """The size of the main budget."""
        return Allowance.model_validate(limits_in(self.job.get("budget", {})))

    @property
    def has_test_split(self) -> bool:
        """A step that is exported later may not have been scored on it."""
        return "test" in self.splits


def binding(budgets: list[BudgetResult], has_budget: bool) -> list[BudgetResult]:
    """A job with no budget still has a first entry, for its metric."""
    return budgets[not has_budget :]
