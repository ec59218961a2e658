"""Arithmetic that value ranges prove exact moves to narrower integers, of which a vector holds more.

    (float32(a) + 2 * float32(b) + float32(c)) / 4      ->      float32(int16(a) + 2 * int16(b) + int16(c)) * 2**-2

A float takes part as a fixed-point number. Every value keeps its bits, down to the sign of a zero.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jitgraph.compiler import tuning
from jitgraph.compiler.internal import BlockReduce, needs_numpy
from jitgraph.compiler.ranges import Range, Ranges, hull, interval, limits, terms_of
from jitgraph.ir import Node, build, nodes, prune

_INT32 = np.dtype(np.int32)
_NARROW_TYPES = tuple(map(np.dtype, (np.uint8, np.int16, np.uint16, np.int32)))
_COMPARISONS = {"equal", "not_equal", "less", "less_equal", "greater", "greater_equal"}
_ON_BYTES = _COMPARISONS | {"minimum", "maximum", "where", "bitwise_and", "bitwise_or", "bitwise_xor"}
_ALIGNED = _ON_BYTES | {"add", "subtract", "negative", "absolute"}
_INTEGER_ONLY = {"floor_divide", "remainder", "left_shift", "right_shift"}
_MOVES = (*nodes.VIEWS, nodes.Pad, nodes.Concat, nodes.Update)
_FRACTION_BITS = 16


class Fixed(NamedTuple):
    """The value `integer / 2**shift`. Its integer is a Python int where it is the same everywhere."""

    integer: Node | int
    shift: int
    range: Range
    loses_sign: bool = False
    """Whether a zero stands for what may be -0.0 in the float."""

    def rescaled(self, shift: int) -> Range:
        factor = 1 << (shift - self.shift)
        return Range(self.range.low * factor, self.range.high * factor)


def narrow(roots: Sequence[Node], ranges: Ranges) -> dict[Node, Node]:
    narrowing = _Narrowing(ranges)
    for node in prune(roots):
        narrowing.visit(node)
    for root in roots:
        narrowing.wide_form(root)
    return narrowing.wide


class _Narrowing:
    def __init__(self, ranges: Ranges) -> None:
        self.ranges = ranges
        self.fixed: dict[Node, Fixed] = {}
        self.wide: dict[Node, Node] = {}

    def visit(self, node: Node) -> None:
        fixed = None if needs_numpy(node) else self._narrowed(node)
        if fixed and node.dtype.kind == "b" and isinstance(fixed.integer, Node) and fixed.integer.dtype.kind == "b":
            self.wide[node] = fixed.integer
        elif not fixed or fixed.loses_sign or isinstance(node, nodes.Full):
            self.wide[node] = node.with_operands(tuple([self.wide_form(x) for x in node.operands]))
        own = self.ranges[node]
        if not fixed and node.dtype.kind in "biu" and not needs_numpy(node) and own.inside(limits(_INT32)):
            fixed = Fixed(self.wide[node], 0, own)
        if fixed:
            self.fixed[node] = fixed

    def wide_form(self, node: Node) -> Node:
        """The node in its own dtype, converted from the narrow form only once something asks."""
        if node not in self.wide:
            integer, shift = self.fixed[node][:2]
            if isinstance(integer, int):
                self.wide[node] = build.full(node.shape, integer / 2**shift if shift else integer, node.dtype)
            else:
                wide = build.cast(integer, node.dtype)
                scale = build.full(node.shape, 2.0**-shift, node.dtype)
                self.wide[node] = build.apply("multiply", wide, scale) if shift else wide
        return self.wide[node]

    def _narrowed(self, node: Node) -> Fixed | None:
        if isinstance(node, nodes.Full):
            return _number(node.value.item())
        chooses = isinstance(node, nodes.Map) and node.op == "where"
        values = node.operands[chooses:]
        if not values or not all(x in self.fixed for x in values):
            return None
        operands = [self.fixed[x] for x in values]
        if isinstance(node, nodes.Cast):
            return _cast(node, operands[0])
        if values[0].dtype.itemsize == 1:
            return None
        if isinstance(node, nodes.Map):
            return self._map(node, operands)
        if isinstance(node, (nodes.Reduce, BlockReduce)):
            return _reduce(node, operands[0])
        is_narrowed = any(isinstance(x.integer, Node) and x.integer.dtype != node.dtype for x in operands)
        if isinstance(node, _MOVES) and is_narrowed:
            return _move(node, operands)
        return None

    def _map(self, node: nodes.Map, operands: list[Fixed]) -> Fixed | None:
        op, original, first, last = node.op, node.operands[-1].dtype, operands[0], operands[-1]
        is_float, loses_sign = original.kind == "f", any(x.loses_sign for x in operands)
        if op in ("floor", "ceil", "trunc", "rint") and first.shift == 0:
            return first
        if op == "square":
            op, operands = "multiply", [first, first]
        if op == "multiply":
            shift, shifts = first.shift + last.shift, [x.shift for x in operands]
            loses_sign |= any(a.range.low < 0 and b.range.low <= 0 for a, b in (operands, operands[::-1]))
            for number, other in (operands, operands[::-1]):
                if isinstance(number.integer, int) and number.integer == 1 and shift <= _FRACTION_BITS:
                    return other._replace(shift=shift)
        elif op in _ALIGNED or (op in _INTEGER_ONLY and not is_float):
            shift = max(x.shift for x in operands)
            shifts = [shift] * len(operands)
            if op in ("add", "subtract", "absolute", "negative"):
                loses_sign = op == "negative" or (op != "absolute" and first.loses_sign)
                loses_sign &= op != "add" or last.loses_sign
        else:
            return None
        ranges = [x.rescaled(own) for x, own in zip(operands, shifts)]
        result = hull(*ranges) if op == "where" or op in _COMPARISONS else interval(op, *ranges)
        dtype = _holding(hull(result, *ranges), original, _NARROW_TYPES[op not in _ON_BYTES :])
        if dtype is None or shift > _FRACTION_BITS or not result.inside(limits(original)):
            return None
        integers = [_integer(x, own, node.shape, dtype) for x, own in zip(operands, shifts)]
        narrowed = build.apply(op, *[self.wide_form(node.operands[0])] * (op == "where"), *integers)
        if op in _COMPARISONS:
            return Fixed(narrowed, 0, Range(0, 1))
        return Fixed(narrowed, shift, result, is_float and loses_sign)


def _number(value: float) -> Fixed | None:
    if not abs(value) < 2**31:
        return None
    integer, denominator = value.as_integer_ratio()
    shift, is_negative_zero = denominator.bit_length() - 1, value == 0 and math.copysign(1, value) < 0
    return Fixed(integer, shift, Range(integer, integer), is_negative_zero) if shift <= _FRACTION_BITS else None


def _holding(needed: Range, original: np.dtype, choices: Sequence[np.dtype]) -> np.dtype | None:
    """The first of `choices` that holds `needed`, if it is narrower than the original."""
    return next((t for t in choices if t.itemsize < original.itemsize and needed.inside(limits(t))), None)


def _integer(x: Fixed, shift: int, shape: tuple[int, ...], dtype: np.dtype) -> Node:
    """`x * 2**shift` as a node of `dtype`."""
    if isinstance(x.integer, int):
        return build.full(shape, x.integer << (shift - x.shift), dtype)
    integer = build.cast(x.integer, dtype)
    if shift == x.shift:
        return integer
    return build.apply("left_shift", integer, build.full(shape, shift - x.shift, dtype))


def _cast(node: Node, x: Fixed) -> Fixed | None:
    if node.dtype.kind == "f":
        return x if x.range.magnitude <= 2 ** (np.finfo(node.dtype).nmant + 1) else None
    if node.dtype.kind == "b" or (x.shift and x.range.low < 0):
        return None
    whole = Range(int(x.range.low) >> x.shift, int(x.range.high) >> x.shift)
    if not whole.inside(limits(node.dtype)) or isinstance(x.integer, int):
        return None
    integer = x.integer
    if x.shift:
        integer = build.cast(integer, np.uint8) if integer.dtype.kind == "b" else integer
        integer = build.apply("right_shift", integer, build.full(node.shape, x.shift, integer.dtype))
    return Fixed(
        build.cast(integer, node.dtype) if node.dtype.itemsize <= integer.dtype.itemsize else integer, 0, whole
    )


def _reduce(node: nodes.Reduce | BlockReduce, x: Fixed) -> Fixed | None:
    result, choices = x.range, _NARROW_TYPES
    if node.op == "add":
        # Only a short sum goes to 16 bits, or the kernel would change with the size of the image.
        result = interval("multiply", x.range, Range(1, terms_of(node)))
        choices = _NARROW_TYPES[1:] if terms_of(node) <= tuning.SHORT_AXIS else (_INT32,)
    elif node.op not in ("minimum", "maximum"):
        return None
    dtype = _holding(result, node.dtype, choices)
    if dtype is None or not result.inside(limits(node.dtype)):
        return None
    integer = _integer(x, x.shift, node.operands[0].shape, dtype)
    narrowed = type(node)((integer,), node.shape, dtype, *node.attributes)
    return Fixed(narrowed, x.shift, result, x.loses_sign and node.op != "add")


def _move(node: Node, operands: list[Fixed]) -> Fixed | None:
    shift = max(x.shift for x in operands)
    result = hull(*[x.rescaled(shift) for x in operands])
    dtype = _holding(result, node.dtype, _NARROW_TYPES)
    if dtype is None:
        return None
    integers = tuple([_integer(x, shift, old.shape, dtype) for x, old in zip(operands, node.operands)])
    narrowed = type(node)(integers, node.shape, dtype, *node.attributes)
    return Fixed(narrowed, shift, result, any(x.loses_sign for x in operands))
