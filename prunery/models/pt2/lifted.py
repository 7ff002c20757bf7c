"""A module that runs a list of steps over real layers. It generates no source code."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, Literal, Self

from torch import Tensor, nn

from prunery.models.absent import ABSENT, absorbed
from prunery.models.pt2.graph import DEVICE, Ref, refs_in
from prunery.models.pt2.operators import function_for

Values = dict[str, Any]
"""What has been computed so far, by the name of its `Ref`."""
BATCH = Ref(":batch")


@dataclass(frozen=True)
class PerSample:
    """A size that is `count` times the batch."""

    count: int


@dataclass(frozen=True)
class Step:
    kind: Literal["function", "layer", "attribute"]
    target: str
    """An allowed operator's name, or the path of a layer or of a stored tensor."""
    outputs: Any
    """A `Ref`, or a list of them in the structure of the result."""
    args: tuple[Any, ...] = ()
    kwargs: dict[str, Any] = field(default_factory=dict)
    scope: str = ""

    @property
    def op(self) -> str | None:
        return self.target if self.kind == "function" else None

    @property
    def reads(self) -> list[Ref]:
        return list(refs_in((self.args, self.kwargs)))

    def callee(self, root: nn.Module) -> Callable[..., Any]:
        if self.kind == "function":
            return function_for(self.target)
        # Looked up at each call, since pruning and export put other tensors in these places.
        found = attrgetter(self.target)(root)
        return found if self.kind == "layer" else lambda: found

    def arguments(self, values: Values) -> tuple[list[Any], dict[str, Any]]:
        kwargs = {name: resolve(value, values) for name, value in self.kwargs.items()}
        return [resolve(value, values) for value in self.args], kwargs


class Program:
    """Immutable, so that the copies of a model share it."""

    def __init__(self, inputs: Sequence[Ref], steps: Sequence[Step], outputs: Sequence[Ref]):
        self.inputs, self.steps, self.outputs = tuple(inputs), tuple(steps), tuple(outputs)
        last_use = {
            ref: at
            for at, step in enumerate(steps)
            for ref in (*refs_in(step.outputs), *step.reads)
        }
        self.spent: list[list[str]] = [[] for _ in steps]
        for ref in last_use.keys() - set(outputs):
            self.spent[last_use[ref]].append(ref.name)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def with_steps(self, steps: Sequence[Step]) -> "Program":
        return Program(self.inputs, steps, self.outputs)

    def start(self, inputs: Sequence[Tensor]) -> Values:
        values: Values = {ref.name: x for ref, x in zip(self.inputs, inputs, strict=True)}
        return values | {DEVICE.name: inputs[0].device, BATCH.name: inputs[0].size(0)}

    def run(self, root: nn.Module, inputs: Sequence[Tensor]) -> tuple[Tensor, ...]:
        values = self.start(inputs)
        for step, spent in zip(self.steps, self.spent, strict=True):
            args, kwargs = step.arguments(values)
            if any(each is ABSENT for each in (*args, *kwargs.values())):
                result = absorbed(step.op or "", *args)
                values |= {ref.name: result for ref in refs_in(step.outputs)}
            else:
                assign(step.outputs, step.callee(root)(*args, **kwargs), values)
            for name in spent:
                values.pop(name, None)
        return tuple(values[ref.name] for ref in self.outputs)


class Lifted(nn.Module):
    """Takes its inputs in order, and returns a tensor, or a tuple of several."""

    _program: Program

    def forward(self, *inputs: Tensor) -> Tensor | tuple[Tensor, ...]:
        outputs = self._program.run(self, inputs)
        return outputs[0] if len(outputs) == 1 else outputs

    @property
    def last_layer(self) -> str | None:
        """The module that gives the first output, if one does."""
        output = self._program.outputs[0]
        layers = (step for step in self._program.steps if step.kind == "layer")
        return next((step.target for step in layers if step.outputs == output), None)


def resolve(value: Any, values: Values) -> Any:
    if isinstance(value, Ref):
        return values[value.name]
    if isinstance(value, list):
        items = [resolve(item, values) for item in value]
        return ABSENT if any(item is ABSENT for item in items) else items
    if isinstance(value, PerSample):
        return values[BATCH.name] * value.count
    return value


def assign(outputs: Any, result: Any, values: Values) -> None:
    if isinstance(outputs, Ref):
        values[outputs.name] = result
    elif outputs:
        for output, part in zip(outputs, result, strict=True):
            assign(output, part, values)
