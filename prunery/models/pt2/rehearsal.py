"""Run a lifted model on tensors that have shapes but no memory, to learn what it would allocate."""

import math
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode

from prunery.models.network import tensors_in
from prunery.models.pt2.graph import Ref, refs_in
from prunery.models.pt2.lifted import Lifted, Step, assign
from prunery.models.pt2.operators import SIZE_ARITHMETIC
from prunery.models.pt2.refusals import (
    MAX_OPERATORS,
    MAX_SAMPLE_BYTES,
    in_layer,
    too_large,
    unsupported,
)
from prunery.models.pt2.signature import Signature
from prunery.models.refusals import cause
from prunery.spec.errors import InputError

Shape = tuple[int, ...]
Shapes = dict[Ref, Shape]
MAX_WINDOW = 1 << 16
MAX_AXES = 64
_VALUE_DEPENDENT = ("index", "repeat_interleave", "one_hot")


@dataclass
class Outcome:
    shapes: Shapes = field(default_factory=dict)
    steps: list[Step] = field(default_factory=list)
    """Those that ran, as they ran."""
    bytes: int = 0
    changed_inputs: list[Ref] = field(default_factory=list)
    failure: InputError | None = None
    """Why the next step could not run."""

    def succeeded(self) -> "Outcome":
        if self.failure:
            raise self.failure
        return self


class Rehearsal:
    def __init__(self, body: Lifted, signature: Signature) -> None:
        self._signature = signature
        twins = {
            id(tensor): nn.Parameter(tensor.to("meta"))
            if isinstance(tensor, nn.Parameter)
            else tensor.to("meta")
            for tensor in chain(body.parameters(), body.buffers())
        }
        self._state = [(twin, twin._version) for twin in twins.values()]
        self._twin = deepcopy(body, twins)

    def run(
        self,
        steps: Sequence[Step],
        batch: int,
        adapt: Callable[[Step, Shapes], Step] = lambda step, shapes: step,
    ) -> Outcome:
        """`adapt` may replace each step just before it runs. Raises once a limit is passed."""
        program, outcome = self._twin._program, Outcome()
        with torch.no_grad(), _Meter(batch) as meter:
            inputs = self._signature.example(batch, "meta")
            values, versions = program.start(inputs), [x._version for x in inputs]
            outcome.shapes = {ref: tuple(values[ref.name].shape) for ref in program.inputs}
            for step in steps:
                try:
                    step = adapt(step, outcome.shapes)
                    assign(step.outputs, self._call(step, *step.arguments(values)), values)
                except InputError:
                    raise
                except Exception as error:
                    outcome.failure = _failure(step, error)
                    return outcome
                outcome.steps.append(step)
                for ref in refs_in(step.outputs):
                    if isinstance(value := values[ref.name], Tensor):
                        outcome.shapes[ref] = tuple(value.shape)
                    elif not abs(value) < 2**63:
                        raise too_large(f"A size {in_layer(step.scope)}", 2**63, "values")
        if any(tensor._version != version for tensor, version in self._state):
            raise unsupported("The model changes its own parameters or buffers as it runs.")
        changes = zip(program.inputs, inputs, versions, strict=True)
        outcome.changed_inputs = [ref for ref, x, version in changes if x._version != version]
        outcome.bytes = meter.bytes
        return outcome

    def _call(self, step: Step, args: list[Any], kwargs: dict[str, Any]) -> Any:
        callee = step.callee(self._twin)
        if isinstance(callee, nn.RNNBase):
            return _recurrent_results(callee, *args)
        if step.op is not None:
            _check_arguments(step.op, args, kwargs)
        return callee(*args, **kwargs)


class _Meter(TorchDispatchMode):
    """Sees the tensors that operators such as einsum and attention make on their way, too."""

    def __init__(self, batch: int) -> None:
        super().__init__()
        self.limit, self.bytes, self.calls = batch * MAX_SAMPLE_BYTES, 0, 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        # A view costs nothing until a kernel copies it, and a convolution may unfold its input.
        sizes = [_bytes(tensor) for tensor in tensors_in(result)]
        passing = 0
        if func is torch.ops.aten.convolution.default:
            x, weight, transposed, groups = args[0], args[1], args[6], args[8]
            passing = _bytes((x if transposed else result)[:, :1]) * weight[0].numel() * groups
        self.calls += 1
        self.bytes += 0 if func.is_view or func._schema.is_mutable else sum(sizes)
        if max(self.bytes, passing // 8, *sizes) > self.limit:
            raise too_large("The tensors computed for one sample", MAX_SAMPLE_BYTES)
        if self.calls > 10 * MAX_OPERATORS:
            raise too_large("The model's graph", MAX_OPERATORS, "operators")
        return result


def _bytes(tensor: Tensor) -> int:
    """An empty tensor counts as if it had one row, since kernels still loop over its axes."""
    if tensor.ndim > MAX_AXES:
        raise too_large("A tensor", MAX_AXES, "axes")
    return math.prod(max(size, 1) for size in tensor.shape) * tensor.element_size()


def _check_arguments(op: str, args: list[Any], kwargs: dict[str, Any]) -> None:
    """Refuses what would take too much before it gave a result to measure."""
    if op in SIZE_ARITHMETIC:
        if not all(isinstance(arg, int | float) for arg in args):
            raise TypeError("size arithmetic takes numbers")
        if op.endswith("pow") and abs(args[1]) > 64:
            raise OverflowError("the power is too high")
    elif op in ("split", "unbind", "chunk", "tensor_split") and _pieces(op, args, kwargs):
        raise too_large(f"A {op}", MAX_OPERATORS, "pieces")
    elif op.startswith(("max_pool", "avg_pool")) and math.prod(args[1]) > MAX_WINDOW**2:
        raise too_large("A pooling window", MAX_WINDOW**2, "values")


def _pieces(op: str, args: list[Any], kwargs: dict[str, Any]) -> bool:
    """Whether there would be too many."""
    length, count = args[0].size(kwargs.get("dim", 0)), args[1] if args[1:] else 1
    if not isinstance(count, int):
        return False
    return (length // max(count, 1) if op in ("split", "unbind") else count) > MAX_OPERATORS


def _recurrent_results(layer: nn.RNNBase, x: Tensor, given: Any) -> Any:
    """Stepping through a long sequence is slow, even without memory."""
    directions, width = 1 + layer.bidirectional, layer.proj_size or layer.hidden_size
    batch = [] if x.ndim == 2 else [x.size(0 if layer.batch_first else 1)]
    widths = [width, layer.hidden_size] if isinstance(layer, nn.LSTM) else [width]
    states = [x.new_empty(layer.num_layers * directions, *batch, size) for size in widths]
    if given is not None and [t.shape for t in tensors_in(given)] != [t.shape for t in states]:
        raise ValueError("the first state does not fit the input")
    x.new_empty(*x.shape[:-1], 4 * layer.hidden_size)  # The gates count towards the limit.
    output = x.new_empty(*x.shape[:-1], directions * width)
    return output, states if isinstance(layer, nn.LSTM) else states[0]


def _failure(step: Step, error: Exception) -> InputError:
    where = f"{step.op or 'call'} {in_layer(step.scope)}"
    if step.op in _VALUE_DEPENDENT and not isinstance(error, IndexError):
        return unsupported(f"The shape from the {where} depends on a tensor's values.")
    return unsupported(f"The {where} cannot run ({cause(error)}).")
