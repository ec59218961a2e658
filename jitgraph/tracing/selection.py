"""`a[mask]`, whose length is unknown while tracing.

It is kept as the whole of `a` together with the mask, which is all that pointwise operations, reductions and
`b[mask] = ...` need: `a[m] = f(a[m])` becomes `where(m, f(a), a)`. Any other use breaks the trace.
`np.nonzero(mask)` is the same thing: the coordinate grids, selected by the mask.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from math import prod
from typing import Any

import numpy as np

from jitgraph.ir import Node, Shape, build
from jitgraph.tracing.context import current
from jitgraph.tracing.handover import hand_over
from jitgraph.tracing.tracer import Tracer

_REASON = "the length of a boolean selection depends on the data"


def coordinates(shape: Shape) -> list[Node]:
    """For each axis, the position along it of every element."""
    lines = [build.reshape(build.iota(n), build.replaced((1,) * len(shape), axis, n)) for axis, n in enumerate(shape)]
    return [build.broadcast(line, shape) for line in lines]


class Selection(Tracer):
    """The elements of `whole` where `chosen`, which covers its leading axes, is true.

    The slots of a `Tracer` stay empty until something reads one, and then it becomes an ordinary array.
    """

    __slots__ = ("whole", "chosen", "is_lazy", "find_positions")

    def __init__(self, whole: Node, chosen: Node, find_positions: Callable[[], Any] | None = None) -> None:
        self.whole, self.chosen, self.is_lazy = whole, chosen, True
        self.is_scalar, self.find_positions = False, find_positions

    def __getattr__(self, name: str) -> Any:
        if name not in Tracer.__slots__:
            return super().__getattr__(name)
        if self.find_positions and self.whole in (grids := coordinates(self.chosen.shape)):
            picked = self.find_positions()[grids.index(self.whole)]
        else:
            picked = hand_over(operator.getitem, (Tracer(self.whole), Tracer(self.chosen)), {}, breaks=_REASON)
        Tracer.__init__(self, picked.node, picked.ndim == 1)
        self.is_lazy = False
        return getattr(self, name)

    @property
    def dtype(self) -> np.dtype:
        return self.whole.dtype

    @property
    def ndim(self) -> int:
        return self.whole.ndim - self.chosen.ndim + 1

    @property  # type: ignore[misc]
    def shape(self) -> Shape:
        if not self.is_lazy:
            return self.node.shape
        count = build.reduce("add", build.cast(self.chosen, np.intp), range(self.chosen.ndim))
        return (current().data(count, _REASON).item(), *self.whole.shape[self.chosen.ndim :])

    @property
    def size(self) -> int:
        return prod(self.shape)

    def stretched_mask(self) -> Node:
        """`chosen`, in the shape of `whole`."""
        return build.broadcast(build.reshape(self.chosen, self.chosen.shape + (1,) * (self.ndim - 1)), self.whole.shape)


def positions_of(mask: Node) -> tuple[Tracer, ...]:
    """`np.nonzero`. If the positions are needed after all, one call to NumPy finds them for every axis."""
    find = functools.cache(lambda: hand_over(np.nonzero, (Tracer(mask),), {}, breaks=_REASON))
    return tuple(Selection(grid, mask, find) for grid in coordinates(mask.shape))


def is_lazy(value: Any) -> bool:
    return type(value) is Selection and value.is_lazy


def shared_mask(operands: Sequence[Any]) -> Node | None:
    """The mask of the selections among `operands`, if a pointwise operation on them can ignore it."""
    selections = [operand for operand in operands if is_lazy(operand)]
    if not selections:
        return None
    first = selections[0]
    alike = all(other.chosen is first.chosen and other.ndim == first.ndim for other in selections)
    others = [operand for operand in operands if issubclass(type(operand), Tracer) and not is_lazy(operand)]
    return first.chosen if alike and all(other.ndim < first.ndim for other in others) else None
