"""What a removed residual branch gives: nothing, which any code can compute with at no cost.

The model's own `forward` still runs. Each operation on `ABSENT` gives `ABSENT`, until it is added
to the shortcut. So no tensor is touched, and a traced file has no trace of the branch.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any, Self

from torch import Tensor, nn


def absorbed(operation: str, *operands: Any) -> Any:
    real = [each for each in operands[:2] if isinstance(each, Tensor)]
    if operation.strip("_") not in ("add", "iadd", "radd") or not real:
        return ABSENT
    # The code may go on to change the sum in place.
    return (
        real[0] if real[0] is operands[0] and operation in ("add_", "__iadd__") else real[0].clone()
    )


class Absent:
    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return absorbed(getattr(func, "__name__", ""), *args)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return partial(absorbed, name, self) if name in ("add", "add_") else self

    def __add__(self, other: Any) -> Any:
        return absorbed("add", self, other)

    def __call__(self, *args: Any, **kwargs: Any) -> Self:
        return self

    def __iter__(self) -> Iterator[Self]:
        """As queries, keys and values, or as the sizes of a sequence."""
        return iter([self] * 3)

    def __bool__(self) -> bool:
        return False

    def __reduce__(self) -> str:
        return "ABSENT"

    __radd__ = __add__
    __getitem__ = __neg__ = __pow__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __call__
    __truediv__ = __floordiv__ = __matmul__ = __rmatmul__ = __gt__ = __lt__ = __call__


ABSENT = Absent()


class Removed(nn.Module):
    """Takes the place of a module in a removed branch, which returned a tuple of `results`."""

    def __init__(self, original: nn.Module, results: int) -> None:
        super().__init__()
        self._results = results
        names = {*vars(original), *original._parameters, *original._buffers, *original._modules}
        vars(self).update(dict.fromkeys(names - vars(self).keys(), ABSENT))

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return (ABSENT, *[None] * (self._results - 1)) if self._results else ABSENT
