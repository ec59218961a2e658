"""Composites: functions that are a few lines of NumPy themselves, and fuse as those lines do."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from jitgraph.ir import build
from jitgraph.tracing.context import Unsupported, current
from jitgraph.tracing.dispatch import call, implements
from jitgraph.tracing.functions.elementwise import astype, common_dtype, operand, require, select
from jitgraph.tracing.functions.indexing import along
from jitgraph.tracing.handover import hand_over
from jitgraph.tracing.tracer import Tracer, is_traced, lift, rank

FEW_EDGES = 16
_COUNTS_VARY = "the length of what bincount returns depends on the data"


def _unwrapped(x: Tracer) -> Tracer:
    return x if x.ndim else x[()]


@implements(np.round, np.around)
def round_(a: Any, decimals: int = 0) -> Any:
    a, decimals = lift(a), operator.index(decimals)
    if a.dtype.kind in "iu" and decimals >= 0:
        # Whether the array itself comes back depends on the version of NumPy.
        probe = np.zeros(1, a.dtype)
        return _unwrapped(a if probe.round() is probe else a.copy("K"))
    if a.dtype.kind not in "iuf" or a.dtype.char == "e" or abs(decimals) > 22:
        raise Unsupported
    if decimals == 0:
        return np.rint(a)
    scale = 10.0 ** abs(decimals)
    return astype(np.rint(a * scale) / scale if decimals > 0 else np.rint(a / scale) * scale, a.dtype, copy=False)


@implements(np.fix)
def fix(x: Any) -> Any:
    return np.trunc(lift(x))


@implements(np.nan_to_num)
def nan_to_num(x: Any, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Tracer:
    if lift(x).dtype.kind == "c":
        raise Unsupported
    x = call(np.array, x, copy=copy)
    if x.dtype.kind == "f":
        limits = np.finfo(x.dtype)
        places = np.isnan(x), x == np.inf, x == -np.inf
        fills = nan, limits.max if posinf is None else posinf, limits.min if neginf is None else neginf
        for place, fill in zip(places, fills):
            np.copyto(x, fill, where=place)
    return _unwrapped(x)


@implements(np.isposinf)
def isposinf(x: Any) -> Any:
    return np.isinf(x) & ~np.signbit(x)


@implements(np.isneginf)
def isneginf(x: Any) -> Any:
    return np.isinf(x) & np.signbit(x)


@implements(np.isclose)
def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    x, y = operand(a), operand(b)
    y = astype(y, common_dtype(y, 1.0), copy=False) if is_traced(y) else y * 1.0
    close = ((abs(x - y) <= atol + rtol * abs(y)) & np.isfinite(y)) | (x == y)
    return close | (np.isnan(x) & np.isnan(y)) if equal_nan else close


@implements(np.allclose)
def allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> bool:
    return bool(isclose(a, b, rtol, atol, equal_nan).all())


@implements(np.array_equal)
def array_equal(a1: Any, a2: Any) -> bool:
    a1, a2 = lift(a1), lift(a2)
    return a1.shape == a2.shape and bool((a1 == a2).all())


@implements(np.select)
def select_first(condlist: Any, choicelist: Any, default: Any = 0) -> Tracer:
    conditions, choices = [lift(condition) for condition in condlist], [operand(x) for x in (*choicelist, default)]
    if len(conditions) != len(choices) - 1 or {condition.dtype.kind for condition in conditions} != {"b"}:
        raise Unsupported
    dtype = common_dtype(*choices)
    candidates = [astype(lift(choice), dtype, casting="same_kind") for choice in choices[:-1]]
    chosen = astype(lift(choices[-1]), dtype)
    for condition, candidate in zip(reversed(conditions), reversed(candidates)):
        chosen = select(condition, candidate, chosen)
    return chosen


@implements(np.choose)
def choose(a: Any, choices: Any) -> Tracer:
    a, options = lift(a), [operand(choice) for choice in choices]
    if a.dtype.kind not in "biu" or a.dtype == np.uint64 or not 0 < len(options) <= FEW_EDGES:
        raise Unsupported
    if is_traced(choices) and not choices.dtype.isnative:
        raise Unsupported
    dtype = common_dtype(*options)
    options = [astype(lift(option), dtype, copy=False) for option in options]
    a = require(a, (a >= 0) & (a < len(options)), ValueError, "invalid entry in choice array")
    return _unwrapped(select_first([a == position for position in range(len(options))], options, options[0]))


@implements(np.piecewise)
def piecewise(x: Any, condlist: Any, funclist: Any) -> Tracer:
    x = lift(x)
    is_single = x.ndim == 1 and rank(condlist) == 1  # with more axes, NumPy takes each row for a condition
    conditions = [astype(lift(condition), bool) for condition in ([condlist] if is_single else condlist)]
    if not (x.ndim and conditions) or any(condition.shape != x.shape for condition in conditions):
        raise Unsupported
    if len(funclist) == len(conditions) + 1:
        conditions.append(~np.any(lift(conditions), axis=0))
    pieces = np.zeros_like(x)
    for condition, piece in zip(conditions, funclist, strict=True):
        pieces[condition] = piece(x[condition]) if callable(piece) else piece
    return pieces


@implements(np.digitize)
def digitize(x: Any, bins: Any, right: bool = False) -> Any:
    x, bins = lift(x), lift(bins)
    if bins.ndim != 1 or not 0 < bins.size <= FEW_EDGES or common_dtype(x, bins).kind == "c":
        raise Unsupported
    if current().sources(bins.node):
        raise Unsupported
    edges = bins.concrete("")
    if not (edges[1:] > edges[:-1]).all() or np.isnan(edges).any():
        raise Unsupported
    x = astype(x, np.result_type(x.dtype, edges.dtype))
    return sum(astype(~(x <= edge if right else x < edge), np.intp) for edge in edges.astype(x.dtype))


@implements(np.bincount)
def bincount(x: Any, /, weights: Any = None, minlength: int = 0) -> Any:
    x, minlength = lift(x), operator.index(minlength)
    if weights is None and x.ndim == 1 and x.size and x.dtype.kind in "iu" and x.dtype != np.uint64:
        if x.dtype.kind == "u" and minlength > np.iinfo(x.dtype).max:
            return Tracer(build.histogram(x.node, minlength))
        if not minlength:
            low, high = lift([x.min(), x.max()]).concrete(_COUNTS_VARY).tolist()
            if low < 0:
                raise ValueError("'list' argument must have no negative elements")
            return Tracer(build.histogram(x.node, high + 1))
    # With a `minlength`, the caller most likely knows that no value exceeds it. Each run checks that.
    reason = "" if minlength else _COUNTS_VARY
    return hand_over(np.bincount, (x, weights, minlength), {}, breaks=reason)


@implements(np.sinc)
def sinc(x: Any) -> Any:
    angle: Any = lift(x) * np.pi
    angle = select(angle, angle, np.finfo(angle.dtype).eps)
    return np.sin(angle) / angle


@implements(np.polyval)
def polyval(p: Any, x: Any) -> Any:
    x = lift(x)
    value = np.zeros_like(x)
    for coefficient in lift(p):
        value = value * x + coefficient
    return value


@implements(np.diff)
def diff(a: Any, n: int = 1, axis: int = -1, prepend: Any = ..., append: Any = ...) -> Tracer:
    a = lift(a)
    if n <= 0 or not a.ndim:
        raise Unsupported
    axis = normalize_axis_index(axis, a.ndim)
    if prepend is not ... or append is not ...:
        parts = [lift(part) for part in (prepend, a, append) if part is not ...]
        slab = build.replaced(a.shape, axis, 1)
        a = np.concatenate([part if part.ndim else np.broadcast_to(part, slab) for part in parts], axis)
    for _ in range(n):
        later, earlier = a[along(axis, slice(1, None))], a[along(axis, slice(-1))]
        a = later != earlier if a.dtype.kind == "b" else later - earlier
    return a


@implements(np.gradient)
def gradient(f: Any, *varargs: Any, axis: Any = None, edge_order: int = 1) -> Any:
    f = lift(f)
    axes = range(f.ndim) if axis is None else normalize_axis_tuple(axis, f.ndim)
    spacings = varargs * len(axes) if len(varargs) == 1 else varargs or (1.0,) * len(axes)
    is_uniform = len(spacings) == len(axes) and not any(map(rank, spacings))
    if edge_order != 1 or not is_uniform or f.dtype.kind == "b" or any(f.shape[place] < 2 for place in axes):
        raise Unsupported
    f = astype(f, float) if f.dtype.kind in "iu" else f
    slopes = []
    for place, spacing in zip(axes, spacings):
        # Repeating the edge turns the central difference into the one-sided one, which spans half the distance.
        padded = Tracer(build.pad(f.node, place, 1, 1, "edge"), f.in_order)
        rise = padded[along(place, slice(2, None))] - padded[along(place, slice(-2))]
        dtype = common_dtype(rise, operand(spacing))
        inside = build.full(build.replaced((1,) * f.ndim, place, f.shape[place] - 2), True, np.dtype(bool))
        is_inside = Tracer(build.pad(inside, place, 1, 1, "constant", build.full((), False, inside.dtype)), True)
        run = select(is_inside, astype(lift(2.0 * spacing), dtype), astype(lift(spacing), dtype))
        slopes.append(astype(rise / run, f.dtype))
    return slopes[0] if len(slopes) == 1 else tuple(slopes)


@implements(np.unravel_index)
def unravel_index(indices: Any, shape: Any) -> tuple[Any, ...]:
    flat, lengths = lift(indices), [operator.index(length) for length in np.atleast_1d(shape)]
    if flat.dtype.kind not in "iu" or min(lengths, default=0) <= 0 or math.prod(lengths) > np.iinfo(np.intp).max:
        raise Unsupported
    flat = astype(flat, np.intp)
    flat = require(flat, (flat >= 0) & (flat < math.prod(lengths)), ValueError, "index is out of bounds")
    pitches = build.contiguous_strides(tuple(lengths))
    return tuple(flat // pitch % length for pitch, length in zip(pitches, lengths))
