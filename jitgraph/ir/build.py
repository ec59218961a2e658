"""The shape rule of each primitive, as the function that builds it.

Nothing is implicit: operands arrive with the shapes and dtypes that the primitive needs, and axes are not
negative. Front ends check their users' arguments; `jitgraph.ir.verify` checks the front ends.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from jitgraph.ir import nodes
from jitgraph.ir.nodes import Node, PadMode, Shape
from jitgraph.ops import OPS

INDEX = np.dtype(np.int64)


def replaced(shape: Sequence[Any], axis: int, value: Any) -> tuple[Any, ...]:
    return (*shape[:axis], value, *shape[axis + 1 :])


def contiguous_strides(shape: Shape, itemsize: int = 1) -> Shape:
    strides = [itemsize] * len(shape)
    for axis in range(len(shape) - 1, 0, -1):
        strides[axis - 1] = strides[axis] * shape[axis]
    return tuple(strides)


def input(slot: int, shape: Shape, dtype: DTypeLike, strides: Shape | None = None) -> Node:
    """An array supplied at run time, C-contiguous unless byte `strides` say otherwise."""
    dtype = np.dtype(dtype)
    dense = contiguous_strides(shape, dtype.itemsize)
    if strides is not None and 0 not in shape:  # NumPy leaves the stride of an axis of length 1 arbitrary
        dense = tuple([own if length > 1 else usual for length, own, usual in zip(shape, strides, dense)])
    return nodes.Input((), shape, dtype, slot, dense)


def constant(value: ArrayLike) -> Node:
    """A snapshot of `value`."""
    array = np.asarray(value)
    return (nodes.Full if array.size == 1 else nodes.Constant)((), array.shape, array.dtype, array.tobytes())


def full(shape: Shape, value: Any, dtype: DTypeLike) -> Node:
    scalar = np.array(value, dtype)
    return nodes.Full((), shape, scalar.dtype, scalar.tobytes())


def iota(length: int) -> Node:
    return nodes.Iota((), (length,), INDEX)


@functools.cache
def result_dtype(op: str, dtypes: tuple[np.dtype, ...]) -> np.dtype:
    return OPS[op].function(*[np.empty(0, dtype) for dtype in dtypes]).dtype


def apply(op: str, *operands: Node) -> Node:
    """An elementwise operation on operands that are already cast to one of NumPy's loops for it."""
    return nodes.Map(operands, operands[0].shape, result_dtype(op, tuple([x.dtype for x in operands])), op)


def cast(x: Node, dtype: DTypeLike) -> Node:
    dtype = np.dtype(dtype)
    return x if dtype == x.dtype else nodes.Cast((x,), x.shape, dtype)


def _refilled(x: nodes.Full, shape: Shape) -> Node:
    return nodes.Full((), shape, x.dtype, x.data)


def _plain_steps(steps: Iterable[int], shape: Shape) -> Shape:
    return tuple([step if length > 1 else 1 for step, length in zip(steps, shape)])


def _within(inner: tuple[Shape, Shape, Shape], outer: nodes.Update) -> tuple[Shape, Shape] | bool:
    """Where a region lies in the one that `outer` wrote: False if they are disjoint, True if they merely overlap."""
    starts, steps, inside = [], [], True
    for start, step, length, first, stride, count in zip(*inner, outer.starts, outer.steps, outer.operands[1].shape):
        read, written = range(start, start + step * length, step), range(first, first + stride * count, stride)
        if max(read[0], read[-1]) < min(written[0], written[-1]) or min(read[0], read[-1]) > max(first, written[-1]):
            return False
        on_lattice = length == 1 or step % stride == 0
        if on_lattice and (start - first) % stride:
            return False
        inside = inside and on_lattice and read[0] in written and read[-1] in written
        starts.append((start - first) // stride)
        steps.append(step // stride)
    return (tuple(starts), tuple(steps)) if inside else True


def slice(x: Node, starts: Shape, steps: Shape, shape: Shape) -> Node:
    """`shape` elements of `x`, from `starts` onwards. Steps may be negative."""
    if 0 in shape:
        return full(shape, np.zeros((), x.dtype), x.dtype)
    while True:
        steps = _plain_steps(steps, shape)
        if shape == x.shape and all(step == 1 for step in steps):
            return x
        if isinstance(x, nodes.Full):
            return _refilled(x, shape)
        if isinstance(x, nodes.Slice):
            starts = tuple([first + stride * start for first, stride, start in zip(x.starts, x.steps, starts)])
            steps = tuple([stride * step for stride, step in zip(x.steps, steps)])
            x = x.operands[0]
        elif isinstance(x, nodes.Update) and (place := _within((starts, steps, shape), x)) is not True:
            # Reading back what was written, or what was not, needs no copy of the whole.
            x, (starts, steps) = (x.operands[1], place) if place else (x.operands[0], (starts, steps))
        else:
            return nodes.Slice((x,), shape, x.dtype, starts, steps)


def slice_axis(x: Node, axis: int, start: int, length: int, step: int = 1) -> Node:
    starts, steps = replaced((0,) * x.ndim, axis, start), replaced((1,) * x.ndim, axis, step)
    return slice(x, starts, steps, replaced(x.shape, axis, length))


def transpose(x: Node, axes: Sequence[int]) -> Node:
    if isinstance(x, nodes.Transpose):
        axes, x = [x.axes[axis] for axis in axes], x.operands[0]
    shape = tuple([x.shape[axis] for axis in axes])
    moved = [axis for axis in axes if x.shape[axis] != 1]
    if moved == sorted(moved) or isinstance(x, nodes.Full):
        return reshape(x, shape)
    return nodes.Transpose((x,), shape, x.dtype, tuple(axes))


def reshape(x: Node, shape: Shape) -> Node:
    if isinstance(x, nodes.Reshape):
        x = x.operands[0]
    if shape == x.shape:
        return x
    return _refilled(x, shape) if isinstance(x, nodes.Full) else nodes.Reshape((x,), shape, x.dtype)


def broadcast(x: Node, shape: Shape) -> Node:
    """`np.broadcast_to`."""
    if shape == x.shape:
        return x
    if isinstance(x, nodes.Full):
        return _refilled(x, shape)
    if isinstance(x, nodes.Broadcast):
        x = x.operands[0]
    x = reshape(x, (1,) * (len(shape) - x.ndim) + x.shape)
    return x if shape == x.shape else nodes.Broadcast((x,), shape, x.dtype)


def window(x: Node, axis: int, length: int) -> Node:
    return nodes.Window((x,), (*replaced(x.shape, axis, x.shape[axis] - length + 1), length), x.dtype, axis)


def pad(x: Node, axis: int, before: int, after: int, mode: PadMode, fill: Node | None = None) -> Node:
    """Extend one axis, which only constant mode allows to be empty.

    When padding several, take the innermost first: a kernel keeps that margin in the row that holds `x`.
    """
    if not (before or after):
        return x
    shape = replaced(x.shape, axis, before + x.shape[axis] + after)
    if fill is not None and x.size == 0:
        return broadcast(fill, shape)
    return nodes.Pad((x,) if fill is None else (x, fill), shape, x.dtype, axis, before, after, mode)


def concat(parts: Sequence[Node], axis: int) -> Node:
    kept = tuple([part for part in parts if part.shape[axis]] or parts[:1])
    if len(kept) == 1:
        return kept[0]
    shape = replaced(kept[0].shape, axis, sum(part.shape[axis] for part in kept))
    return nodes.Concat(kept, shape, kept[0].dtype, axis)


def update(base: Node, value: Node, starts: Shape, steps: Shape) -> Node:
    """`base` with `value` in the place that `slice(base, starts, steps, value.shape)` reads."""
    if value.size == 0:
        return base
    steps = _plain_steps(steps, value.shape)
    if any(step < 0 for step in steps):  # reverse the value instead, so that regions always run forwards
        last = tuple([length - 1 if step < 0 else 0 for length, step in zip(value.shape, steps)])
        value = slice(value, last, tuple([-1 if step < 0 else 1 for step in steps]), value.shape)
        starts = tuple([start + step * end for start, step, end in zip(starts, steps, last)])
        steps = tuple([abs(step) for step in steps])
    if value.shape == base.shape:
        return value
    if isinstance(base, nodes.Update) and (base.starts, base.steps, base.operands[1].shape) == (
        starts,
        steps,
        value.shape,
    ):
        base = base.operands[0]
    return nodes.Update((base, value), base.shape, base.dtype, starts, steps)


def gather(source: Node, indices: Sequence[Node]) -> Node:
    """Index the leading axes of `source` with integer arrays of one shape. Their dtypes may differ."""
    return nodes.Gather((source, *indices), indices[0].shape + source.shape[len(indices) :], source.dtype)


def reduce(op: str, x: Node, axes: Iterable[int]) -> Node:
    """Fold in the dtype of `x`. Only add and multiply take an empty axis; argmin and argmax take one axis."""
    axes = tuple(sorted(axis for axis in axes if x.shape[axis] != 1))
    shape = tuple([1 if axis in axes else length for axis, length in enumerate(x.shape)])
    finds_position = op.startswith("arg")
    dtype = INDEX if finds_position else x.dtype
    if x.size == 0 or (finds_position and not axes):
        return full(shape, op == "multiply", dtype)
    return nodes.Reduce((x,), shape, dtype, op, axes) if axes else x


def histogram(indices: Node, length: int) -> Node:
    return nodes.Histogram((indices,), (length,), INDEX) if indices.size else full((length,), 0, INDEX)


def matmul(a: Node, b: Node) -> Node:
    return nodes.Matmul((a, b), a.shape[:-1] + b.shape[-1:], a.dtype)


def check(value: Node, condition: Node, error: type[Exception], message: str) -> Node:
    """`value`, or a failed run if `condition`, a boolean array of the same shape, is false anywhere."""
    return nodes.Check((value, condition), value.shape, value.dtype, error, message)


def call(
    function: Callable[..., tuple[Any, ...]], operands: Sequence[Node], results: Sequence[tuple[Shape, np.dtype]]
) -> tuple[Node, ...]:
    """Hand `operands` to a pure, hashable `function`, which returns a tuple and writes to none of them.

    `results` gives the shape and dtype of each item. Every run checks them, and raises `ResultMismatch`.
    """
    node = nodes.Call(tuple(operands), (), np.dtype(object), function)
    return tuple(nodes.Result((node,), shape, dtype, position) for position, (shape, dtype) in enumerate(results))
