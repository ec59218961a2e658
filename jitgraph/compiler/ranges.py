"""Value ranges: bounds that hold for every element of a node, whatever the inputs."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from jitgraph.compiler.internal import BlockCount, BlockReduce, Machine, needs_numpy
from jitgraph.ir import Node, nodes


class Range(NamedTuple):
    low: float
    high: float
    nan: bool = False
    """Whether an element may be NaN instead."""

    def inside(self, other: Range) -> bool:
        return other.low <= self.low and self.high <= other.high and self.nan <= other.nan

    @property
    def magnitude(self) -> float:
        return max(-self.low, self.high)


ANYTHING = Range(-math.inf, math.inf, True)
_NEVER_OVERFLOWS = Range(-1e37, 1e37)
_ROUNDING = 1e-5


@functools.cache
def limits(dtype: np.dtype) -> Range:
    if dtype.kind in "iu":
        return Range(int(np.iinfo(dtype).min), int(np.iinfo(dtype).max))
    return Range(0, 1) if dtype.kind == "b" else ANYTHING


def hull(*ranges: Range) -> Range:
    return Range(min([r.low for r in ranges]), max([r.high for r in ranges]), any(r.nan for r in ranges))


def _corners(function: Callable[..., float], a: Range, b: Range) -> Range:
    values = [function(x, y) for x in a[:2] for y in b[:2]]
    return Range(min(values), max(values))


def interval(op: str, a: Range, b: Range = ANYTHING) -> Range:
    """Bounds on an operation in exact arithmetic, with no wrapping or rounding."""
    match op:
        case "smaller" | "larger":  # `b` where either is NaN
            chosen = interval("minimum" if op == "smaller" else "maximum", a._replace(nan=False), b)
            return hull(chosen, b) if a.nan else chosen
        case "minimum":
            return Range(min(a.low, b.low), min(a.high, b.high), a.nan or b.nan)
        case "maximum":
            return Range(max(a.low, b.low), max(a.high, b.high), a.nan or b.nan)
        case "fmin" | "fmax" if not (a.nan and b.nan):  # where one is NaN, the other comes through as it is
            numbers = a._replace(nan=False), b._replace(nan=False)
            passed = [other for own, other in ((a, numbers[1]), (b, numbers[0])) if own.nan]
            return hull(interval("minimum" if op == "fmin" else "maximum", *numbers), *passed)
        case "absolute" | "fabs":
            return Range(max(a.low, -a.high, 0), a.magnitude, a.nan)
        case "bitwise_and" if max(a.low, b.low) >= 0:
            return Range(0, min(r.high for r in (a, b) if r.low >= 0))
    if not a.inside(_NEVER_OVERFLOWS):
        return ANYTHING
    match op:
        case "negative":
            return Range(-a.high, -a.low)
        case "square":
            return Range(max(a.low, -a.high, 0) ** 2, a.magnitude**2)
        case "sqrt" if a.low >= 0:
            return Range(math.sqrt(a.low), math.sqrt(a.high))
        case "floor" | "ceil" | "trunc" | "rint":
            return Range(math.floor(a.low), math.ceil(a.high))
        case "sin" | "cos" | "tanh" | "sign":
            return Range(-1, 1)
        case "exp" if a.high < 80:
            return Range(0, math.exp(a.high))
    if not b.inside(_NEVER_OVERFLOWS):
        return ANYTHING
    match op:
        case "add" | "subtract" | "multiply" | "product":
            return _corners({"add": operator.add, "subtract": operator.sub}.get(op, operator.mul), a, b)
        case "divide" if b.low > 1e-30 or b.high < -1e-30:
            return _corners(operator.truediv, a, b)
        case "floor_divide" if b.low >= 1:
            return _corners(operator.floordiv, a, b)
        case "remainder" if b.low >= 1:
            return Range(0, b.high - 1)
        case "left_shift" | "right_shift" if b.inside(Range(0, 64)):
            return _corners(operator.lshift if op == "left_shift" else operator.rshift, a, b)
        case "bitwise_or" | "bitwise_xor" if min(a.low, b.low) >= 0:
            return Range(0, (1 << int(max(a.high, b.high)).bit_length()) - 1)
        case "hypot":
            return Range(0, math.hypot(a.magnitude, b.magnitude))
        case "power" if a.low >= 0 and b.inside(Range(0, 8)):
            return Range(0, max(a.high, 1) ** b.high)
    return ANYTHING


def terms_of(node: nodes.Reduce | BlockReduce) -> int:
    """The most elements that go into one element of a reduction."""
    return 2 * node.block if isinstance(node, BlockReduce) else node.operands[0].size // node.size


class Ranges(dict[Node, Range]):
    """Ranges on demand. Ask in topological order, so that the recursion stays shallow."""

    def __missing__(self, node: Node) -> Range:
        whole = limits(node.dtype)
        found = whole if needs_numpy(node) or node.dtype.kind == "b" or node.size == 0 else self._find(node)
        if node.dtype.kind in "iu":
            found = Range(math.trunc(found.low), math.trunc(found.high)) if found.inside(whole) else whole
        self[node] = found
        return found

    def _find(self, node: Node) -> Range:
        operands = [self[x] for x in node.operands]
        match node:
            case nodes.Full():
                value = node.value.item()
                return Range(value, value) if value == value else ANYTHING
            case nodes.Constant():
                low, high = node.array.min().item(), node.array.max().item()
                return Range(low, high) if low == low else ANYTHING
            case nodes.Iota():
                return Range(0, node.size - 1)
            case nodes.Input() | BlockCount() | Machine(op="multiply_add"):
                return ANYTHING
            case nodes.Map(op="where"):
                return hull(*operands[1:])
            case (
                nodes.Map(op="minimum" | "maximum" | "fmin" | "fmax" | "absolute" as op)
                | Machine(op="smaller" | "larger" as op)
            ):
                return interval(op, *operands)
            case nodes.Map(op="floor" | "ceil" | "trunc" | "rint" as op):
                return interval(op, *operands)
            case nodes.Map(op="floor_divide" | "remainder") if node.dtype.kind == "f":
                return ANYTHING
            case nodes.Cast() | Machine(op="convert"):
                return _rounded(operands[0], node.dtype)
            case nodes.Map(op=op) | Machine(op=op):
                squares = op == "multiply" and node.operands[0] is node.operands[1]
                return _rounded(interval("square" if squares else op, *operands), node.dtype)
            case nodes.Reduce(op="argmin" | "argmax", axes=(axis,)):
                return Range(0, node.operands[0].shape[axis] - 1)
            case nodes.Reduce(op="add") | BlockReduce(op="add"):
                total = interval("multiply", operands[0], Range(1, terms_of(node)))
                return _rounded(total, node.dtype, 100 * _ROUNDING)
            case nodes.Reduce(op="multiply") | BlockReduce(op="multiply"):
                return ANYTHING
            case nodes.Gather() | nodes.Check():
                return operands[0]
        return hull(*operands)


def _rounded(exact: Range, dtype: np.dtype, error: float = _ROUNDING) -> Range:
    """Widen a range by what rounding can add. Rounding never changes a sign, but may reach zero."""
    if dtype.kind != "f":
        return exact
    if not exact.inside(_NEVER_OVERFLOWS):
        return ANYTHING
    low, high = exact.low - error * abs(exact.low) - 1e-37, exact.high + error * abs(exact.high) + 1e-37
    return Range(max(low, 0.0) if exact.low >= 0 else low, min(high, 0.0) if exact.high <= 0 else high)
