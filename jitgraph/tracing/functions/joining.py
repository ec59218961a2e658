"""New arrays made of copies of old ones: joining, padding, rolling and repeating."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any, get_args

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from jitgraph.ir import Node, Shape, build
from jitgraph.ir.nodes import PadMode
from jitgraph.tracing.context import Unsupported
from jitgraph.tracing.dispatch import implements
from jitgraph.tracing.functions.elementwise import WEAK, astype
from jitgraph.tracing.functions.indexing import along, assigned, one_axis
from jitgraph.tracing.functions.shapes import at_least, atleast_3d, expand_dims, integers, ravel
from jitgraph.tracing.handover import hand_over
from jitgraph.tracing.tracer import Tracer, is_traced, lift, rank

PAD_MODES: tuple[PadMode, ...] = get_args(PadMode)


@implements(np.concatenate)
def concatenate(arrays: Any, /, axis: int | None = 0, *, dtype: Any = None, casting: str = "same_kind") -> Tracer:
    arrays = list(arrays)
    if any(type(a) in WEAK for a in arrays):
        raise Unsupported
    parts = [ravel(a) if axis is None else lift(a) for a in arrays]
    if not parts or not parts[0].ndim:
        raise Unsupported
    axis = one_axis(0 if axis is None else axis, parts[0].ndim)
    if len({(part.ndim, build.replaced(part.shape, axis, 0)) for part in parts}) > 1:
        raise ValueError(f"arrays of shapes {[part.shape for part in parts]} cannot be joined along axis {axis}")
    dtype = np.result_type(*[part.dtype for part in parts]) if dtype is None else dtype
    joined = build.concat([astype(part, dtype, casting=casting, copy=False).node for part in parts], axis)
    return Tracer(joined, all(part.in_order for part in parts))


@implements(np.stack)
def stack(arrays: Any, axis: int = 0, *, dtype: Any = None, casting: str = "same_kind") -> Tracer:
    parts = [lift(a) for a in arrays]
    if len({part.shape for part in parts}) > 1:
        raise ValueError(f"all input arrays must have the same shape, not {[part.shape for part in parts]}")
    return concatenate([expand_dims(part, axis) for part in parts], axis, dtype=dtype, casting=casting)


@implements(np.hstack)
def hstack(tup: Any, *, dtype: Any = None) -> Tracer:
    parts = [at_least(1, a) for a in tup]
    return concatenate(parts, 0 if parts[0].ndim == 1 else 1, dtype=dtype)


@implements(np.vstack)
def vstack(tup: Any, *, dtype: Any = None) -> Tracer:
    return concatenate([at_least(2, a) for a in tup], dtype=dtype)


@implements(np.dstack)
def dstack(tup: Any) -> Tracer:
    return concatenate([atleast_3d(a) for a in tup], 2)


@implements(np.column_stack)
def column_stack(tup: Any) -> Tracer:
    return concatenate([a if a.ndim > 1 else at_least(2, a).T for a in map(lift, tup)], 1)


@implements(np.append)
def append(arr: Any, values: Any, axis: int | None = None) -> Tracer:
    return concatenate([lift(arr), lift(values)], axis)


def _pairs(value: Any, ndim: int) -> list[Any]:
    """One (before, after) for each axis, from any of the shorthands of `np.pad`."""
    if type(value) in WEAK or (is_traced(value) and not value.ndim):
        return [(value, value)] * ndim
    return [tuple(pair) for pair in np.broadcast_to(np.asarray(value), (ndim, 2))]


@implements(np.pad)
def pad(array: Any, pad_width: Any, mode: Any = "constant", *, constant_values: Any = ...) -> Tracer:
    array = lift(array)
    if type(pad_width) is dict:
        by_axis = {normalize_axis_index(axis, array.ndim): _pairs(width, 1)[0] for axis, width in pad_width.items()}
        pad_width = [by_axis.get(axis, (0, 0)) for axis in range(array.ndim)]
    if mode not in PAD_MODES or not (array.size and array.ndim) or lift(pad_width).dtype.kind != "i":
        raise Unsupported
    if constant_values is None or (constant_values is not ... and mode != "constant"):
        raise Unsupported
    widths = [integers(pair) for pair in _pairs(pad_width, array.ndim)]
    if any(min(pair) < 0 for pair in widths):
        raise ValueError("index can't contain negative values")
    node, axes = array.node, range(array.ndim)
    if mode != "constant":
        for axis in reversed(axes):
            node = build.pad(node, axis, widths[axis][0], widths[axis][1], PAD_MODES[PAD_MODES.index(mode)])
        return Tracer(node, array.in_order)

    def fill(value: Any) -> Node:  # NumPy makes an array of the values first, so a Python integer may wrap
        return assigned(np.asarray(value)[()] if type(value) in WEAK else value, node.dtype, 0).node

    fills = [tuple(map(fill, pair)) for pair in _pairs(0 if constant_values is ... else constant_values, array.ndim)]
    uniform = len({value for pair in fills for value in pair}) == 1
    for axis in reversed(axes) if uniform else axes:  # in a corner, the later axis wins
        (before, after), (first, last) = widths[axis], fills[axis]
        if first is last:
            node = build.pad(node, axis, before, after, "constant", first)
        else:
            node = build.pad(build.pad(node, axis, before, 0, "constant", first), axis, 0, after, "constant", last)
    return Tracer(node, array.in_order)


@implements(np.roll)
def roll(a: Any, shift: Any, axis: Any = None) -> Tracer:
    a = lift(a)
    if axis is None:
        return Tracer(build.reshape(roll(ravel(a), shift, 0).node, a.shape))
    shifts, axes = integers(shift), normalize_axis_tuple(axis, a.ndim, allow_duplicate=True)
    (count,) = np.broadcast_shapes(len(shifts), len(axes))
    totals = [0] * a.ndim
    for place, amount in zip(axes * (count // len(axes)), shifts * (count // len(shifts)), strict=True):
        totals[place] += amount
    node, starts = a.node, [0] * a.ndim
    for place in reversed(range(a.ndim if a.size else 0)):
        length = a.shape[place]
        forwards = totals[place] % length
        if forwards <= length // 2:
            node = build.pad(node, place, forwards, 0, "wrap")
        else:
            starts[place] = length - forwards
            node = build.pad(node, place, 0, starts[place], "wrap")
    return Tracer(build.slice(node, tuple(starts), (1,) * a.ndim, a.shape), a.in_order)


def _duplicated(node: Node, outer: Sequence[int], inner: Sequence[int]) -> Tracer:
    """Each axis laid down `outer` times, with each of its elements `inner` times."""
    if min([*outer, *inner], default=0) < 0:
        raise ValueError("negative dimensions are not allowed")
    apart: Shape = ()
    stretched: Shape = ()
    for copies, length, repeats in zip(outer, node.shape, inner):
        before, after = (copies,) * (copies != 1), (repeats,) * (repeats != 1)
        apart += (1,) * len(before) + (length,) + (1,) * len(after)
        stretched += (*before, length, *after)
    shape = tuple([copies * length * repeats for copies, length, repeats in zip(outer, node.shape, inner)])
    return Tracer(build.reshape(build.broadcast(build.reshape(node, apart), stretched), shape))


@implements(np.repeat)
def repeat(a: Any, repeats: Any, axis: int | None = None) -> Tracer:
    a = at_least(1, a)
    a, axis = (ravel(a), 0) if axis is None else (a, one_axis(axis, a.ndim))
    if rank(repeats):
        positions = hand_over(np.repeat, (range(a.shape[axis]), repeats), {}, breaks="repeat is given traced counts")
        return Tracer(a[along(axis, astype(positions, np.intp))].node)
    ones = (1,) * a.ndim
    return _duplicated(a.node, ones, build.replaced(ones, axis, operator.index(repeats)))


@implements(np.tile, creates=True)
def tile(A: Any, reps: Any) -> Tracer:
    counts = integers(reps)
    a = at_least(len(counts), A)
    tiled = _duplicated(a.node, (1,) * (a.ndim - len(counts)) + counts, (1,) * a.ndim)
    return Tracer(tiled.node, a.in_order)
