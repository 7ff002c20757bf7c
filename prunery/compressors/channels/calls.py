"""Watch and alter the torch functions that a forward pass calls, whatever code calls them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Literal, Self

from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakIdKeyDictionary

from prunery.models.absent import Absent
from prunery.models.network import GATES, tensors_in

CONVOLUTIONS = tuple(f"conv{dims}d" for dims in (1, 2, 3))
TRANSPOSED = tuple(f"conv_transpose{dims}d" for dims in (1, 2, 3))


@dataclass(frozen=True)
class Call:
    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    @property
    def name(self) -> str:
        """The same for a function, its method, its operator and its in-place form."""
        name = getattr(self.function, "__name__", "")
        if name == "__get__":
            name = self.function.__self__.__name__  # type: ignore[attr-defined]
        return name.partition(".")[0].strip("_")

    def arg(self, position: int, keyword: str, default: Any = None) -> Any:
        if position < len(self.args):
            return self.args[position]
        return self.kwargs.get(keyword, default)

    def with_arg(self, position: int, keyword: str, value: Any) -> Self:
        if position < len(self.args):
            return replace(self, args=(*self.args[:position], value, *self.args[position + 1 :]))
        return replace(self, kwargs={**self.kwargs, keyword: value})

    def run(self) -> Any:
        return self.function(*self.args, **self.kwargs)


@dataclass(frozen=True)
class LayerCall:
    """A convolution or a matrix product of `data` with one of the model's own tensors."""

    call: Call
    kind: Literal["linear", "convolution", "transposed", "recurrent"]
    name: str
    """The weight's name or, if it is computed, that of the stored tensor of its shape."""
    weight: Tensor
    bias: Tensor | None
    input_dim: int
    """The weight's dimension for input channels. The other of 0 and 1 is for output channels."""
    data_position: int = 0
    sources: tuple[str, ...] = ()
    """The stored tensors behind a computed weight, or all those of a recurrent layer."""

    @property
    def data(self) -> Tensor:
        return self.call.arg(self.data_position, "input")

    @property
    def axis(self) -> int:
        """Where the data and the result hold their channels, counted from the end."""
        return 1 - self.weight.ndim

    @property
    def groups(self) -> int:
        return 1 if self.weight.ndim == 2 else self.call.arg(6, "groups", 1)

    @property
    def is_depthwise(self) -> bool:
        return 1 < self.groups == self.data.shape[self.axis]

    def run(self, data: Tensor) -> Tensor:
        return self.call.with_arg(self.data_position, "input", data).run()


class Watcher(TorchFunctionMode):
    """While it is entered, every call goes through `on_layer` or `on_call`."""

    def __init__(self, body: nn.Module) -> None:
        super().__init__()
        self.tensors = named_tensors(body)
        self.names = {id(tensor): name for name, tensor in self.tensors.items()}
        self._sources = WeakIdKeyDictionary({t: (name,) for name, t in self.tensors.items()})

    def on_layer(self, layer: LayerCall) -> Any:
        return layer.call.run()

    def on_call(self, call: Call) -> Any:
        return call.run()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        call = Call(func, tuple(args), kwargs or {})
        if Absent in types:
            return call.run()
        layer = self._as_layer(call)
        if layer is not None:
            return self.on_layer(layer)
        result = self.on_call(call)
        if isinstance(result, Tensor) and id(result) not in self.names:
            found = [self._sources.get(operand) for operand in tensors_in((args, kwargs))]
            if found and all(found):
                self._sources[result] = tuple(dict.fromkeys(chain(*found)))
        return result

    def _as_layer(self, call: Call) -> LayerCall | None:
        kind: Literal["linear", "convolution", "transposed"] = "linear"
        weight, bias, input_dim, position = call.arg(1, "weight"), call.arg(2, "bias"), 1, 0
        match call.name:
            case "linear":
                pass
            case name if name in CONVOLUTIONS:
                kind = "convolution"
            case name if name in TRANSPOSED:
                kind, input_dim = "transposed", 0
            case "matmul" | "mm":
                bias, input_dim = None, 0
            case "addmm":
                weight, bias, input_dim, position = call.arg(2, "mat2"), call.arg(0, "input"), 0, 1
            case name if name.removesuffix("_cell") in GATES:
                return self._as_recurrent(call)
            case _:
                return None
        if weight is None or (kind == "linear" and weight.ndim != 2):
            return None
        if call.name in ("matmul", "mm") and call.arg(0, "input") in self._sources:
            return None
        if id(weight) not in self.names and _is_transpose(weight):
            weight, input_dim = weight._base, 1 - input_dim
        if id(weight) in self.names:
            return LayerCall(call, kind, self.names[id(weight)], weight, bias, input_dim, position)
        sources = self._sources.get(weight, ())
        alike = [name for name in sources if self.tensors[name].shape == weight.shape]
        return (
            LayerCall(call, kind, alike[0], weight, bias, input_dim, position, sources)
            if alike
            else None
        )

    def _as_recurrent(self, call: Call) -> LayerCall | None:
        """As the layer that reads its input. Not one whose state is projected."""
        names = tuple(self.names[id(t)] for t in tensors_in(call.args[1:]) if id(t) in self.names)
        matrices = [self.tensors[name] for name in names if self.tensors[name].ndim == 2]
        gates = GATES[call.name.removesuffix("_cell")]
        if len(matrices) < 2 or any(len(each) != gates * matrices[1].shape[1] for each in matrices):
            return None
        return LayerCall(
            call, "recurrent", self.names[id(matrices[0])], matrices[0], None, 1, 0, names
        )


def _is_transpose(view: Tensor) -> bool:
    base = view._base
    if base is None or view.ndim != 2:
        return False
    return view.shape == base.shape[::-1] and view.stride() == base.stride()[::-1]


def named_tensors(body: nn.Module) -> dict[str, Tensor]:
    """Parameters, buffers and plain tensor attributes. A shared one has only its first name."""
    found: dict[int, tuple[str, Tensor]] = {}
    for path, module in body.named_modules():
        for key, value in {**module._parameters, **module._buffers, **vars(module)}.items():
            if isinstance(value, Tensor):
                found.setdefault(id(value), (dotted(path, key), value))
    return dict(found.values())


def dotted(path: str, key: str) -> str:
    return f"{path}.{key}" if path else key
