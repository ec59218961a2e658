"""Reading and writing by index: slices are views, integer arrays gather, and masks select."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from jitgraph.ir import Node, build
from jitgraph.tracing.context import Unsupported, current
from jitgraph.tracing.dispatch import call, implements
from jitgraph.tracing.functions.elementwise import (
    WEAK,
    astype,
    broadcast_shapes,
    common_dtype,
    operand,
    overwrite,
    require,
    select,
    stretch,
)
from jitgraph.tracing.handover import destination, hand_over, mutate
from jitgraph.tracing.selection import Selection, coordinates, is_lazy, positions_of, shared_mask
from jitgraph.tracing.tracer import Tracer, Viewer, is_traced, lift, rank, result
from jitgraph.tracing.views import Reshaped, Sliced, Step

FEW = 4  # known indices, which become slices: channels are usually picked this way
ALL = slice(None)


class Index(NamedTuple):
    """An index, split into the view that its slices and integers take and the arrays that index that view."""

    view: Tracer
    arrays: dict[int, Tracer]
    """By the first axis of `view` that each covers."""
    adjacent: bool
    """No slice stands between the arrays and integers, so their axes stay in place. Otherwise they go first."""
    is_element: bool


def _item(item: Any) -> Any:
    """One part of an index as a slice, an int, None, Ellipsis, or a traced array."""
    if item is None or item is ... or type(item) in (slice, int):
        return item
    if type(item) is not Tracer and isinstance(item, int | np.integer) and type(item) is not bool:
        return int(item)
    array = item if type(item) is Tracer else lift(item)
    if type(item) in (list, tuple) and not array.size:
        return astype(array, np.intp)
    if array.dtype.kind not in "biu":
        raise IndexError("arrays used as indices must be of integer (or boolean) type")
    if array.dtype.kind == "b" and not array.ndim:
        raise Unsupported
    return operator.index(array) if array.is_scalar and not current().sources(array.node) else array


def _axes_covered(item: Any) -> int:
    if item is None or item is ...:
        return 0
    return 1 if type(item) in (slice, int) or item.dtype.kind != "b" else item.ndim


def _with_mask(x: Tracer, key: tuple[Any, ...]) -> tuple[Any, ...]:
    """`key`, with the mask itself in place of leading items that are its `nonzero()`."""
    if not (key and is_lazy(key[0])):
        return key
    mask = key[0].chosen
    leading = [item.whole for item in key[: mask.ndim] if is_lazy(item) and item.chosen is mask]
    is_mask = leading == coordinates(mask.shape) and x.shape[: mask.ndim] == mask.shape
    return (Tracer(mask), *key[mask.ndim :]) if is_mask else key


@implements(np.nonzero)
def nonzero(a: Any) -> tuple[Tracer, ...]:
    mask = astype(lift(a), bool).node
    if not (mask.ndim and mask.size and current().sources(mask)):
        raise Unsupported
    return positions_of(mask)


def parse(x: Tracer, key: Any) -> Index:
    items = [_item(item) for item in _with_mask(x, key if type(key) is tuple else (key,))]
    whole = x.shape
    spare = len(whole) - sum(map(_axes_covered, items))
    ellipses = sum([item is ... for item in items])
    if spare < 0:
        raise IndexError(f"too many indices: array is {x.ndim}-dimensional, but {x.ndim - spare} were indexed")
    if ellipses > 1:
        raise IndexError("an index can only have a single ellipsis ('...')")
    starts, steps, lengths = [0] * len(whole), [1] * len(whole), list(whole)
    shape: list[int] = []
    arrays, picking, axis = {}, [], 0
    for position, item in enumerate(items if ellipses else [*items, ...]):
        if type(item) is slice:
            start, stop, step = item.indices(whole[axis])
            length = lengths[axis] = len(range(start, stop, step))
            if length:
                starts[axis], steps[axis] = start, step
            shape.append(length)
            axis += 1
        elif item is None:
            shape.append(1)
        elif type(item) is int:
            if not -whole[axis] <= item < whole[axis]:
                raise IndexError(f"index {item} is out of bounds for axis {axis} with size {whole[axis]}")
            if whole[axis] > FEW:
                current().spend("reads by position")
            starts[axis], lengths[axis] = item % whole[axis], 1
            picking.append(position)
            axis += 1
        else:
            covered = whole[axis : axis + (spare if item is ... else _axes_covered(item))]
            if item is not ...:
                if item.dtype.kind == "b" and item.shape != covered:
                    raise IndexError(f"boolean index of shape {item.shape} did not match axes of shape {covered}")
                arrays[len(shape)] = item
                picking.append(position)
            shape += covered
            axis += len(covered)
    path: list[Step] = [Sliced(tuple(starts), tuple(steps), tuple(lengths))]
    if shape != lengths:
        path.append(Reshaped(tuple(shape)))
    adjacent = not picking or picking[-1] - picking[0] < len(picking)
    return Index(x.viewed(*path), arrays, adjacent, not ellipses)


def _known_positions(index: Index) -> tuple[int, list[int]] | None:
    """The axis and the positions along it, if the only array is a vector that is known while tracing."""
    if len(index.arrays) != 1:
        return None
    ((axis, array),) = index.arrays.items()
    if array.ndim != 1 or not (index.adjacent or axis == 0) or current().sources(array.node):
        return None
    positions, length = array.concrete(""), index.view.shape[axis]
    positions = np.flatnonzero(positions) if array.dtype.kind == "b" else positions
    if not positions.size or positions.min() < -length or positions.max() >= length:
        return None
    return axis, (positions.astype(np.int64) % length).tolist()


def _as_slice(positions: list[int]) -> slice | None:
    step = positions[1] - positions[0] if len(positions) > 1 else 1
    stop = positions[-1] + step
    is_progression = step and positions == list(range(positions[0], stop, step))
    return slice(positions[0], stop if stop >= 0 else None, step) if is_progression else None


def _lone_mask(index: Index) -> tuple[int, Tracer] | None:
    masks = [(axis, array) for axis, array in index.arrays.items() if array.dtype.kind == "b"]
    return masks[0] if masks and len(index.arrays) == 1 else None


def one_axis(axis: Any, ndim: int) -> int:
    """An axis as NumPy's C functions read it."""
    if type(axis) is bool:
        raise TypeError("an integer is required for the axis")
    return normalize_axis_index(axis, ndim)


def several_axes(axis: Any, ndim: int) -> tuple[int, ...]:
    """The same for an axis or a tuple of them. Unlike NumPy's Python functions, they take no list."""
    axes = tuple([one_axis(item, ndim) for item in (axis if isinstance(axis, tuple) else (axis,))])
    if len(set(axes)) < len(axes):
        raise ValueError("duplicate value in 'axis'")
    return axes


def along(axis: int, item: Any) -> tuple[Any, ...]:
    """The index that applies `item` to one axis."""
    return (*[ALL] * axis, item)


@implements(operator.getitem)
def getitem(x: Tracer, key: Any) -> Tracer:
    if is_lazy(key) and key.dtype.kind in "iu" and _with_mask(x, (key,))[0] is key:
        # A look-up in a table, where what is not selected may be out of range.
        safe = select(Tracer(key.stretched_mask()), Tracer(key.whole), 0)
        if len(x):
            return Selection(getitem(x, safe).node, key.chosen)
    index = parse(lift(x), key)
    view = index.view
    if not index.arrays:
        return result(view.node) if index.is_element and not view.ndim else view
    if known := _known_positions(index):
        axis, positions = known
        if run := _as_slice(positions):
            return Tracer(view[along(axis, run)].node, view.in_order and axis == 0)
        if len(positions) <= FEW:
            parts = [build.slice_axis(view.node, axis, position, 1) for position in positions]
            return Tracer(build.concat(parts, axis), view.in_order and axis == 0)
    if (lone := _lone_mask(index)) and lone[0] == 0:
        return Selection(view.node, lone[1].node)

    arrays: dict[int, Tracer] = {}
    for axis, array in index.arrays.items():
        arrays.update(enumerate(hand_over(np.nonzero, (array,), {}) if array.dtype.kind == "b" else [array], axis))
    place = min(arrays) if index.adjacent else 0
    node = gather(view.node, list(arrays), [array.node for array in arrays.values()], place)
    in_order = view.in_order and max(arrays) < len(arrays) and all(array.in_order for array in arrays.values())
    picked = result(node, in_order) if index.is_element else Tracer(node, in_order)
    if not picked.is_scalar and all(array.is_scalar for array in arrays.values()):  # in NumPy, a view
        checked = [_in_range(position, view.shape[axis]) for axis, position in arrays.items()]
        layout = view.layout()
        picked.buffer.dense &= bool(layout and layout.c_contiguous)
        picked.may_alias(view).buffer.viewer = Viewer(functools.partial(_pick, tuple(arrays)), view, checked)
    return picked


def _pick(axes: Sequence[int], array: np.ndarray, *positions: np.ndarray) -> np.ndarray:
    key = dict(zip(axes, map(int, positions)))
    return array[(*[key.get(axis, ALL) for axis in range(array.ndim)], ...)]


def _in_range(position: Tracer, length: int) -> Node:
    return require(position, (position >= -length) & (position < length), IndexError, "index is out of bounds").node


def gather(source: Node, axes: Sequence[int], indices: Sequence[Node], place: int) -> Node:
    """Index `axes` of `source`, and put the axes of the indices at `place`."""
    try:
        shape = broadcast_shapes([index.shape for index in indices])
    except ValueError:
        shapes = " ".join(str(index.shape) for index in indices)
        raise IndexError(f"indexing arrays could not be broadcast together with shapes {shapes}") from None
    if 0 not in shape and any(source.shape[axis] == 0 for axis in axes):
        raise IndexError("index is out of bounds for an axis with size 0")
    rest = [axis for axis in range(source.ndim) if axis not in axes]
    node = build.gather(build.transpose(source, [*axes, *rest]), [build.broadcast(index, shape) for index in indices])
    current().may_fail(node)
    trailing = range(len(shape), node.ndim)
    return build.transpose(node, [*trailing[:place], *range(len(shape)), *trailing[place:]])


def assigned(value: Any, dtype: np.dtype, ndim: int) -> Tracer:
    """`value` as an assignment sees it: cast without question, and less any leading axes of length 1."""
    if not is_traced(value) and isinstance(value, np.generic):  # unlike an array, a scalar has to fit
        holder = np.empty(1, dtype)
        holder[0] = value
        value = holder[0]
    elif type(value) is Tracer and value.is_scalar and dtype.kind in "iu" and not np.can_cast(value.dtype, dtype):
        fits = (value >= np.iinfo(dtype).min) & (value < np.iinfo(dtype).max + 1)
        value = require(value, fits, OverflowError, f"a number is out of bounds for {dtype}")
    array = astype(lift(value, dtype), dtype, copy=False)
    extra = array.ndim - ndim
    if extra > 0 and set(array.shape[:extra]) == {1}:
        return Tracer(build.reshape(array.node, array.shape[extra:]))
    return array


@implements(operator.setitem)
def setitem(x: Tracer, key: Any, value: Any) -> None:
    if x.is_scalar:
        raise TypeError(f"'numpy.{x.dtype}' object does not support item assignment")
    try:
        _assign(parse(x, key), value)
    except Unsupported:
        mutate(operator.setitem, x, key, value)


def _assign(index: Index, value: Any) -> None:
    view = index.view
    if not index.arrays:
        must_fit = type(value) in (list, tuple) or (index.is_element and not view.ndim)
        if must_fit and rank(value) > view.ndim:  # only an array may have axes to spare
            raise Unsupported
        overwrite(view, assigned(value, view.dtype, view.ndim))
    elif (known := _known_positions(index)) and not is_lazy(value):
        axis, positions = known
        if run := _as_slice(positions):
            view[along(axis, run)] = value
        elif len(positions) <= FEW:
            shape = build.replaced(view.shape, axis, len(positions))
            parts = stretch(assigned(value, view.dtype, view.ndim).node, shape)
            for part, position in enumerate(positions):
                view[along(axis, slice(position, position + 1))].write(build.slice_axis(parts, axis, part, 1))
        else:
            raise Unsupported
    elif lone := _lone_mask(index):
        axis, mask = lone
        trailing = view.ndim - axis - mask.ndim
        value = assigned(value, view.dtype, trailing + axis + 1)
        if is_lazy(value):
            if axis or shared_mask([Selection(view.node, mask.node), value]) is None:
                raise Unsupported
            new = value.whole
        elif value.ndim <= trailing and (index.adjacent or not axis or value.size == 1):
            new = value.node
        else:
            raise Unsupported
        chosen = build.broadcast(build.reshape(mask.node, mask.shape + (1,) * trailing), view.shape)
        overwrite(view, Tracer(build.apply("where", chosen, stretch(new, view.shape), view.node)))
    else:
        raise Unsupported


@implements(np.copyto)
def copyto(dst: Any, src: Any, casting: Any = "same_kind", where: Any = True) -> None:
    target, source = destination(dst), operand(src)
    dtype = common_dtype(target, source) if type(source) in WEAK else source.dtype
    if not np.can_cast(dtype, target.dtype, casting):
        raise TypeError(f"Cannot cast array data from {dtype!r} to {target.dtype!r} according to the rule {casting!r}")
    value = assigned(source, target.dtype, target.ndim)
    overwrite(target, value if where is True else select(astype(lift(where), bool, casting="safe"), value, target))


@implements(np.putmask)
def putmask(a: Any, /, mask: Any, values: Any) -> None:
    if lift(mask).shape == a.shape and (type(values) in WEAK or lift(values).shape == a.shape):
        copyto(a, values, "safe", astype(lift(mask), bool))
    else:
        mutate(np.putmask, a, mask, values)


def _in_place(function: Any) -> None:
    implements(function)(lambda target, /, *args, **kwargs: mutate(function, target, *args, **kwargs))


for _function in (np.put, np.place, np.put_along_axis, np.fill_diagonal, np.ndarray.sort, np.ndarray.partition):
    _in_place(_function)


@implements(np.take)
def take(a: Any, indices: Any, axis: int | None = None, *, mode: str = "raise") -> Tracer:
    a, indices = lift(a), lift(indices)
    a, axis = (a.ravel(), 0) if axis is None else (a, one_axis(axis, a.ndim))
    if indices.dtype.kind not in "iu" or indices.dtype == np.uint64 or not a.size:
        raise Unsupported
    if mode != "raise":
        wide, length = astype(indices, np.intp), a.shape[axis]
        indices = lift({"clip": np.clip(wide, 0, length - 1), "wrap": wide % length}[mode])
    taken = a[along(axis, indices)]
    return taken if is_lazy(taken) else result(taken.node)


@implements(np.take_along_axis)
def take_along_axis(arr: Any, indices: Any, axis: int | None = -1) -> Tracer:
    arr, axis = (arr.ravel(), 0) if axis is None else (arr, normalize_axis_index(axis, arr.ndim))
    if indices.ndim != arr.ndim or indices.dtype.kind not in "iu":
        raise Unsupported
    grid = call(np.indices, arr.shape, sparse=True)
    return lift(arr)[build.replaced(grid, axis, indices)]
