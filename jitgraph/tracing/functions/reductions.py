"""Reductions, and the statistics that are built from them."""

from __future__ import annotations

import functools
from math import prod
from typing import Any

import numpy as np

from jitgraph.ir import Node, Shape, build
from jitgraph.tracing.context import Unsupported, current
from jitgraph.tracing.dispatch import implements
from jitgraph.tracing.functions.elementwise import astype, require, select, stretch
from jitgraph.tracing.functions.indexing import one_axis, several_axes
from jitgraph.tracing.selection import is_lazy
from jitgraph.tracing.tracer import Tracer, lift, rank, result

_FOLDS: dict[np.ufunc, str] = {
    np.add: "add",
    np.multiply: "multiply",
    np.minimum: "minimum",
    np.maximum: "maximum",
    np.logical_and: "minimum",
    np.logical_or: "maximum",
}
_FEW = 16  # elements, which a kernel folds in passing


class Domain:
    """What a reduction runs over: `axes` of `whole`, and of those only the elements that `included` marks."""

    def __init__(self, a: Any, axis: Any, keepdims: bool, where: Any = True) -> None:
        a = lift(a)
        axes = tuple(range(a.ndim)) if axis is None else several_axes(axis, a.ndim)
        self.included: Tracer | None = None
        self.shape: Shape
        if is_lazy(a) and 0 in axes and where is True and not keepdims:
            self.whole, self.included = Tracer(a.whole, in_order=False), Tracer(a.stretched_mask())
            leading = a.chosen.ndim
            self.axes = (*range(leading), *[axis + leading - 1 for axis in axes if axis])
        else:
            self.whole, self.axes = a, axes
            if where is not True:
                self.included = Tracer(stretch(astype(lift(where), bool, casting="safe").node, a.shape))
        lengths = enumerate(self.whole.shape)
        self.shape = tuple([1 if axis in self.axes else n for axis, n in lengths if keepdims or axis not in self.axes])
        self.length = prod(self.whole.shape[axis] for axis in self.axes)

    def fold(self, ufunc: np.ufunc, values: Tracer, dtype: Any = None) -> Tracer:
        """Reduce `values`, which have the shape of `whole`, and keep the axes."""
        values = astype(values, _result_dtype(ufunc, values.dtype, dtype), copy=False)
        if self.included is not None:
            values = select(self.included, values, _neutral(ufunc, values.dtype))
        if self.length > _FEW:
            current().spend("reductions")
        if not self.length:
            shape = tuple([1 if axis in self.axes else length for axis, length in enumerate(values.shape)])
            return Tracer(build.full(shape, _neutral(ufunc, values.dtype), values.dtype))
        if self.length == 1 and ufunc is np.add and values.dtype.kind in "fc":
            values = lift(values + 0)  # a sum starts from 0.0, so it is never -0.0
        return Tracer(build.reduce(_FOLDS[ufunc], values.node, self.axes))

    def count(self) -> Any:
        return self.length if self.included is None else self.fold(np.add, self.included)

    def finish(self, folded: Tracer) -> Tracer:
        return result(build.reshape(folded.node, self.shape), self.whole.in_order or len(self.shape) < 2)

    def without_nans(self) -> Domain:
        if self.whole.dtype.kind in "fc":
            present = lift(~np.isnan(self.whole))
            self.included = present if self.included is None else lift(self.included & present)
        return self

    def mean(self, dtype: Any = None) -> Tracer:
        own = self.whole.dtype
        if own.char in "eFDG" or (dtype is not None and np.dtype(dtype).char not in "fd"):
            raise Unsupported
        if dtype is None and own.kind != "f":  # small integers add up exactly, and faster, as integers
            total = astype(self.fold(np.add, self.whole, None if own.itemsize <= 2 else float), float)
        else:
            total = self.fold(np.add, self.whole, dtype)
        return astype(total / self.count(), total.dtype, copy=False)

    def variance(self, dtype: Any, ddof: Any) -> Tracer:
        if rank(ddof):
            raise Unsupported
        deviations = self.whole - self.mean(dtype)
        total, count = self.fold(np.add, deviations * deviations, dtype), self.count()
        freedom = max(count - ddof, 0) if type(count) is int else np.maximum(count - ddof, 0)
        return astype(total / freedom, total.dtype, copy=False)


@functools.lru_cache(maxsize=512)
def _result_dtype(ufunc: np.ufunc, own: np.dtype, asked: Any) -> np.dtype:
    return ufunc.reduce(np.zeros(1, own), dtype=asked).dtype


def _neutral(ufunc: np.ufunc, dtype: np.dtype) -> Any:
    if ufunc.identity is not None:
        return dtype.type(ufunc.identity)
    if dtype.kind == "c":
        raise Unsupported
    if dtype.kind in "iu":
        return dtype.type(np.iinfo(dtype).max if ufunc is np.minimum else np.iinfo(dtype).min)
    return dtype.type(ufunc is np.minimum if dtype.kind == "b" else np.inf if ufunc is np.minimum else -np.inf)


@implements("reduce")
def reduce(
    ufunc: np.ufunc,
    array: Any,
    axis: Any = 0,
    dtype: Any = None,
    *,
    keepdims: bool = False,
    initial: Any = ...,
    where: Any = True,
) -> Tracer:
    needs_element = ufunc.identity is None and initial is ...
    if initial is not ... and (initial is None or rank(initial)):
        raise Unsupported
    if ufunc not in _FOLDS or (needs_element and where is not True) or (axis is not None and not rank(array)):
        raise Unsupported
    domain = Domain(array, axis, keepdims, where)
    folded = domain.fold(ufunc, domain.whole, dtype)
    if needs_element:
        message = f"zero-size array to reduction operation {ufunc.__name__} which has no identity"
        if not domain.length:
            raise ValueError(message)
        if domain.included is not None:
            folded = require(folded, domain.fold(np.logical_or, domain.included), ValueError, message)
    if initial is not ...:
        folded = ufunc(folded, astype(lift(initial, folded.dtype), folded.dtype))
    return domain.finish(folded)


def _totals(ufunc: np.ufunc, function: Any, skipping_nans: Any) -> None:
    @implements(function)
    def total(
        a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False, initial: Any = ..., where: Any = True
    ) -> Tracer:
        return reduce(ufunc, a, axis, dtype, keepdims=keepdims, initial=initial, where=where)

    @implements(skipping_nans)
    def nan_total(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Tracer:
        domain = Domain(a, axis, keepdims).without_nans()
        return domain.finish(domain.fold(ufunc, domain.whole, dtype))


def _extremes(ufunc: np.ufunc, *functions: Any) -> None:
    @implements(*functions)
    def extreme(a: Any, axis: Any = None, *, keepdims: bool = False, initial: Any = ..., where: Any = True) -> Tracer:
        return reduce(ufunc, a, axis, keepdims=keepdims, initial=initial, where=where)


def _nan_extremes(ufunc: np.ufunc, function: Any) -> None:
    @implements(function)
    def nan_extreme(a: Any, axis: Any = None, *, keepdims: bool = False) -> Tracer:
        a = lift(a)
        if a.dtype.kind in "biu" or not a.size:
            return reduce(ufunc, a, axis, keepdims=keepdims)
        domain = Domain(a, axis, keepdims).without_nans()
        assert domain.included is not None
        has_number = domain.fold(np.logical_or, domain.included)
        return domain.finish(select(has_number, domain.fold(ufunc, domain.whole), np.nan))


def _positions(function: Any) -> None:
    @implements(function)
    def position(a: Any, axis: int | None = None, *, keepdims: bool = False) -> Tracer:
        a = lift(a)
        node: Node = build.reshape(a.node, (a.size,)) if axis is None else a.node
        along = one_axis(0 if axis is None else axis, node.ndim)
        if not node.shape[along]:
            raise ValueError(f"attempt to get {function.__name__} of an empty sequence")
        return result(build.reshape(build.reduce(function.__name__, node, [along]), Domain(a, axis, keepdims).shape))


_totals(np.add, np.sum, np.nansum)
_totals(np.multiply, np.prod, np.nanprod)
_extremes(np.minimum, np.min, np.amin)
_extremes(np.maximum, np.max, np.amax)
_extremes(np.logical_and, np.all)
_extremes(np.logical_or, np.any)
_nan_extremes(np.minimum, np.nanmin)
_nan_extremes(np.maximum, np.nanmax)
_positions(np.argmin)
_positions(np.argmax)


@implements(np.ptp)
def ptp(a: Any, axis: Any = None, *, keepdims: bool = False) -> Tracer:
    return reduce(np.maximum, a, axis, keepdims=keepdims) - reduce(np.minimum, a, axis, keepdims=keepdims)


@implements(np.count_nonzero)
def count_nonzero(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    count = reduce(np.add, astype(lift(a), bool), axis, np.intp, keepdims=keepdims)
    gives_python_int = axis is None and not keepdims and type(np.count_nonzero(0)) is int  # before NumPy 2.3
    return int(count) if gives_python_int else count


@implements(np.mean)
def mean(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False, where: Any = True) -> Tracer:
    domain = Domain(a, axis, keepdims, where)
    return domain.finish(domain.mean(dtype))


@implements(np.var)
def var(
    a: Any, axis: Any = None, dtype: Any = None, *, ddof: Any = 0, keepdims: bool = False, where: Any = True
) -> Tracer:
    domain = Domain(a, axis, keepdims, where)
    return domain.finish(domain.variance(dtype, ddof))


@implements(np.std)
def std(
    a: Any, axis: Any = None, dtype: Any = None, *, ddof: Any = 0, keepdims: bool = False, where: Any = True
) -> Any:
    return np.sqrt(var(a, axis, dtype, ddof=ddof, keepdims=keepdims, where=where))


@implements(np.nanmean)
def nanmean(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Tracer:
    domain = Domain(a, axis, keepdims).without_nans()
    return domain.finish(domain.mean(dtype))


@implements(np.nanvar)
def nanvar(a: Any, axis: Any = None, *, ddof: Any = 0, keepdims: bool = False) -> Tracer:
    domain = Domain(a, axis, keepdims).without_nans()
    variance = domain.variance(None, ddof)
    return domain.finish(
        select(domain.count() > ddof, variance, np.nan) if domain.whole.dtype.kind == "f" else variance
    )


@implements(np.nanstd)
def nanstd(a: Any, axis: Any = None, *, ddof: Any = 0, keepdims: bool = False) -> Any:
    return np.sqrt(nanvar(a, axis, ddof=ddof, keepdims=keepdims))


@implements(np.average)
def average(a: Any, axis: Any = None, weights: Any = None, *, keepdims: bool = False) -> Tracer:
    axis = tuple(axis) if type(axis) is list else axis
    if weights is None:
        return mean(a, axis, keepdims=keepdims)
    a, weights = lift(a), lift(weights)
    if weights.shape != a.shape:
        if type(axis) is not int or weights.shape != (a.shape[axis],):
            raise Unsupported
        weights = weights.reshape(build.replaced((1,) * a.ndim, axis % a.ndim, weights.size))
    dtype = np.result_type(a.dtype, weights.dtype, *[np.float64] * (a.dtype.kind in "biu"))
    scale = reduce(np.add, weights, axis, dtype, keepdims=keepdims)
    scale = require(scale, scale != 0, ZeroDivisionError, "Weights sum to zero, can't be normalized")
    return reduce(np.add, np.multiply(a, weights, dtype=dtype), axis, keepdims=keepdims) / scale


@implements(np.linalg.norm)
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    x = lift(x)
    x = x if x.dtype.kind in "fc" else astype(x, float)
    count = x.ndim if axis is None else len(several_axes(axis, x.ndim))
    if x.dtype.char not in "fd" or (axis is not None and count not in (1, 2)):
        raise Unsupported
    if ord is None or (ord, count) in ((2, 1), ("fro", 2)):
        return np.sqrt(reduce(np.add, x * x, axis, keepdims=keepdims))
    folds = {1: np.add, np.inf: np.maximum, -np.inf: np.minimum}
    if count != 1 or ord not in folds or not x.size:
        raise Unsupported
    return reduce(folds[ord], abs(x), axis, keepdims=keepdims)
