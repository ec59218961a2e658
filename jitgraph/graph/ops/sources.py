"""Operations that make a tensor: placeholders, constants, fills and ranges, and those that measure one."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from jitgraph.graph import dtypes, shapes
from jitgraph.graph.building import (
    alike,
    amount,
    apply,
    as_tensor,
    fixed,
    integers,
    is_symbolic,
    known,
    known_shape,
    snapshot,
)
from jitgraph.graph.dtypes import FLOAT, INTEGER, REAL, as_dtype
from jitgraph.graph.graphs import get_default_graph
from jitgraph.graph.tensors import Constant, Measure, Placeholder, Tensor, graph_of, unchanged

__all__ = [
    "constant", "convert_to_tensor", "eye", "fill", "lin_space", "linspace", "ones", "ones_like", "placeholder",
    "placeholder_with_default", "range", "rank", "shape", "size", "zeros", "zeros_like",
]  # fmt: skip


def placeholder(dtype: Any, shape: Any = None, name: str | None = None) -> Tensor:
    """A tensor that each run must be fed. None stands for any length, or as the whole shape for any rank."""
    with get_default_graph().building.changed(block=None, control_inputs=()):
        return Placeholder(as_dtype(dtype), shapes.as_static(shape)).place(name).outputs[0]


def placeholder_with_default(input: Any, shape: Any, name: str | None = None) -> Tensor:
    """A placeholder whose value is `input` in a run that does not feed it."""
    default, declared = as_tensor(input), shapes.as_static(shape)
    shapes.merge(declared, default.static, role="a placeholder and its default")
    return apply("PlaceholderWithDefault", unchanged, [default], declared, name)


def _spread(array: np.ndarray, shape: Any) -> np.ndarray:
    """The elements of `array` in `shape`, with the last repeated if there are too few."""
    lengths = tuple(np.atleast_1d(fixed(shape, "the shape")).astype(int))
    if array.size == 1:
        return np.full(lengths, array.reshape(()))
    missing = math.prod(lengths) - array.size
    if missing < 0 or (missing and not array.size):
        raise ValueError(f"{array.size} elements do not fit the shape {shapes.show(lengths)}")
    return np.concatenate([array.ravel(), array.ravel()[-1:].repeat(missing)]).reshape(lengths)


def constant(
    value: Any, dtype: Any = None, shape: Any = None, name: str | None = "Const", verify_shape: bool = False
) -> Tensor:
    """A copy of `value`, fixed in the graph."""
    if is_symbolic(value):
        raise TypeError("a constant cannot be made of tensors; use tf.stack or tf.convert_to_tensor")
    array = snapshot(value, dtype)
    if verify_shape and not shapes.covers(shapes.as_static(shape), array.shape):
        raise TypeError(f"expected the shape {shape}, but the value has {array.shape}")
    return Constant(array if shape is None else _spread(array, shape)).place(name).outputs[0]


def convert_to_tensor(value: Any, dtype: Any = None, name: str | None = None) -> Tensor:
    return as_tensor(value, dtype) if is_symbolic(value) else constant(value, dtype, name=name)


def fill(dims: Any, value: Any, name: str | None = None) -> Tensor:
    lengths, item = integers(dims), as_tensor(value)
    result = known_shape(lengths)

    def rule(item: shapes.Static) -> shapes.Static:
        shapes.with_rank(item, 0, "the value")
        return result

    return apply("Fill", np.broadcast_to, [item], rule, name, deciding=[lengths])


def _scalar(number: int, dtype: Any) -> np.ndarray:
    return np.array(b"", object) if as_dtype(dtype) is dtypes.string else np.array(number, as_dtype(dtype).dtype)


def zeros(shape: Any, dtype: Any = dtypes.float32, name: str | None = None) -> Tensor:
    return fill(shape, _scalar(0, dtype), name or "zeros")


def ones(shape: Any, dtype: Any = dtypes.float32, name: str | None = None) -> Tensor:
    return fill(shape, _scalar(1, dtype), name or "ones")


def _filled_like(number: int, value: Any, dtype: Any, name: str) -> Tensor:
    x = as_tensor(value)
    with graph_of([x]).as_default():
        return fill(shape(x), _scalar(number, dtype or x.dtype), name)


def zeros_like(tensor: Any, dtype: Any = None, name: str | None = None, optimize: bool = True) -> Tensor:
    return _filled_like(0, tensor, dtype, name or "zeros_like")


def ones_like(tensor: Any, dtype: Any = None, name: str | None = None, optimize: bool = True) -> Tensor:
    return _filled_like(1, tensor, dtype, name or "ones_like")


def eye(
    num_rows: Any,
    num_columns: Any = None,
    batch_shape: Any = None,
    dtype: Any = dtypes.float32,
    name: str | None = None,
) -> Tensor:
    batch = () if batch_shape is None else batch_shape
    lengths = integers([*batch, num_rows, num_rows if num_columns is None else num_columns])

    def compute(shape: list[int]) -> Any:
        return np.broadcast_to(np.eye(*shape[-2:], dtype=np.bool_), shape)

    return apply("Eye", compute, [], known_shape(lengths), name or "eye", dtype=as_dtype(dtype), deciding=[lengths])


def _steps(start: float, limit: float, delta: float) -> int:
    if delta == 0 or (limit - start) * delta < 0:
        raise ValueError(f"steps of {delta} do not lead from {start} to {limit}")
    is_exact = isinstance(limit - start + delta, int)  # a float would round large integers
    return int(-((start - limit) // delta)) if is_exact else math.ceil((limit - start) / delta)


def range(start: Any, limit: Any = None, delta: Any = 1, dtype: Any = None, name: str | None = None) -> Tensor:
    """Numbers from `start` up to but excluding `limit`, in the widest dtype of the three arguments."""
    given = (0, start, delta) if limit is None else (start, limit, delta)
    bounds = [as_tensor(value, None, INTEGER if dtype and as_dtype(dtype).is_integer else REAL) for value in given]
    for bound in bounds:
        shapes.with_rank(bound.static, 0, "each of start, limit and delta")
    result = as_dtype(dtype or max((bound.dtype for bound in bounds), key=lambda d: (d.is_floating, d.size)))
    values = [known(bound) for bound in bounds]

    def compute(start: float, limit: float, delta: float) -> Any:
        return np.arange(_steps(start, limit, delta)) * delta + start

    shape = (None if None in values else _steps(*values),)
    return apply("Range", compute, [], shape, name or "range", dtype=result, deciding=bounds)


def linspace(start: Any, stop: Any, num: Any, name: str | None = None) -> Tensor:
    ends, count = alike([start, stop], FLOAT), amount(num, "num")
    return apply("LinSpace", np.linspace, [], (known(count),), name, dtype=ends[0].dtype, deciding=[*ends, count])


lin_space = linspace


def _measure(type: str, function: Callable[[Any], Any], x: Tensor, result: Any, dtype: Any, name: str | None) -> Tensor:
    if shapes.is_complete(x.static):  # then the tensor itself need not be computed, nor a placeholder fed
        return Constant(snapshot(function(x.static), dtype)).place(name or type, graph_of([x])).outputs[0]
    op = Measure(type, [x], [(as_dtype(dtype), result)], lambda x: snapshot(function(x.shape), dtype))
    return op.place(name).outputs[0]


def shape(input: Any, name: str | None = None, out_type: Any = dtypes.int32) -> Tensor:
    """The shape that `input` has in a run, as a vector."""
    x = as_tensor(input)
    return _measure("Shape", list, x, (x.shape.rank,), out_type, name)


def size(input: Any, name: str | None = None, out_type: Any = dtypes.int32) -> Tensor:
    return _measure("Size", math.prod, as_tensor(input), (), out_type, name)


def rank(input: Any, name: str | None = None) -> Tensor:
    x = as_tensor(input)
    if x.static is not None:
        return Constant(snapshot(len(x.static))).place(name or "Rank", graph_of([x])).outputs[0]
    return _measure("Rank", len, x, (), dtypes.int32, name)
