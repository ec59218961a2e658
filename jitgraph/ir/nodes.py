"""The primitives: a pure graph of arrays with concrete shapes.

Nodes are immutable and interned, so equal expressions are one object, and `is` compares them. Build them
with the functions of `jitgraph.ir.build`, which work out shapes and fold what cancels.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable
from dataclasses import dataclass
from math import prod
from typing import Any, Literal, TypeVar, dataclass_transform

import numpy as np

Shape = tuple[int, ...]
PadMode = Literal["constant", "edge", "reflect", "symmetric", "wrap"]

_interned: weakref.WeakValueDictionary[tuple[Any, ...], Node] = weakref.WeakValueDictionary()
_Class = TypeVar("_Class", bound=type)


class _Interning(type):
    def __call__(cls, *fields: Any) -> Any:
        key = (cls, *fields)
        node = _interned.get(key)
        if node is None:
            node = _interned[key] = super().__call__(*fields)
        return node


@dataclass_transform(eq_default=False)
def _primitive(cls: _Class) -> _Class:
    return dataclass(cls, eq=False, repr=False)  # type: ignore[call-overload]


@_primitive
class Node(metaclass=_Interning):
    operands: tuple[Node, ...]
    shape: Shape
    dtype: np.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def attributes(self) -> tuple[Any, ...]:
        """The fields that the primitive adds to the three above."""
        return tuple([getattr(self, name) for name in self.__match_args__[3:]])

    def with_operands(self, operands: tuple[Node, ...]) -> Node:
        """The same operation on other operands of the same shapes."""
        return self if operands == self.operands else type(self)(operands, self.shape, self.dtype, *self.attributes)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.dtype}{list(self.shape)}>"


@_primitive
class Input(Node):
    """An array supplied at run time. Its strides, in bytes, are part of the signature."""

    slot: int
    strides: Shape


@_primitive
class Constant(Node):
    """Data known when tracing. It is keyed by its bits, so that 0.0 and -0.0 stay apart."""

    data: bytes

    @property
    def array(self) -> np.ndarray:
        return np.frombuffer(self.data, self.dtype).reshape(self.shape)


@_primitive
class Full(Node):
    """One number in every element."""

    data: bytes

    @property
    def value(self) -> Any:
        return np.frombuffer(self.data, self.dtype)[0]


@_primitive
class Iota(Node):
    """0, 1, 2, ... as a vector of int64."""


@_primitive
class Map(Node):
    """A row of `jitgraph.ops.OPS`, applied to operands of one shape."""

    op: str


@_primitive
class Cast(Node):
    """`astype`."""


@_primitive
class Slice(Node):
    """Element `i` of an axis is element `start + step * i` of the operand's."""

    starts: Shape
    steps: Shape


@_primitive
class Transpose(Node):
    axes: Shape


@_primitive
class Reshape(Node):
    """The operand's elements in C order."""


@_primitive
class Broadcast(Node):
    """Axes of length 1 stretched; the rank is unchanged."""


@_primitive
class Window(Node):
    """Sliding windows along `axis`. The position within a window is a new last axis."""

    axis: int


@_primitive
class Pad(Node):
    """One axis extended at both ends. In constant mode the second operand is the 0-d fill."""

    axis: int
    before: int
    after: int
    mode: PadMode


@_primitive
class Concat(Node):
    axis: int


@_primitive
class Update(Node):
    """The first operand with a slice of it replaced by the second."""

    starts: Shape
    steps: Shape


@_primitive
class Gather(Node):
    """`source[i, j, ...]` for integer arrays of one shape. Negative indices wrap; others out of range fail the run."""


@_primitive
class Reduce(Node):
    """A fold over `axes`, which remain with length 1. `op` is one of `REDUCTIONS`."""

    op: str
    axes: Shape


@_primitive
class Matmul(Node):
    """The product of two stacks of matrices with equal leading axes."""


@_primitive
class Check(Node):
    """The first operand, provided that the second is true everywhere; otherwise the run fails."""

    error: type[Exception]
    message: str


@_primitive
class Call(Node):
    """A pure function that runs between kernels. It is not an array: `Result` nodes pick from what it returns."""

    function: Callable[..., tuple[Any, ...]]


@_primitive
class Result(Node):
    position: int


REDUCTIONS = ("add", "multiply", "minimum", "maximum", "argmin", "argmax")
VIEWS = (Slice, Transpose, Reshape, Broadcast, Window)
