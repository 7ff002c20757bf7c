"""The sections of a job that say how to compress, whatever the model and the data."""

from typing import Annotated, Literal, Self

from pydantic import Field, ValidationError, model_validator

from prunery.spec.base import Section, refusal
from prunery.spec.budget import CUSTOM_METRIC, Allowance, Budget, sets_a_limit
from prunery.spec.errors import InputError
from prunery.spec.federated import Federation
from prunery.spec.optimizers import AdaptiveSgdOptions, OptimizerOptions
from prunery.spec.seams import (
    AIMED_SEARCH,
    COMPRESSOR_FACTS,
    COMPRESSORS,
    COSTS,
    PRECISION_HINTS,
    RUNTIMES,
    SEARCHES,
    SIGNED_METRICS,
    TASK_FACTS,
    TASKS,
    CompressorFacts,
    OneOf,
    Precision,
    Purpose,
    compressor_facts,
)

StructureName = Literal["channels", "heads", "blocks", "hidden", "vocabulary"]
CHANNEL_STRUCTURES = {"channels", "hidden"}
"""Those whose widths `target.channel_multiple` rounds."""
STORED_STRUCTURES = {"vocabulary"}
"""Those that take bytes but no time."""


class Search(Section):
    """How the highest passing compression rate is found."""

    mode: Annotated[str, OneOf(SEARCHES.keys)] = "adaptive_compression_level"
    """Search for the highest rate, stop once `target_rate` passes, or reach a speed or size."""
    initial_training_phase_epochs: int = Field(default=5, ge=0, le=1_000_000)
    """The most epochs for the phase that follows the schedule to `target_rate`.

    `early_exit` trains on, and anneals its step over the larger of this and `patience_epochs`.
    """
    patience_epochs: int = Field(default=3, ge=0, le=1_000_000)
    """The most epochs for one rate, or one repair of INT8. `early_exit` has no such limit."""
    initial_compression_rate_step: float = Field(default=0.1, gt=0, lt=1)
    """The first distance between rates, as a fraction."""
    compression_rate_step_reduction_factor: float = Field(default=0.5, gt=0, le=0.99)
    """Multiplies the step when the search turns round."""
    minimal_compression_rate_step: float = Field(default=0.025, ge=1e-6, lt=1)
    """The search ends when its step falls below this fraction."""
    lr_reduction_factor: float = Field(default=0.5, gt=0, le=1)
    """Multiplies the learning rate, if the optimizer has one, when the search turns round."""
    maximal_compression_rate: float = Field(default=0.95, gt=0, lt=1)
    """The highest rate to try, as a fraction."""
    maximal_total_epochs: int = Field(default=10_000, ge=0, le=1_000_000)
    """The most epochs for the search and finishing, in all. It also caps each repair of INT8."""
    finishing_epochs: int | None = Field(default=None, ge=0, le=1_000_000)
    """Further epochs for the chosen model. Null: chosen from the time limit, or the job's size."""
    time_limit_seconds: float | None = Field(default=None, gt=0)
    """The most seconds for the whole job. Training ends in time to export and check a model."""

    @property
    def repair_epochs(self) -> int:
        """The most for fine-tuning one model in a lower precision."""
        return min(self.patience_epochs, self.maximal_total_epochs)


class Compression(Section):
    """What is removed from the model."""

    algorithm: Annotated[str, OneOf(COMPRESSORS.keys)] = "filter_pruning"
    """The method. `quantization` is INT8 alone, and `none` only trains and exports."""
    cost: Annotated[str, OneOf(lambda: ["auto", *COSTS])] = "auto"
    """What `filter_pruning` tries to save. `auto`: latency, if the model is slow enough."""
    structures: list[StructureName] | None = Field(default=None, min_length=1)
    """What `filter_pruning` may remove. Null: all that pay for this model and cost."""
    schedule: Literal["exponential"] = "exponential"
    """How the rate rises in the initial phase."""
    initial_rate: float = Field(default=0.05, ge=0, lt=1)
    """The rate at epoch 0, as a fraction."""
    target_rate: float = Field(default=0.1, gt=0, lt=1)
    """The rate that the initial phase reaches, as a fraction."""
    pruning_steps: int = Field(default=2, ge=0, le=1_000_000)
    """Epochs from `initial_rate` to `target_rate`."""
    ignored_scopes: list[str] = Field(default_factory=list)
    """Names or globs of modules to leave whole. Each must match."""
    precision: Precision | Literal["auto"] = "auto"
    """The delivered model's precision. `auto` takes int8 where it passes and pays, or else f32."""
    term_ranking: Literal["weights", "chi_squared"] | None = None
    """For `term_selection`: what decides which terms go. Null: the model's weights."""
    code_width: int | None = Field(default=None, ge=1, le=4096)
    """For `svd` and `autoencoder`: the most units at rate 0, if the data has so many. Null: 128."""
    supervised: bool = False
    """For `autoencoder`: train the code on the labels too."""

    @property
    def only_trains(self) -> bool:
        return self.algorithm == "none"

    @property
    def precisions(self) -> tuple[Precision, ...]:
        """The precisions at which a model may be delivered."""
        return self.facts.precisions if self.precision == "auto" else (self.precision,)

    @property
    def facts(self) -> CompressorFacts:
        return compressor_facts(self.algorithm)

    @property
    def is_priced(self) -> bool:
        """Whether it cuts to save `cost`. A rate means something else to the others."""
        return "cost" in self.facts.options

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.initial_rate > self.target_rate:
            raise refusal("initial_rate", f"It must not exceed target_rate, {self.target_rate}.")
        for key in self.model_dump(exclude_defaults=True):
            readers = [name for name, facts in COMPRESSOR_FACTS.items() if key in facts.options]
            if readers and self.algorithm not in readers:
                raise refusal(key, f"It applies only to {', '.join(readers)}.")
        if self.precision == "f32" and "f32" not in self.facts.precisions:
            raise refusal("precision", f"The algorithm {self.algorithm} delivers int8, not f32.")
        return self


class Target(Section):
    """Where the model will run."""

    runtime: Annotated[str, OneOf(RUNTIMES.keys)] = "openvino"
    """What runs the delivered model. Every score and timing comes from it."""
    batch_size: int = Field(default=1, ge=1, le=65_536)
    """Samples in one inference call, for measuring latency."""
    threads: int | None = Field(default=None, ge=1, le=1024)
    """Threads for measuring latency. Null: as many as training uses."""
    cpu: Literal["any", "host"] = "any"
    """`host` may rely on the worker's CPU; `any` keeps INT8 safe on CPUs without VNNI."""
    precision_hint: Literal["f32"] | None = None
    """`f32` says that you set OpenVINO's hint. Null: the budget also holds without it."""
    channel_multiple: int | None = Field(default=None, ge=1, le=1024)
    """Prefer multiples of this many channels. Null: 8 or, for latency, the CPU's own."""
    speedup: float | None = Field(default=None, gt=1)
    """For `reach_target`: so many times as fast as the baseline in f32."""
    max_bytes: int | None = Field(default=None, ge=1)
    """For `reach_target`: the most bytes for the delivered model."""


class Distillation(Section):
    """Learning from the baseline's outputs while fine-tuning."""

    weight: float = Field(default=0.5, ge=0, le=1)
    """The teacher's share of the loss, as a fraction. 0 turns distillation off."""
    temperature: float = Field(default=2.0, gt=0)
    """Divides the logits of both models."""


class Training(Section):
    """How models are trained and fine-tuned."""

    optimizer: OptimizerOptions = Field(default_factory=AdaptiveSgdOptions)
    """The optimizer, by `name`, with its own options."""
    batch_size: int | None = Field(default=None, ge=1, le=1_000_000)
    """Samples in a training batch. Null: chosen from the data."""
    weight_decay: float = Field(default=0.0, ge=0)
    """The L2 penalty's coefficient."""
    class_weights: Literal["balanced"] | None = None
    """`balanced` weighs each class by the inverse of its frequency."""
    distillation: Distillation = Field(default_factory=Distillation)
    """Learning from the baseline's outputs while fine-tuning."""
    epochs: int | None = Field(default=None, ge=1, le=1_000_000)
    """Epochs for training a baseline. Null: until validation has not improved for five."""
    seed: int = Field(default=0, ge=0, lt=2**32)
    """Seeds the splits, the initial weights and the order of batches."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """Where to train. `auto` uses a GPU if there is one."""
    threads: int | None = Field(default=None, ge=1, le=1024)
    """Threads for training, OpenVINO and NNCF. Null: all cores."""
    processes: int | None = Field(default=None, ge=1, le=64)
    """Processes that a job starts, to share each batch. Null: one, or what torchrun started."""
    federated: Federation | None = None
    """Train by federated averaging."""

    def share_of(self, cores: int) -> int:
        """The threads for each of its processes, where it names none."""
        return max(1, cores // (self.processes or 1))


class Requirements(Section):
    """Conditions on the result. One that is not met gives exit code 4."""

    test_verdict: Literal["within", "inconclusive"] | None = None
    """The worst acceptable verdict on the test split."""
    min_speedup: float | None = Field(default=None, gt=0)
    """The least ratio of the baseline's latency to the delivered model's."""
    max_bytes: int | None = Field(default=None, ge=1)
    """The most bytes for the delivered model."""


class Tracking(Section):
    """Where a job's progress and result are logged."""

    mlflow: str | None = Field(default=None, min_length=1, max_length=200)
    """An MLflow experiment's name. The server is the operator's MLFLOW_TRACKING_URI."""


class Settings(Section):
    """A job without its model and data."""

    format_version: Literal[1] = 1
    """The version of the job format."""
    name: str | None = Field(default=None, max_length=200)
    """A name for people."""
    task: Annotated[str, OneOf(TASKS.keys)] | None = None
    """What the model's outputs are for. Null: what the model or the metric implies."""
    budget: Budget = Field(default_factory=Budget)
    """The most that you will give up."""
    search: Search = Field(default_factory=Search)
    """How the highest passing rate is found."""
    compression: Compression = Field(default_factory=Compression)
    """What is removed from the model."""
    target: Target = Field(default_factory=Target)
    """Where the model will run."""
    training: Training = Field(default_factory=Training)
    """How models are trained and fine-tuned."""
    require: Requirements = Field(default_factory=Requirements)
    """Conditions on the result."""
    tracking: Tracking = Field(default_factory=Tracking)
    """Where progress and the result are logged."""

    @property
    def task_name(self) -> str:
        return self.task or self.budget.task

    @property
    def purpose(self) -> Purpose:
        return Purpose(self.task_name, tuple(each.metric for each in self.allowances))

    def settled(self, task: str, metric: str | None = None) -> Self:
        """For this task and, unless the budget names one, this metric or the task's own."""
        metric = metric or TASK_FACTS[task].metrics[0]
        try:
            budget = self.budget.scored_by(metric)
        except ValidationError as error:
            raise InputError.from_validation(error) from None
        named = self.task or (None if task == budget.task else task)
        return self.model_copy(update={"task": named, "budget": budget})

    @property
    def has_budget(self) -> bool:
        return sets_a_limit(self.search.mode, dict(self.budget))

    @property
    def lets_all_pass(self) -> bool:
        """With no budget of any kind, every cut passes untrained."""
        return not (self.has_budget or self.budget.also)

    @property
    def allowances(self) -> list[Allowance]:
        """Where there is no budget, the first allows any score."""
        main: Allowance = self.budget
        if not self.has_budget:
            is_unbounded = main.is_an_error or main.metric in (*SIGNED_METRICS, CUSTOM_METRIC)
            percent = 100_000 if is_unbounded else 100
            main = main.model_copy(update={"maximal_relative_accuracy_degradation": percent})
        return [main, *self.budget.also]

    @model_validator(mode="after")
    def _sections_agree(self) -> Self:
        # With no task, the model may yet imply one whose metric takes a class.
        self.budget.scored_by(TASK_FACTS[self.task_name].metrics[0], is_final=bool(self.task))
        aims = [key for key in ("speedup", "max_bytes") if getattr(self.target, key)]
        if self.search.mode == AIMED_SEARCH and not aims:
            raise refusal("search.mode", "reach_target needs target.speedup or target.max_bytes.")
        if self.search.mode != AIMED_SEARCH and aims:
            raise refusal(f"target.{aims[0]}", "It needs search.mode: reach_target.")
        if aims and self.compression.facts.leaves_zeros:
            raise refusal("compression.algorithm", "Zeros make a model no faster and no smaller.")
        if self.target.precision_hint and self.target.runtime not in PRECISION_HINTS:
            raise refusal(
                "target.precision_hint", f"It applies only to {', '.join(PRECISION_HINTS)}."
            )
        if self.budget.confidence is not None and not self.has_budget:
            raise refusal("budget.confidence", "With reach_target, it needs a budget to certify.")
        if self.compression.target_rate > self.search.maximal_compression_rate:
            raise refusal(
                "compression.target_rate",
                "It must not exceed search.maximal_compression_rate, "
                f"{self.search.maximal_compression_rate}.",
            )
        if self.training.federated is not None:
            if self.compression.facts.changes_inputs:
                cause = "It reads the pooled training data, so it cannot be federated."
                raise refusal("compression.algorithm", cause)
            if (self.training.processes or 1) > 1:
                raise refusal(
                    "training.processes", "Federated clients have processes of their own."
                )
            if self.training.device == "cuda":
                raise refusal("training.device", "Federated clients train on the CPU.")
        return self
