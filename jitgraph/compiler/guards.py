"""Each operation keeps only the run-time precautions that its operands' ranges leave necessary.

    table[i]            ->   table[i] where i is proven in range, else a checked and clamped index
    maximum(x, 0.0)     ->   one machine instruction, since 0.0 is not NaN
    byte / 255          ->   two multiplications, which give the same bits for all 256 values
    int32(x)            ->   a bare conversion where x is proven to fit

After this pass every gather is in range, whatever the data, so a kernel stays inside its buffers.
"""

from __future__ import annotations

import functools
from collections.abc import Callable

import numpy as np

from jitgraph.compiler.internal import BlockCount, Machine, needs_numpy
from jitgraph.compiler.ranges import Range, Ranges, limits
from jitgraph.compiler.simplify import fold
from jitgraph.ir import Node, build, nodes
from jitgraph.ops.arithmetic import staging_type


def guarder(ranges: Ranges, has_fma: bool) -> Callable[[Node], Node]:
    def guard(node: Node) -> Node:
        if not needs_numpy(node):
            match node:
                case nodes.Gather(operands=(source, *indices)):
                    safe = [_in_range(index, length, ranges[index]) for index, length in zip(indices, source.shape)]
                    node = build.gather(source, safe)
                case BlockCount(operands=(x,)):
                    node = node.with_operands((build.cast(_in_range(x, node.shape[1] - 1, ranges[x]), np.int32),))
                case nodes.Map(op="divide", operands=(nodes.Cast() as x, nodes.Full(value=divisor))) if has_fma:
                    if x.operands[0].dtype == np.uint8 and (halves := _reciprocal(divisor)):
                        high, low = [build.full(x.shape, half, x.dtype) for half in halves]
                        cheaper = Machine((x, high, build.apply("multiply", x, low)), x.shape, x.dtype, "multiply_add")
                        node, ranges[cheaper] = cheaper, ranges[node]
                case nodes.Map(op="minimum" | "maximum"):
                    node = _extremum(node, ranges)
                case nodes.Cast(operands=(x,)) if x.dtype.kind == "f" and node.dtype.kind in "iu":
                    node = _conversion(node, x, ranges)
        ranges[node] = ranges[node]  # found now, while its operands' are at hand
        return node

    return guard


@functools.lru_cache(maxsize=64, typed=True)
def _reciprocal(divisor: np.floating) -> tuple[np.floating, np.floating] | None:
    """Two factors for which `fma(x, high, x * low)` has the bits of `x / divisor` for every byte."""
    if divisor.dtype != np.float32 or not 1e-6 < divisor < 1e6:
        return None
    every, high = np.arange(256, dtype=np.float32), np.float32(1 / float(divisor))
    low = np.float32(1 / float(divisor) - float(high))
    product, rest = every.astype(float) * float(high), (every * low).astype(float)
    is_exact = (product + rest) - product == rest  # so that float64 rounds once, as the instruction does
    return (high, low) if (is_exact & ((product + rest).astype(np.float32) == every / divisor)).all() else None


def _conversion(node: Node, x: Node, ranges: Ranges) -> Node:
    staging = staging_type(node.dtype)
    if ranges[x].nan and node.dtype.itemsize < staging.itemsize:
        x = _nan_as_zero(x, ranges)
    if not ranges[x].inside(limits(staging)):
        return node
    match x:  # truncation does the work of a limit that is less than 1 away
        case Machine(op="smaller", operands=(nodes.Full() as limit, y)) if limit.value >= 0 and not ranges[y].nan:
            x = y if ranges[y].high < np.floor(float(limit.value)) + 1 else x
    return build.cast(Machine((x,), x.shape, staging, "convert"), node.dtype)


def _nan_as_zero(x: Node, ranges: Ranges) -> Node:
    """A NaN converts to a small integer as 0 does, so a clip at 0 may as well absorb it."""
    match x:
        case Machine(op="larger", operands=(nodes.Full(value=0) as zero, y)):
            return x.with_operands((y, zero))
        case Machine(op="smaller", operands=(limit, Machine(op="larger") as y)) if ranges[limit].low >= 0:
            return x.with_operands((limit, _nan_as_zero(y, ranges)))
        case nodes.Map(op="rint" | "floor" | "trunc", operands=(Machine() as y,)):
            return x.with_operands((_nan_as_zero(y, ranges),))
    return x


def _extremum(node: nodes.Map, ranges: Ranges) -> Node:
    for a, b in (node.operands, node.operands[::-1]):
        margin = ranges[b].low - ranges[a].high if node.op == "maximum" else ranges[a].low - ranges[b].high
        # Floats that compare equal may still differ, in the sign of a zero.
        if not ranges[a].nan and (margin > 0 or (margin == 0 and node.dtype.kind != "f")):
            return b
    for a, b in (node.operands[::-1], node.operands):
        if node.dtype.kind == "f" and not ranges[a].nan:
            return Machine((a, b), node.shape, node.dtype, "larger" if node.op == "maximum" else "smaller")
    return node


def _in_range(index: Node, length: int, known: Range) -> Node:
    """`index` as a position from 0 to `length - 1`, failing the run where NumPy would raise."""
    if known.inside(Range(0, length - 1)) and index.dtype == np.uint8:
        return index
    if isinstance(index, nodes.Broadcast):
        return build.broadcast(_in_range(index.operands[0], length, known), index.shape)
    dtype = np.int32 if known.inside(limits(np.dtype(np.int32))) and length < 2**31 else np.int64

    def apply(op: str, *operands: Node | int) -> Node:
        return fold(
            build.apply(op, *[build.full(index.shape, x, dtype) if isinstance(x, int) else x for x in operands])
        )

    index = fold(build.cast(index, dtype))
    if not known.inside(Range(0, 2**63 - 1)):
        index = apply("where", apply("less", index, 0), apply("add", index, length), index)
    if known.inside(Range(-length, length - 1)):
        return index
    valid = apply("bitwise_and", apply("greater_equal", index, 0), apply("less", index, length))
    return build.check(apply("where", valid, index, 0), valid, IndexError, "index out of range")
