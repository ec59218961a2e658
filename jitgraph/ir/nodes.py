"""The primitives: a pure graph of arrays with concrete shapes.

Nodes are immutable and interned, so equal expressions are one object, and `is` compares them. Build them
with the functions of `jitgraph.ir.build`, which work out shapes and fold what cancels.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable
from dataclasses import dataclass
from math import prod
from typing import TYPE_CHECKING, Any, Literal, TypeVar, dataclass_transform

import numpy as np

Shape = tuple[int, ...]
PadMode = Literal["constant", "edge", "reflect", "symmetric", "wrap"]

_interned: dict[tuple[Any, ...], weakref.KeyedRef] = {}
_USUAL = {np.dtype(name): np.dtype(name) for name in ("int32", "int64", "uint32", "uint64")}
"""int64 for `longlong`, and so on. Equal dtypes share a node, so a rare one would leak to other arrays."""
_Class = TypeVar("_Class", bound=type)


def _forget(reference: weakref.KeyedRef, interned: dict[tuple[Any, ...], weakref.KeyedRef] = _interned) -> None:
    if interned.get(reference.key) is reference:
        interned.pop(reference.key, None)


@dataclass_transform(eq_default=False)
def primitive(cls: _Class) -> _Class:
    """Declare a kind of node. Its annotated fields follow those of `Node` as the arguments of its constructor."""
    return dataclass(cls, init=False, eq=False, repr=False)  # type: ignore[return-value]


@primitive
class Node:
    operands: tuple[Node, ...]
    shape: Shape
    dtype: np.dtype

    if TYPE_CHECKING:

        @property
        def ndim(self) -> int: ...
        @property
        def size(self) -> int: ...
        @property
        def attributes(self) -> tuple[Any, ...]:
            """The fields that the primitive adds to the first three."""

    else:

        def __new__(cls, *fields: Any) -> Node:
            key = (cls, *fields)
            reference = _interned.get(key)
            node = reference and reference()
            if node is None:
                node = object.__new__(cls)
                node.__dict__.update(zip(cls.__match_args__, fields, strict=True))
                node.dtype = _USUAL.get(node.dtype, node.dtype)
                node.ndim, node.size, node.attributes = len(node.shape), prod(node.shape), fields[3:]
                _interned[key] = weakref.KeyedRef(node, _forget, key)
            return node

    def with_operands(self, operands: tuple[Node, ...]) -> Node:
        """The same operation on other operands of the same shapes."""
        return self if operands == self.operands else type(self)(operands, self.shape, self.dtype, *self.attributes)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.operands, self.shape, self.dtype, *self.attributes)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.dtype}{list(self.shape)}>"


@primitive
class Input(Node):
    """An array supplied at run time. Its strides, in bytes, are part of the signature."""

    slot: int
    strides: Shape


@primitive
class Constant(Node):
    """Data known when tracing. It is keyed by its bits, so that 0.0 and -0.0 stay apart."""

    data: bytes

    @property
    def array(self) -> np.ndarray:
        return np.frombuffer(self.data, self.dtype).reshape(self.shape)


@primitive
class Full(Node):
    """One number in every element."""

    data: bytes

    @property
    def value(self) -> Any:
        return np.frombuffer(self.data, self.dtype)[0]


@primitive
class Iota(Node):
    """0, 1, 2, ... as a vector of int64."""


@primitive
class Map(Node):
    """A row of `jitgraph.ops.OPS`, applied to operands of one shape."""

    op: str


@primitive
class Cast(Node):
    """`astype`."""


@primitive
class Slice(Node):
    """Element `i` of an axis is element `start + step * i` of the operand's."""

    starts: Shape
    steps: Shape


@primitive
class Transpose(Node):
    axes: Shape


@primitive
class Reshape(Node):
    """The operand's elements in C order."""


@primitive
class Broadcast(Node):
    """Axes of length 1 stretched; the rank is unchanged."""


@primitive
class Window(Node):
    """Sliding windows along `axis`. The position within a window is a new last axis."""

    axis: int


@primitive
class Pad(Node):
    """One axis extended at both ends. In constant mode the second operand is the 0-d fill."""

    axis: int
    before: int
    after: int
    mode: PadMode


@primitive
class Concat(Node):
    axis: int


@primitive
class Update(Node):
    """The first operand with a slice of it replaced by the second."""

    starts: Shape
    steps: Shape


@primitive
class Gather(Node):
    """`source[i, j, ...]` for integer arrays of one shape. Negative indices wrap; others out of range fail the run."""


@primitive
class Reduce(Node):
    """A fold over `axes`, which remain with length 1. `op` is one of `REDUCTIONS`."""

    op: str
    axes: Shape


@primitive
class Histogram(Node):
    """How often each index of a vector occurs in an integer array. The indices are read as by `Gather`."""


@primitive
class Matmul(Node):
    """The product of two stacks of matrices with equal leading axes."""


@primitive
class Check(Node):
    """The first operand, provided that the second is true everywhere; otherwise the run fails."""

    error: type[Exception]
    message: str


@primitive
class Call(Node):
    """A pure function that runs between kernels. It is not an array: `Result` nodes pick from what it returns."""

    function: Callable[..., tuple[Any, ...]]


@primitive
class Result(Node):
    position: int


REDUCTIONS = ("add", "multiply", "minimum", "maximum", "argmin", "argmax")
VIEWS = (Slice, Transpose, Reshape, Broadcast, Window)
