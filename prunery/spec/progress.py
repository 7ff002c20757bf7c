"""The rows that a running job produces."""

from typing import Literal

from pydantic import Field

from prunery.spec.base import Record
from prunery.spec.seams import Precision

Phase = Literal["loading", "baseline", "initial", "search", "finishing", "export"]


class Step(Record):
    """One rate that the search tried."""

    index: int
    """The step's position, from 0."""
    phase: Literal["initial", "search", "finishing"]
    """The phase that it belongs to."""
    rate: float
    """The compression rate, as a fraction."""
    step: float
    """The search's distance between rates at this point, as a fraction."""
    epochs: float
    """Epochs of fine-tuning that it took. 0 when it needed none."""
    metric: float | None
    """Its best validation score, in the metric's units. Null if it never had a finite one."""
    threshold: float | None = None
    """The score that it needed, margins included, in the metric's units."""
    passed: bool
    """Whether every budget held."""
    removed: float = 0.0
    """What was really removed, as a fraction of the algorithm's own measure, such as MACs."""
    macs: int | None = None
    """Multiply-adds for one sample."""
    parameters: int | None = None
    """The number of weights."""
    total_epochs: float = 0.0
    """Epochs of fine-tuning from the start of the initial phase to the end of this step."""
    repeated: bool = False
    """Whether an earlier trial already gave the answer, so that this one was not trained."""
    stopped: bool = False
    """Whether the job was stopped, or its time ran out, before this step could pass."""

    @property
    def verdict(self) -> str:
        return "passed" if self.passed else "stopped" if self.stopped else "failed"


class Epoch(Record):
    """One epoch of training, or the part of one after which the trial ended."""

    index: int
    """The epoch's position in the whole job, from 0."""
    phase: Phase
    """The phase that it belongs to. `export` is quantization-aware fine-tuning."""
    step: int | None
    """The index of its search step. Null for the baseline and the export."""
    rate: float
    """The compression rate, as a fraction."""
    fraction: float = 1.0
    """How much of the epoch was run, 0..1."""
    total_epochs: float = 0.0
    """Epochs of fine-tuning from the start of the initial phase to the end of this one."""
    loss: float | None
    """The mean training loss. Null if it was not finite."""
    metric: float | None
    """The validation score at its end, in the metric's units. Null if it was not finite."""
    step_size: float | None = None
    """The optimizer's mean step size, as a learning rate."""
    seconds: float
    """Its duration in seconds."""


class Round(Record):
    """One round of federated averaging."""

    index: int
    """The round's position in the whole job, from 0."""
    epoch: int
    """The index of the epoch that it is part of."""
    clients: list[int]
    """The clients whose weights were averaged."""
    left_out: dict[int, str] = Field(default_factory=dict)
    """The clients that failed, each with the cause."""
    bytes_sent: int
    """Bytes of weights sent to and from the clients."""
    loss: float | None
    """The clients' mean training loss."""
    metric: float | None
    """The averaged model's validation score, in the metric's units."""


class FrontierPoint(Record):
    """A model that passed. Any of them can be exported without training again."""

    step: int
    """The index of the step that made it."""
    rate: float
    """The compression rate, as a fraction."""
    validation: float
    """Its validation score in the search, in the metric's units."""
    parameters: int
    """The number of weights."""
    macs: int
    """Multiply-adds for one sample."""
    bytes: int | None = None
    """The OpenVINO model's size in bytes. Null until the job has finished."""
    latency_ms: float | None = None
    """Milliseconds for one target batch in OpenVINO. Null until the job has finished."""
    precision: Precision = "f32"
    """The precision of `bytes` and `latency_ms`."""
