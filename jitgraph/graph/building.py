"""What every operation is built with: conversion of its arguments, and `apply`."""

from __future__ import annotations

import inspect
import operator
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from jitgraph.graph import dtypes, shapes
from jitgraph.graph.dtypes import DType, as_dtype
from jitgraph.graph.operators import Operand
from jitgraph.graph.shapes import Rule, Static, TensorShape
from jitgraph.graph.tensors import Compute, Constant, Measure, Operation, Tensor
from jitgraph.tracing import convert

_SEQUENCES = (list, tuple)
_KINDS = {"b": "bool", "i": "integer", "u": "integer", "f": "floating-point", "c": "complex", "O": "string"}


def checking(compute: Compute, rule: Rule, count: int) -> Compute:
    """`compute`, after `rule` has accepted the shapes of its first `count` arguments."""
    passed = None  # an operation on the host comes here on every run, nearly always with the same shapes

    def checked(*arguments: Any) -> Any:
        nonlocal passed
        if (given := [array.shape for array in arguments[:count]]) != passed:
            rule(*given)
            passed = given
        return compute(*arguments)

    return checked


def apply(
    type: str,
    compute: Compute,
    inputs: Sequence[Tensor],
    shape: Static | Rule,
    name: str | None,
    *,
    dtype: DType | None = None,
    deciding: Sequence[Tensor] = (),
    on_host: bool = False,
) -> Tensor:
    """Defer `compute(*inputs, *deciding)`. Its result is cast to `dtype`, by default that of the first input.

    A rule for its `shape` is applied now, and again to each run's inputs, to check what was not known before.
    """
    if callable(shape):
        compute, shape = checking(compute, shape, len(inputs)), shape(*[x.static for x in inputs])
    results = [(dtype or inputs[0].dtype, shape)]
    op = Operation(type, [*inputs, *deciding], results, compute, deciding=len(deciding), on_host=on_host)
    return op.place(name).outputs[0]


def checked_array(value: Any, dtype: DType, role: str) -> np.ndarray:
    """`value` as an array of `dtype`, unless that would corrupt it."""
    if dtype is not dtypes.string:
        return convert(value, dtype.dtype, role)
    texts = np.array(value, object)
    if not all(isinstance(text, (str, bytes)) for text in texts.flat):
        raise TypeError(f"{role} must be text or bytes")
    encoded = [text.encode() if isinstance(text, str) else bytes(text) for text in texts.flat]
    return np.array(encoded, object).reshape(texts.shape)


def _first_item(value: Any) -> Any:
    while isinstance(value, _SEQUENCES) and value:
        value = value[0]
    return value


def snapshot(value: Any, dtype: Any = None) -> np.ndarray:
    """A copy of `value` with TensorFlow's default types: Python's numbers become int32 and float32."""
    if value is None:
        raise TypeError("None cannot be a tensor; is an argument or a return statement missing?")
    if isinstance(value, TensorShape):
        value = np.array([operator.index(length) for length in value], np.int32)
    array, first = np.asarray(value), _first_item(value)
    is_typed = isinstance(first, (np.ndarray, np.generic))
    if dtype is not None:
        dtype = as_dtype(dtype)
        if array.size and array.dtype.kind == "f" and not (is_typed or dtype.kind in dtypes.INEXACT):
            raise TypeError(f"expected {dtype.name}, but got a Python float; use an integer, or tf.cast to a float")
    elif array.dtype == object and not all(isinstance(item, (str, bytes)) for item in array.flat):
        raise TypeError(f"a tensor must hold only numbers or only text, and this {type(value).__name__} does not")
    elif is_typed or array.dtype.kind not in "if":
        dtype = as_dtype(first.dtype if is_typed and first.dtype.kind == array.dtype.kind else array.dtype)
    elif array.dtype.kind == "f":
        dtype = dtypes.float32
    else:
        dtype = dtypes.int32 if np.array_equal(array, array.astype(np.int32)) else dtypes.int64
    return np.array(checked_array(value if dtype is dtypes.string else array, dtype, "a constant"), order="C")


def _first_operand(value: Any) -> Operand | None:
    if isinstance(value, Operand):
        return value
    if isinstance(value, _SEQUENCES):
        for item in value:
            if not isinstance(item, (int, float)) and (found := _first_operand(item)) is not None:
                return found
    return None


def is_symbolic(value: Any) -> bool:
    return _first_operand(value) is not None


def as_tensor(value: Any, dtype: Any = None, kinds: str = dtypes.ANY) -> Tensor:
    """An argument as a tensor. Plain data becomes a literal, which joins the graph of the operation that uses it."""
    if isinstance(value, Operand):
        result = value.as_tensor()
    elif is_symbolic(value):
        result = stacked(value, 0, "packed")
    else:
        result = Constant(snapshot(value, dtype)).outputs[0]
    if dtype is not None and result.dtype is not as_dtype(dtype):
        expected = as_dtype(dtype).name
        raise TypeError(f"expected {expected}, but {result.name!r} is {result.dtype.name}; convert one with tf.cast")
    if result.dtype.kind not in kinds:
        expected = " or ".join(dict.fromkeys(_KINDS[kind] for kind in kinds))
        culprit = repr(result.name) if result.op.placed else "the literal"
        raise TypeError(f"expected {expected} elements, but {culprit} is {result.dtype.name}; convert it with tf.cast")
    return result


def listed(values: Iterable[Any], role: str) -> list[Any]:
    """An argument that must be a list. A tensor in its place would be taken apart into rows, and text into letters."""
    if isinstance(values, (Operand, Operation, str)):
        raise TypeError(f"{role} must be a list; put {getattr(values, 'name', values)!r} in brackets")
    return list(values)


def alike(values: Sequence[Any], kinds: str = dtypes.ANY) -> list[Tensor]:
    """Tensors of one dtype: that of the first tensor among `values`, or failing that of the first value."""
    if (leader := _first_operand(list(values))) is not None:
        return [as_tensor(value, leader.dtype, kinds) for value in values]
    if not len(values):
        raise ValueError("expected at least one tensor")
    first = as_tensor(values[0], None, kinds)
    return [first, *[as_tensor(value, first.dtype) for value in values[1:]]]


def integers(value: Any) -> Tensor:
    """A shape, an index or a count."""
    items = value if isinstance(value, _SEQUENCES) else [value]
    if any(item is None or item is shapes.UNKNOWN for item in items):
        raise TypeError(f"{value} has an unknown length in it; use tf.shape(x)[axis], or in a reshape -1")
    if any(type(item) is float for item in items):
        raise TypeError(f"expected integers, but got {value}; divide lengths with //")
    return as_tensor(value, None, dtypes.INTEGER) if is_symbolic(value) else as_tensor(value, dtypes.int64)


def vector(value: Any, role: str) -> Tensor:
    """An integer for each axis."""
    if (x := integers(value)).static is not None and len(x.static) != 1:
        raise ValueError(f"{role} must be a list with an integer for each axis, but its shape is {x.shape}")
    return x


def amount(value: Any, role: str) -> Tensor:
    """One integer that is not negative."""
    if (x := integers(value)).static:
        raise ValueError(f"{role} must be one integer, but its shape is {x.shape}")
    if (number := known(x)) is not None and number < 0:
        raise ValueError(f"{role} cannot be negative, but is {number}")
    return x


def stacked(values: Sequence[Any], axis: int, name: str) -> Tensor:
    def rule(*parts: Static) -> Static:
        return shapes.insert(shapes.merge(*parts, role="tensors that are stacked"), axis, len(parts))

    return apply("Pack", lambda *arrays: np.stack(arrays, axis), alike(values), rule, name)


_MOVES_ITEMS = {"Pack", "Unpack", "ConcatV2", "StridedSlice", "Slice", "Identity", "Reshape", "ExpandDims", "Squeeze"}
_ARITHMETIC = {"Add", "Sub", "Mul", "FloorDiv", "FloorMod", "Neg", "Maximum", "Minimum", "Prod", "Sum", "Cast"}
_LONGEST_SHAPE = 128
_DEEPEST_EXPRESSION = 8


def _is_small(x: Tensor) -> bool:
    return (size := shapes.size(x.static)) is not None and size <= _LONGEST_SHAPE


def _known_items(x: Tensor, depth: int, found: dict[Tensor, np.ndarray]) -> np.ndarray:
    """An array of objects, with None for each unknown element. So `tf.stack([tf.shape(x)[0], 3])` is [None, 3]."""
    op, unknown = x.op, np.full(list(x.shape), None)
    if isinstance(op, Constant):
        return op.value.astype(object)
    if op.type == "Shape" and isinstance(op, Measure) and op.inputs[0].static is not None:
        return np.array(op.inputs[0].static, object)
    if not (depth and op.compute and op.type in _MOVES_ITEMS | _ARITHMETIC and all(map(_is_small, op.inputs))):
        return unknown
    for operand in op.inputs:
        if operand not in found:
            found[operand] = _known_items(operand, depth - 1, found)
    operands, count = [found[operand] for operand in op.inputs], len(op.inputs) - op.deciding
    data, deciding = operands[:count], operands[count:]
    # A None can be moved about, but it cannot be computed with, nor say how to move the rest.
    if any(item is None for items in (operands if op.type in _ARITHMETIC else deciding) for item in items.flat):
        return unknown
    if op.type in _ARITHMETIC:
        data = [items.astype(operand.dtype.dtype) for items, operand in zip(data, op.inputs)]
    value = op.compute(*data, *[items.tolist() for items in deciding])
    return np.asarray(value[x.value_index] if op.type == "Unpack" else value).astype(object)


def known(x: Tensor) -> Any:
    """What a small tensor will hold, as a Python number or nested lists, with None for whatever a run must tell."""
    if isinstance(x.op, Constant):
        return x.op.value.tolist()
    return _known_items(x, _DEEPEST_EXPRESSION, {}).tolist() if _is_small(x) else None


def is_settled(items: Any) -> bool:
    """Whether what `known` gave for a number or a vector leaves nothing for a run to tell."""
    return None not in (items if isinstance(items, list) else [items])


def known_shape(x: Tensor) -> Static:
    """The static shape that a tensor of lengths describes."""
    items = known(x)
    if isinstance(items, list) and -1 in items:
        raise ValueError(f"only a reshape can work out the -1 in {items}; use tf.shape(x)[axis]")
    return shapes.as_static(items)


def fixed(value: Any, role: str) -> Any:
    """An integer or a list of them that must be known while the graph is built, such as an axis."""
    if value is None or type(value) is int:
        return value
    items = known(integers(value))
    if not is_settled(items):
        raise TypeError(f"{role} must be known when the graph is built, not computed by it")
    return items


def one_axis(value: Any, shape: Static = None, default: int | None = None) -> int:
    """A `fixed` axis, which `shape` must have."""
    is_data = isinstance(value, Operand) and not value.dtype.is_integer  # as in `tf.stack(a, b)`
    axis = None if is_data else fixed(default if value is None else value, "axis")
    if not isinstance(axis, int):
        raise TypeError(f"axis must be one integer, not {value!r}")
    shapes.length_of(shape, axis)
    return axis


def either_name(current: Any, older: Any) -> Any:
    """An argument that TensorFlow has renamed."""
    return current if older is None else older


def name_functions(module: dict[str, Any]) -> None:
    """Give each function that a factory made its first name in `module`, for Python's errors, `help` and `pickle`."""
    for name, value in module.items():
        if inspect.isfunction(value) and "<locals>" in value.__qualname__:
            value.__module__, value.__name__, value.__qualname__ = module["__name__"], name, name
