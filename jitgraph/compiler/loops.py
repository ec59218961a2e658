"""The loop IR: stages that fill buffers, each a few loop nests around scalar terms.

stage 0, because it is read at 3 places:
  for y < 1080, x < 1920 in lanes:   b1[y, x] = float32(b0[y, x]) * 0.5
"""

from __future__ import annotations

from dataclasses import dataclass, field
from math import prod
from typing import Any, NamedTuple

import numpy as np

from jitgraph.compiler.index import Position, Variable
from jitgraph.ir import Node, Shape, build, nodes, prune


@dataclass(eq=False)
class Buffer:
    """Memory that holds `node`, or the part of it that is needed."""

    node: Node
    shape: Shape
    strides: Shape | None = None
    """In elements. None for a buffer that only kernels see, which they lay out as suits them."""

    @classmethod
    def whole(cls, node: Node) -> Buffer:
        """All of a node, laid out as NumPy has it or will see it."""
        if isinstance(node, nodes.Input):
            return cls(node, node.shape, tuple([stride // node.dtype.itemsize for stride in node.strides]))
        return cls(node, node.shape, build.contiguous_strides(node.shape))

    @property
    def is_temporary(self) -> bool:
        return self.strides is None

    @property
    def is_argument(self) -> bool:
        """Whether it is the caller's own memory, rather than a copy of an input."""
        return isinstance(self.node, nodes.Input) and not self.is_temporary

    @property
    def dtype(self) -> np.dtype:
        return self.node.dtype


class Term:
    """One element of an array, as an operation on other terms.

    `op` is a row of the op table, a function of the kernel language, or one of these, with its `detail`:

        number      the value
        same        the first operand; any others are computed only for their checks
        load        an `Access`; the operands are the terms that its position looks up
        index       (index,): the index itself, as a value
        within      (index, length): whether `0 <= index < length`
        pick        (variable, k): the operand's value in channel k
        check       the first operand; the run fails unless the second is true
    """

    __slots__ = ("op", "dtype", "operands", "detail")

    def __init__(self, op: str, dtype: np.dtype, operands: tuple[Term, ...] = (), detail: Any = None) -> None:
        self.op, self.dtype, self.operands, self.detail = op, dtype, operands, detail

    def define(self, op: str, operands: tuple[Term, ...] = (), detail: Any = None) -> Term:
        """Lowering hands out terms before it knows how they will be computed, and fills each in once."""
        self.op, self.operands, self.detail = op, operands, detail
        return self

    def load(self, buffer: Buffer, position: Position) -> Term:
        return self.define("load", looked_up(position), Access(buffer, position))


def looked_up(position: Position) -> tuple[Term, ...]:
    return tuple([lookup.term for index in position for lookup in index.lookups])


class Access(NamedTuple):
    buffer: Buffer
    position: Position


class Store(NamedTuple):
    access: Access
    value: Term
    fold: str = ""
    """How the values of the loop's reducing variables combine."""


class Block(NamedTuple):
    """A reducing variable that covers only the run which an outer variable selects. The last run takes the rest."""

    run: Variable
    variable: Variable
    size: int


@dataclass(eq=False)
class Loop:
    """A loop nest. One variable runs along the lanes of a vector, and the channels are unrolled beside it."""

    outer: list[Variable]
    lane: Variable | None
    channels: list[Variable]
    reducing: list[Variable] = field(default_factory=list)
    """The variables that stores fold over. They may include the lane and the channels."""
    block: Block | None = None
    position: Position = ()
    """The element that it is at, of the array that it was made to walk."""
    stores: list[Store] = field(default_factory=list)
    cuts: dict[Variable, set[int]] = field(default_factory=dict)
    """Values of a variable at which some term changes from one piece of an array to another."""

    @property
    def nesting(self) -> list[Variable]:
        """The variables that are not channels, outermost first."""
        folded = [v for v in self.reducing if v is not self.lane and v not in self.channels]
        lane = [self.lane] if self.lane else []
        return self.outer + (folded + lane if self.lane in self.reducing else lane + folded)

    @property
    def size(self) -> int:
        """How many elements the nest visits."""
        count = prod([variable.extent for variable in self.nesting + self.channels])
        return count // self.block.run.extent if self.block else count

    @property
    def is_tiled(self) -> bool:
        """Whether it takes several rows at once. The last such tile overlaps the one before it."""
        return not all(index.is_linear for store in self.stores for index in store.access.position)

    def terms(self) -> list[Term]:
        return prune([store.value for store in self.stores])


@dataclass(eq=False)
class Stage:
    """Loops that fill some buffers. They share their outer variables, and run in order for each value of those."""

    loops: list[Loop]
    reason: str
    """Why its values are stored rather than computed where they are used."""

    @property
    def outer(self) -> list[Variable]:
        return self.loops[0].outer

    def writes(self) -> dict[Buffer, Position]:
        """The buffers that it fills, each with the position of its first store."""
        return dict([store.access for loop in reversed(self.loops) for store in loop.stores])


class HandOver(NamedTuple):
    """A node that NumPy computes between kernels."""

    node: Node
