"""Views: the same elements in another shape or order."""

from __future__ import annotations

import itertools
import operator
from math import prod
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from jitgraph.ir import Shape, build
from jitgraph.tracing.context import Unsupported, abandon
from jitgraph.tracing.dispatch import implements
from jitgraph.tracing.functions.elementwise import broadcast_shapes, in_layout, stretch
from jitgraph.tracing.functions.indexing import ALL, along, several_axes
from jitgraph.tracing.tracer import Tracer, is_traced, lift, rank
from jitgraph.tracing.views import Reshaped, Stretched, Transposed, Windowed


def integers(value: Any) -> Shape:
    """An integer, or a sequence of them, as a tuple."""
    items = tuple(value) if type(value) in (tuple, list, range) or rank(value) else (value,)
    if bool in map(type, items):  # few of NumPy's functions take one
        raise Unsupported
    return tuple(map(operator.index, items))


def _array(a: Any) -> Tracer:
    """`lift`, for the functions that call a method of their argument: those of a scalar return a scalar."""
    if getattr(a, "is_scalar", False):
        raise Unsupported
    return lift(a)


def _without_units(shape: Shape) -> list[int]:
    return [length for length in shape if length != 1]


def _index_order(a: Tracer, order: str | None) -> str:
    """Reduce "A" and "K", which follow the layout, to "C" or "F"."""
    if order in ("C", "F", None):
        return order or "C"
    layout = a.layout()
    if order not in ("A", "K") or not (layout and (layout.c_contiguous or layout.f_contiguous)):
        abandon(f"order={order!r} depends on the layout that NumPy would give an array")
    return "C" if layout.c_contiguous else "F"


@implements(np.reshape)
def reshape(a: Any, /, shape: Any, order: str | None = "C", *, copy: Any = None) -> Tracer:
    if is_traced(a) and getattr(a, "is_scalar", False) and not integers(shape):
        return a
    if order == "K":
        raise ValueError("order 'K' is not permitted for reshaping")
    a, wanted = lift(a), integers(shape)
    known = prod(length for length in wanted if length >= 0)
    shape = tuple([length if length >= 0 else a.size // max(known, 1) for length in wanted])
    unknown = sum(length < 0 for length in wanted)
    if prod(shape) != a.size or unknown > 1 or (unknown and not known):
        raise ValueError(f"cannot reshape array of size {a.size} into shape {wanted}")
    if _index_order(a, order) == "F":
        return transpose(reshape(transpose(a), shape[::-1], copy=copy))
    step = Reshaped(shape)
    if copy:
        return Tracer(step.read(a.node))
    is_dense = a.buffer.dense and a.buffer.origin is None and not a.steps
    if is_dense or _without_units(shape) == _without_units(a.shape) or a.layout(step):
        return a.viewed(step)
    if copy is not None:
        abandon("reshape is refused a copy that it may need")
    if a.layout_is_known:
        return Tracer(step.read(a.node))
    return Tracer(step.read(a.node), in_order=False).may_alias(a)


@implements(np.ravel)
def ravel(a: Any, order: str | None = "C") -> Tracer:
    a = lift(a)
    return in_layout(transpose(a) if _index_order(a, order) == "F" else a, "C").viewed(Reshaped((a.size,)))


@implements(np.ndarray.flatten)
def flatten(a: Any, order: str | None = "C") -> Tracer:
    return Tracer(ravel(a, order).node)


@implements(np.transpose)
def transpose(a: Any, axes: Any = None) -> Tracer:
    if getattr(a, "is_scalar", False) and axes is None:
        return a
    a = _array(a)
    axes = tuple(range(a.ndim))[::-1] if axes is None else normalize_axis_tuple(integers(axes), a.ndim)
    if len(axes) != a.ndim:
        raise ValueError(f"axes {axes} don't match an array of shape {a.shape}")
    return a.viewed(Transposed(axes))


@implements(np.swapaxes)
def swapaxes(a: Any, axis1: int, axis2: int) -> Tracer:
    a = lift(a)
    axes = list(range(a.ndim))
    first, second = normalize_axis_index(axis1, a.ndim), normalize_axis_index(axis2, a.ndim)
    axes[first], axes[second] = second, first
    return transpose(a, axes)


@implements(np.matrix_transpose, np.linalg.matrix_transpose)
def matrix_transpose(x: Any, /) -> Tracer:
    return swapaxes(x, -1, -2)


@implements(np.moveaxis)
def moveaxis(a: Any, source: Any, destination: Any) -> Tracer:
    a = _array(a)
    moved = dict(zip(normalize_axis_tuple(destination, a.ndim), normalize_axis_tuple(source, a.ndim), strict=True))
    staying = (axis for axis in range(a.ndim) if axis not in moved.values())
    return transpose(a, [moved[place] if place in moved else next(staying) for place in range(a.ndim)])


@implements(np.rollaxis)
def rollaxis(a: Any, axis: int, start: int = 0) -> Tracer:
    axis, start = normalize_axis_index(axis, a.ndim), start + a.ndim if start < 0 else start
    if not 0 <= start <= a.ndim:
        raise Unsupported
    return moveaxis(a, axis, start - (axis < start))


@implements(np.expand_dims)
def expand_dims(a: Any, axis: Any) -> Tracer:
    a, added = lift(a), integers(axis)
    ndim = a.ndim + len(added)
    added, lengths = normalize_axis_tuple(added, ndim), iter(a.shape)
    return a.viewed(Reshaped(tuple([1 if place in added else next(lengths) for place in range(ndim)])))


@implements(np.squeeze)
def squeeze(a: Any, axis: Any = None) -> Tracer:
    if getattr(a, "is_scalar", False) and axis is None:
        return a
    a = _array(a)
    units = [place for place, length in enumerate(a.shape) if length == 1]
    dropped = units if axis is None else several_axes(axis, a.ndim)
    if not set(dropped) <= set(units):
        raise ValueError(f"cannot squeeze axis {axis} of an array of shape {a.shape}")
    shape = tuple([length for place, length in enumerate(a.shape) if place not in dropped])
    return a.viewed(Reshaped(shape)) if dropped else a


def at_least(ndim: int, a: Any) -> Tracer:
    """`a` with leading axes of length 1."""
    a = lift(a)
    return a if a.ndim >= ndim else a.viewed(Reshaped((1,) * (ndim - a.ndim) + a.shape))


def _one_or_all(arrays: list[Tracer]) -> Any:
    return arrays[0] if len(arrays) == 1 else tuple(arrays)


@implements(np.atleast_1d)
def atleast_1d(*arrays: Any) -> Any:
    return _one_or_all([at_least(1, a) for a in arrays])


@implements(np.atleast_2d)
def atleast_2d(*arrays: Any) -> Any:
    return _one_or_all([at_least(2, a) for a in arrays])


@implements(np.atleast_3d)
def atleast_3d(*arrays: Any) -> Any:
    return _one_or_all([a if a.ndim > 2 else expand_dims(at_least(2, a), 2) for a in map(lift, arrays)])


@implements(np.broadcast_to, creates=True)
def broadcast_to(array: Any, shape: Any) -> Tracer:
    array, shape = lift(array), integers(shape)
    if min(shape, default=0) < 0:
        raise ValueError("all elements of broadcast shape must be non-negative")
    stretch(array.node, shape)
    return array.viewed(Stretched(shape))


def _stretched(a: Tracer, shape: Shape) -> Tracer:
    return a if a.shape == shape else a.viewed(Stretched(shape))


@implements(np.broadcast_arrays)
def broadcast_arrays(*args: Any) -> tuple[Tracer, ...]:
    arrays = [lift(a) for a in args]
    shape = broadcast_shapes([a.shape for a in arrays])
    return tuple(at_least(len(shape), a) if a.size == prod(shape) > 0 else _stretched(a, shape) for a in arrays)


@implements(np.flip)
def flip(m: Any, axis: Any = None) -> Tracer:
    m = lift(m)
    axes = range(m.ndim) if axis is None else normalize_axis_tuple(axis, m.ndim)
    return m[tuple([slice(None, None, -1) if place in axes else ALL for place in range(m.ndim)])]


implements(np.flipud)(lambda m: flip(m, 0))
implements(np.fliplr)(lambda m: flip(m, 1))


@implements(np.rot90)
def rot90(m: Any, k: int = 1, axes: Any = (0, 1)) -> Tracer:
    m = lift(m)
    first, second = normalize_axis_tuple(axes, m.ndim)
    turns = operator.index(k) % 4
    flipped = flip(m, [(), second, (first, second), first][turns])
    return swapaxes(flipped, first, second) if turns % 2 else flipped


@implements(np.lib.stride_tricks.sliding_window_view)
def sliding_window_view(x: Any, window_shape: Any, axis: Any = None) -> Tracer:
    x, lengths = lift(x), integers(window_shape)
    axes = range(x.ndim) if axis is None else normalize_axis_tuple(axis, x.ndim, allow_duplicate=True)
    if len(axes) != len(lengths) or not lengths or 0 in lengths:
        raise Unsupported
    for place, length in zip(axes, lengths):
        if not 0 < length <= x.shape[place]:
            raise ValueError(f"a window of {length} does not fit in an axis of length {x.shape[place]}")
        x = x.viewed(Windowed(place, length))
    return x


@implements(np.lib.stride_tricks.as_strided)
def as_strided(x: Any, shape: Any = None, strides: Any = None, subok: bool = False, writeable: bool = True) -> Tracer:
    """Blocks and windows: each new axis must walk along one old axis, and stay inside it."""
    x = lift(x)
    shape, strides = x.shape if shape is None else integers(shape), integers(strides or ())
    if not (layout := x.layout()) or len(strides) != len(shape) or min(shape, default=0) <= 0 or not x.size:
        abandon("as_strided is applied to memory of unknown layout")
    walks: list[list[tuple[int, int]]] = [[] for _ in x.shape]  # for each old axis, the (step, new axis) along it
    for new, (length, stride) in enumerate(zip(shape, strides)):
        if length > 1 and stride:
            fits = [(stride // own, old) for old, own in enumerate(layout.strides) if own and stride % own == 0]
            step, old = min([fit for fit in fits if fit[0] > 0 and x.shape[fit[1]] > 1], default=(0, 0))
            walks[old].append((step, new))
    view = x
    for old, walk in reversed(list(enumerate(walks))):
        walk.sort(reverse=True)
        reach = sum(step * (shape[new] - 1) for step, new in walk)
        if len(walk) > 2 or reach >= x.shape[old] or not all(step for step, _ in walk):
            abandon("as_strided takes a view that is neither blocks nor windows")
        view = view[along(old, slice(0, reach + 1, walk[0][0] if len(walk) == 1 else 1))]
        if len(walk) == 2:
            (outer, first), (inner, second) = walk
            if (outer, inner) == (shape[second], 1):
                view = view.viewed(Reshaped((*view.shape[:old], shape[first], outer, *view.shape[old + 1 :])))
            else:
                view = moveaxis(view.viewed(Windowed(old, inner * (shape[second] - 1) + 1)), -1, old + 1)
                view = view[(*along(old, slice(None, None, outer)), slice(None, None, inner))]
    order = [new for walk in walks for _, new in walk]
    view = transpose(view.viewed(Reshaped(tuple([shape[new] for new in order]))), np.argsort(order).tolist())
    view = view.viewed(Reshaped(tuple([length if new in order else 1 for new, length in enumerate(shape)])))
    return view if view.shape == shape and writeable else view.viewed(Stretched(shape))


@implements(np.array_split)
def array_split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[Tracer]:
    ary = lift(ary)
    axis = normalize_axis_index(axis, ary.ndim)
    if rank(indices_or_sections):
        cuts = [0, *integers(indices_or_sections), ary.shape[axis]]
    else:
        count = int(indices_or_sections)
        if count <= 0:
            raise ValueError("number sections must be larger than 0.")
        each, longer = divmod(ary.shape[axis], count)
        cuts = [part * each + min(part, longer) for part in range(count + 1)]
    return [ary[along(axis, slice(start, stop))] for start, stop in itertools.pairwise(cuts)]


@implements(np.split)
def split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[Tracer]:
    if not rank(indices_or_sections) and ary.shape[axis] % indices_or_sections:
        raise ValueError("array split does not result in an equal division")
    return array_split(ary, indices_or_sections, axis)


implements(np.hsplit)(lambda ary, indices_or_sections: split(ary, indices_or_sections, min(ary.ndim - 1, 1)))
implements(np.vsplit)(lambda ary, indices_or_sections: split(ary, indices_or_sections, 0 if ary.ndim > 1 else 1))
implements(np.dsplit)(lambda ary, indices_or_sections: split(ary, indices_or_sections, 2))


@implements(np.unstack)
def unstack(x: Any, /, *, axis: int = 0) -> tuple[Tracer, ...]:
    return tuple(moveaxis(x, axis, 0))


@implements(np.real)
def real(val: Any) -> Tracer:
    if not is_traced(val) or val.dtype.kind == "c":
        raise Unsupported
    return val


@implements(np.imag)
def imag(val: Any) -> Tracer:
    zeros = Tracer(build.full(real(val).shape, 0, val.dtype), val.in_order, val.is_scalar)
    zeros.is_writeable = False
    return zeros
