"""Reductions and scans. Unlike NumPy's, they keep the dtype of their input."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from jitgraph.graph import dtypes, shapes
from jitgraph.graph.building import (
    apply,
    as_tensor,
    either_name,
    fixed,
    integers,
    is_settled,
    is_symbolic,
    known,
    name_functions,
    one_axis,
)
from jitgraph.graph.dtypes import ANY, BOOL, FLOAT, INEXACT, INTEGER, NUMBER, REAL, as_dtype
from jitgraph.graph.shapes import Axes, Static, axes_of
from jitgraph.graph.tensors import Tensor

__all__ = [
    "arg_max", "arg_min", "argmax", "argmin", "clip_by_norm", "count_nonzero", "cumprod", "cumsum", "norm",
    "reduce_all", "reduce_any", "reduce_logsumexp", "reduce_max", "reduce_mean", "reduce_min", "reduce_prod",
    "reduce_std", "reduce_sum", "reduce_variance",
]  # fmt: skip

Fold = Callable[[Any, Axes], Any]
"""Reduces some axes of an array, and keeps them with length 1."""


class Reduction(Protocol):
    def __call__(
        self,
        input_tensor: Any,
        axis: Any = None,
        keepdims: bool | None = None,
        name: str | None = None,
        reduction_indices: Any = None,
        keep_dims: bool | None = None,
    ) -> Tensor: ...


def _reduced(shape: Static, axis: Any, keepdims: bool) -> Static:
    if shape is None:
        return () if axis is None and not keepdims else None
    axes = axes_of(axis, len(shape))
    return tuple([1 if i in axes else length for i, length in enumerate(shape) if keepdims or i not in axes])


def reduce(type: str, fold: Fold, x: Tensor, axis: Any, keepdims: Any, name: str | None, dtype: Any = None) -> Tensor:
    def compute(x: Any, axis: Any) -> Any:
        return fold(x, axes_of(axis, x.ndim)).reshape(_reduced(x.shape, axis, keepdims))

    if not is_symbolic(axis):
        axis = fixed(axis, "axis")
        return apply(type, lambda x: compute(x, axis), [x], _reduced(x.static, axis, keepdims), name, dtype=dtype)
    axes = integers(axis)
    if is_settled(items := known(axes)):
        shape = _reduced(x.static, items, keepdims)
    else:
        shape = (None,) * len(x.static) if keepdims and x.static is not None else None
    return apply(type, compute, [x], shape, name, dtype=dtype, deciding=[axes])


def _reduction(type: str, fold: Fold, kinds: str, dtype: Any = None) -> Reduction:
    def reduction(
        input_tensor: Any,
        axis: Any = None,
        keepdims: bool | None = None,
        name: str | None = None,
        reduction_indices: Any = None,
        keep_dims: bool | None = None,
    ) -> Tensor:
        axis, keepdims = either_name(axis, reduction_indices), either_name(keepdims, keep_dims)
        return reduce(type, fold, as_tensor(input_tensor, None, kinds), axis, keepdims, name, dtype)

    return reduction


def total(x: Any, axes: Axes) -> Any:
    return np.sum(x, axes, x.dtype, keepdims=True)


def mean(x: Any, axes: Axes) -> Any:
    count = math.prod(x.shape[axis] for axis in axes)
    if x.dtype.kind not in INTEGER:
        wide = np.promote_types(x.dtype, np.float32)
        return np.sum(x, axes, wide, keepdims=True) / count
    # The sum is taken in up to 64 bits, so that it does not overflow, and the quotient rounds towards zero.
    fits = count * int(np.iinfo(x.dtype).max) < 2**30
    summed, count = np.sum(x, axes, f"{x.dtype.kind}{4 if fits else 8}", keepdims=True), max(count, 1)
    return (summed if x.dtype.kind == "u" else np.where(summed < 0, summed + (count - 1), summed)) // count


def variance(x: Any, axes: Axes) -> Any:
    return mean(np.square(x - mean(x, axes)), axes)


def lowest(dtype: np.dtype) -> Any:
    return -np.inf if dtype.kind == "f" else np.iinfo(dtype).min


def _extreme(function: Callable[..., Any], identity: Callable[[np.dtype], Any]) -> Fold:
    def fold(x: Any, axes: Axes) -> Any:
        if x.size == 0:
            return np.full(_reduced(x.shape, list(axes), True), identity(x.dtype), x.dtype)
        return function(x, axes, keepdims=True)

    return fold


largest = _extreme(np.max, lowest)
smallest = _extreme(np.min, lambda dtype: np.inf if dtype.kind == "f" else np.iinfo(dtype).max)


def _log_sum_exp(x: Any, axes: Axes) -> Any:
    peak = largest(x, axes)
    peak = np.where(np.isfinite(peak), peak, 0)
    return np.log(total(np.exp(x - peak), axes)) + peak


reduce_sum = _reduction("Sum", total, NUMBER)
reduce_prod = _reduction("Prod", lambda x, axes: np.prod(x, axes, x.dtype, keepdims=True), NUMBER)
reduce_mean = _reduction("Mean", mean, NUMBER)
reduce_max = _reduction("Max", largest, REAL)
reduce_min = _reduction("Min", smallest, REAL)
reduce_all = _reduction("All", lambda x, axes: np.all(x, axes, keepdims=True), BOOL)
reduce_any = _reduction("Any", lambda x, axes: np.any(x, axes, keepdims=True), BOOL)
reduce_variance = _reduction("Variance", variance, FLOAT)
reduce_std = _reduction("Std", lambda x, axes: np.sqrt(variance(x, axes)), FLOAT)
reduce_logsumexp = _reduction("ReduceLogSumExp", _log_sum_exp, FLOAT)


def count_nonzero(
    input_tensor: Any,
    axis: Any = None,
    keepdims: bool | None = None,
    dtype: Any = dtypes.int64,
    name: str | None = None,
    reduction_indices: Any = None,
    keep_dims: bool | None = None,
) -> Tensor:
    def fold(x: Any, axes: Axes) -> Any:
        return np.sum(x != (b"" if x.dtype == object else 0), axes, keepdims=True)

    count = _reduction("CountNonzero", fold, ANY, as_dtype(dtype))
    return count(input_tensor, axis, keepdims, name, reduction_indices, keep_dims)


def norm(
    tensor: Any,
    ord: Any = "euclidean",
    axis: Any = None,
    keepdims: bool | None = None,
    name: str | None = None,
    keep_dims: bool | None = None,
) -> Tensor:
    """A vector norm over `axis`, or over all elements. Over two axes, only the Frobenius norm."""
    is_frobenius = ord in ("euclidean", "fro")
    if not is_frobenius and (isinstance(ord, str) or ord <= 0 or np.size(fixed(axis, "axis")) > 1):
        raise ValueError(f"ord={ord!r} is not supported over axis={axis}")

    def fold(x: Any, axes: Axes) -> Any:
        if is_frobenius or ord == 2:
            return np.sqrt(total(np.square(np.abs(x)), axes))
        return largest(np.abs(x), axes) if ord == np.inf else total(np.abs(x) ** ord, axes) ** (1 / ord)

    return _reduction("Norm", fold, INEXACT)(tensor, axis, keepdims, name or "norm", None, keep_dims)


def clip_by_norm(t: Any, clip_norm: Any, axes: Any = None, name: str | None = None) -> Tensor:
    x, axes = as_tensor(t, None, FLOAT), fixed(axes, "axes")

    def clip(x: Any, limit: Any) -> Any:
        return x * limit / np.maximum(np.sqrt(total(x * x, axes_of(axes, x.ndim))), limit)

    return apply("ClipByNorm", clip, [x, as_tensor(clip_norm, x.dtype)], x.static, name or "clip_by_norm")


def _position_of(type: str, function: Callable[..., Any]) -> Callable[..., Tensor]:
    def position(
        input: Any, axis: Any = None, name: str | None = None, dimension: Any = None, output_type: Any = dtypes.int64
    ) -> Tensor:
        x, axis = as_tensor(input, None, BOOL + REAL), one_axis(either_name(axis, dimension), default=0)
        shape = shapes.splice(x.static, axis)
        return apply(type, lambda x: function(x, axis), [x], shape, name, dtype=as_dtype(output_type))

    return position


argmax = arg_max = _position_of("ArgMax", np.argmax)
argmin = arg_min = _position_of("ArgMin", np.argmin)


def _scan(type: str, function: Callable[..., Any], identity: int) -> Callable[..., Tensor]:
    def scan(x: Any, axis: Any = 0, exclusive: bool = False, reverse: bool = False, name: str | None = None) -> Tensor:
        x = as_tensor(x, None, NUMBER)
        axis = one_axis(axis, x.static)

        def compute(x: Any) -> Any:
            rows = np.moveaxis(x, axis, 0)[:: -1 if reverse else 1]
            if exclusive:
                rows = np.concatenate([np.full_like(rows[:1], identity), rows[:-1]])
            return np.moveaxis(function(rows, 0, x.dtype)[:: -1 if reverse else 1], 0, axis)

        return apply(type, compute, [x], x.static, name)

    return scan


cumsum = _scan("Cumsum", np.cumsum, 0)
cumprod = _scan("Cumprod", np.cumprod, 1)

name_functions(globals())
