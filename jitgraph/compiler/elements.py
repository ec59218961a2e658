"""What one element of each primitive is, in terms of elements of its operands."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable
from math import prod

import numpy as np

from jitgraph.compiler import index as indices
from jitgraph.compiler.index import Index, Lookup, Position
from jitgraph.compiler.internal import Machine
from jitgraph.compiler.loops import Loop, Term, looked_up
from jitgraph.compiler.ranges import Ranges
from jitgraph.ir import Node, Shape, build, nodes

BOOL = np.dtype(bool)

Demand = Callable[[Loop, Node, Position], Term]
"""Asks for an element of a node within a loop."""


def through_view(node: Node, at: Position) -> tuple[Node, Position] | None:
    """The element of an operand that `node` merely passes on at this position, if there is one."""
    x = node.operands[0]
    match node:
        case nodes.Slice(starts=starts, steps=steps):
            return x, tuple([index.scaled(step, start) for index, start, step in zip(at, starts, steps)])
        case nodes.Reshape():
            return x, _reshaped(at, node.shape, x.shape)
        case nodes.Broadcast():
            return x, tuple([index if length > 1 else indices.ZERO for index, length in zip(at, x.shape)])
        case nodes.Transpose(axes=axes):
            return x, tuple([at[axes.index(axis)] for axis in range(x.ndim)])
        case nodes.Window(axis=axis):
            return x, build.replaced(at[:-1], axis, indices.combine([(at[axis], 1), (at[-1], 1)]))
        case nodes.Concat(axis=axis):
            start = 0
            for part in node.operands:
                if at[axis].within(start, start + part.shape[axis]):
                    return part, build.replaced(at, axis, at[axis].shifted(-start))
                start += part.shape[axis]
        case nodes.Update(operands=(_, value), starts=starts) if set(node.steps) <= {1}:
            inside = tuple([index.shifted(-start) for index, start in zip(at, starts)])
            if any(index.outside(0, length) for index, length in zip(inside, value.shape)):
                return x, at
            if all(index.within(0, length) for index, length in zip(inside, value.shape)):
                return value, inside
    return None


def _reshaped(at: Position, shape: Shape, target: Shape) -> Position:
    """Axes are matched in the smallest groups of equal size, so that those left alone keep their indices."""
    result, source, axis = [], 0, 0
    while axis < len(target):
        if target[axis] == 1:
            result.append(indices.ZERO)
            axis += 1
            continue
        first, start, have, need = source, axis, 1, target[axis]
        axis += 1
        while have != need:
            if have < need:
                have, source = have * shape[source], source + 1
            else:
                need, axis = need * target[axis], axis + 1
        if axis - start == 1 and shape[source - 1] == need:
            result.append(at[source - 1])
            continue
        flat = indices.combine(zip(at[first:source], build.contiguous_strides(shape[first:source])))
        for part in range(start, axis):
            whole = indices.quotient(flat, prod(target[part + 1 : axis]))
            result.append(whole if part == start else indices.remainder(whole, target[part]))
    return tuple(result)


def within(loop: Loop, index: Index, length: int) -> Term:
    """Whether `index` lies in a piece. The loop may later be cut, so that the question is never asked."""
    note_cuts(loop, index, length)
    return Term("within", BOOL, looked_up((index,)), (index, length))


def note_cuts(loop: Loop, index: Index, length: int) -> None:
    for atom, coefficient in index.terms:
        if isinstance(atom, indices.Variable) and atom not in loop.reducing and atom not in loop.channels:
            low, high = indices.combine([(index, 1), (indices.of(atom), -coefficient)]).bounds
            first, last = (-low, length - 1 - high)[:: 1 if coefficient > 0 else -1]
            loop.cuts.setdefault(atom, set()).update((-(-first // coefficient), last // coefficient + 1))


def define(term: Term, node: Node, at: Position, loop: Loop, demand: Demand, ranges: Ranges) -> None:
    """Make `term` the element of `node` at a position, computed on the spot."""
    x = node.operands[0]
    match node:
        case nodes.Map(op=op) | Machine(op=op):
            term.define(op, tuple([demand(loop, operand, at) for operand in node.operands]))
        case nodes.Cast():
            term.define("cast", (demand(loop, x, at),))
        case nodes.Check(operands=(_, condition)):
            term.define("check", (demand(loop, x, at), demand(loop, condition, at)))
        case nodes.Gather(operands=(_, *chosen)):
            where = at[: chosen[0].ndim]
            variables, position, terms = indices.variables_of(where), [], [demand(loop, i, where) for i in chosen]
            for choice, length, index in zip(chosen, x.shape, terms):
                low, high = max(int(ranges[choice].low), 0), min(int(ranges[choice].high), length - 1)
                low, high = (low, high) if low <= high else (0, length - 1)
                position.append(indices.of(Lookup(index, low, high, variables)))
            # The indices are operands too, so that they are checked even if the source does not vary with them.
            term.define("same", (demand(loop, x, (*position, *at[len(where) :])), *terms))
        case nodes.Reduce(op=op, axes=axes):
            places = [map(indices.constant, range(x.shape[a])) if a in axes else [at[a]] for a in range(x.ndim)]
            values = [demand(loop, x, position) for position in itertools.product(*places)]
            # NumPy starts a sum from 0.0, which shows if every term is -0.0.
            if op == "add" and x.dtype.kind == "f" and getattr(x, "op", "") not in ("square", "absolute", "exp"):
                values.insert(0, Term("number", x.dtype, (), x.dtype.type(0)))
            _unroll(term, op, values)
        case nodes.Concat(axis=axis):
            starts = itertools.accumulate([part.shape[axis] for part in node.operands], initial=0)
            pieces = [(part, build.replaced(at, axis, at[axis].shifted(-s))) for part, s in zip(node.operands, starts)]
            _choose(term, pieces, loop, demand)
        case nodes.Update(operands=(_, value), starts=starts):
            inside = tuple([index.shifted(-start) for index, start in zip(at, starts)])
            _choose(term, [(value, inside), (x, at)], loop, demand)
        case _:
            raise NotImplementedError(node)


def _choose(term: Term, pieces: list[tuple[Node, Position]], loop: Loop, demand: Demand) -> None:
    """The first piece that the position lies in. Each is read at the nearest position that it has."""
    chosen = None
    for piece, at in reversed(pieces):
        if any(index.outside(0, length) for index, length in zip(at, piece.shape)):
            continue
        value = demand(loop, piece, tuple([indices.remap(index, length) for index, length in zip(at, piece.shape)]))
        tests = [within(loop, index, length) for index, length in zip(at, piece.shape) if not index.within(0, length)]
        if chosen and tests:
            inside = functools.reduce(lambda a, b: Term("bitwise_and", BOOL, (a, b)), tests)
            value = Term("where", term.dtype, (inside, value, chosen))
        chosen = value
    assert chosen
    term.define("same", (chosen,))


def _unroll(term: Term, op: str, values: list[Term]) -> None:
    dtype = values[0].dtype
    if op.startswith("arg"):
        small = np.dtype(f"i{dtype.itemsize}")
        best, position = values[0], Term("number", small, (), small.type(0))
        for count, value in enumerate(values[1:], 1):
            wins = Term(f"{op}_improves", BOOL, (value, best))
            best = Term("where", dtype, (wins, value, best))
            position = Term("where", small, (wins, Term("number", small, (), small.type(count)), position))
        term.define("cast", (position,))
        return
    op = "accumulate" if op == "add" and dtype.kind == "f" else op
    term.define("same", (functools.reduce(lambda a, b: Term(op, dtype, (a, b)), values),))
