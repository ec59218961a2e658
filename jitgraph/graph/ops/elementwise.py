"""Elementwise operations, one row each. Operands must have one dtype, and their shapes broadcast."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from jitgraph.graph import dtypes, shapes
from jitgraph.graph.building import alike, apply, as_tensor, listed, name_functions
from jitgraph.graph.dtypes import ANY, BOOL, FLOAT, INEXACT, INTEGER, NUMBER, REAL, DType, as_dtype
from jitgraph.graph.ops.checks import require
from jitgraph.graph.tensors import Compute, Tensor, unchanged

__all__ = [
    "abs", "accumulate_n", "acos", "acosh", "add", "add_n", "asin", "asinh", "atan", "atan2", "atanh", "bitwise_and",
    "bitwise_or", "bitwise_xor", "cast", "ceil", "clip_by_value", "complex", "conj", "cos", "cosh", "div",
    "div_no_nan", "divide", "divide_no_nan", "equal", "erf", "exp", "expm1", "floor", "floor_div", "floordiv",
    "floormod", "greater", "greater_equal", "identity", "imag", "inv", "invert", "is_finite", "is_inf", "is_nan",
    "left_shift", "less", "less_equal", "log", "log1p", "log_sigmoid", "logical_and", "logical_not", "logical_or",
    "logical_xor", "maximum", "minimum", "mod", "mul", "multiply", "neg", "negative", "not_equal", "pow", "real",
    "realdiv", "reciprocal", "right_shift", "rint", "round", "rsqrt", "saturate_cast", "scalar_mul", "sigmoid",
    "sign", "sin", "sinh", "sqrt", "square", "squared_difference", "stop_gradient", "sub", "subtract", "tan", "tanh",
    "to_double", "to_float", "to_int32", "to_int64", "truediv", "truncatediv", "truncatemod",
]  # fmt: skip

DTypeRule = Callable[[DType], DType]


class Unary(Protocol):
    def __call__(self, x: Any, name: str | None = None) -> Tensor: ...


class Binary(Protocol):
    def __call__(self, x: Any, y: Any, name: str | None = None) -> Tensor: ...


def elementwise(
    type: str, compute: Compute, values: Sequence[Any], kinds: str, name: str | None, result: DTypeRule = unchanged
) -> Tensor:
    operands = alike(values, kinds)
    shape = shapes.broadcast(*[operand.static for operand in operands])
    return apply(type, compute, operands, shape, name, dtype=result(operands[0].dtype))


def unary(type: str, compute: Compute, kinds: str, result: DTypeRule = unchanged) -> Unary:
    return lambda x, name=None: elementwise(type, compute, [x], kinds, name, result)


def binary(type: str, compute: Compute, kinds: str, result: DTypeRule = unchanged) -> Binary:
    return lambda x, y, name=None: elementwise(type, compute, [x, y], kinds, name, result)


def _truth(dtype: DType) -> DType:
    return dtypes.bool


def _real(dtype: DType) -> DType:
    return dtype.real_dtype


def _quotient(dtype: DType) -> DType:
    return dtype if not dtype.is_integer else dtypes.float32 if dtype.size <= 2 else dtypes.float64


def _divisor(y: Any) -> Any:
    return require(y, y != 0, "integer division by zero") if y.dtype.kind in INTEGER else y


def _true_divide(x: Any, y: Any) -> Any:
    dtype = _quotient(as_dtype(x.dtype)).dtype
    return x.astype(dtype) / y.astype(dtype) if x.dtype != dtype else x / y


def _complex(x: Any, y: Any) -> Any:
    """`x + y * 1j` would have a NaN for its real part where `y` is infinite."""
    dtype = np.result_type(x.dtype, 1j)
    return np.stack(np.broadcast_arrays(x, y), -1).astype(np.finfo(dtype).dtype, order="C").view(dtype)[..., 0]


def logistic(x: Any) -> Any:
    return 1 / (1 + np.exp(-x))


def log_one_plus_exp(x: Any) -> Any:
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


add = binary("Add", np.add, NUMBER + "O")
subtract = sub = binary("Sub", np.subtract, NUMBER)
multiply = mul = scalar_mul = binary("Mul", np.multiply, NUMBER)
divide = truediv = realdiv = binary("RealDiv", _true_divide, NUMBER, _quotient)
div = binary("Div", lambda x, y: x // _divisor(y) if x.dtype.kind in INTEGER else x / y, NUMBER)
div_no_nan = divide_no_nan = binary("DivNoNan", lambda x, y: np.where(y == 0, 0, x / y), INEXACT)
floordiv = floor_div = binary("FloorDiv", lambda x, y: x // _divisor(y), REAL)
mod = floormod = binary("FloorMod", lambda x, y: x % _divisor(y), REAL)
truncatediv = binary("TruncateDiv", lambda x, y: (x - np.fmod(x, _divisor(y))) // y, INTEGER)
truncatemod = binary("TruncateMod", lambda x, y: np.fmod(x, _divisor(y)), REAL)
pow = binary("Pow", np.power, NUMBER)
maximum = binary("Maximum", np.maximum, REAL)
minimum = binary("Minimum", np.minimum, REAL)
squared_difference = binary("SquaredDifference", lambda x, y: np.square(x - y), REAL)
atan2 = binary("Atan2", np.arctan2, FLOAT)
complex = binary("Complex", _complex, FLOAT, lambda dtype: as_dtype(np.result_type(dtype.dtype, 1j)))

equal = binary("Equal", np.equal, ANY, _truth)
not_equal = binary("NotEqual", np.not_equal, ANY, _truth)
less = binary("Less", np.less, REAL, _truth)
less_equal = binary("LessEqual", np.less_equal, REAL, _truth)
greater = binary("Greater", np.greater, REAL, _truth)
greater_equal = binary("GreaterEqual", np.greater_equal, REAL, _truth)
logical_and = binary("LogicalAnd", np.logical_and, BOOL)
logical_or = binary("LogicalOr", np.logical_or, BOOL)
logical_xor = binary("LogicalXor", np.logical_xor, BOOL)
logical_not = unary("LogicalNot", np.logical_not, BOOL)
bitwise_and = binary("BitwiseAnd", np.bitwise_and, BOOL + INTEGER)
bitwise_or = binary("BitwiseOr", np.bitwise_or, BOOL + INTEGER)
bitwise_xor = binary("BitwiseXor", np.bitwise_xor, BOOL + INTEGER)
invert = unary("Invert", np.invert, BOOL + INTEGER)
left_shift = binary("LeftShift", np.left_shift, INTEGER)
right_shift = binary("RightShift", np.right_shift, INTEGER)

negative = neg = unary("Neg", np.negative, NUMBER)
abs = unary("Abs", np.abs, NUMBER, _real)
sign = unary("Sign", np.sign, NUMBER)
square = unary("Square", np.square, NUMBER)
reciprocal = inv = unary("Reciprocal", np.reciprocal, INEXACT)
sqrt = unary("Sqrt", np.sqrt, INEXACT)
rsqrt = unary("Rsqrt", lambda x: 1 / np.sqrt(x), INEXACT)
exp = unary("Exp", np.exp, INEXACT)
expm1 = unary("Expm1", np.expm1, INEXACT)
log = unary("Log", np.log, INEXACT)
log1p = unary("Log1p", np.log1p, INEXACT)
sin = unary("Sin", np.sin, INEXACT)
cos = unary("Cos", np.cos, INEXACT)
tan = unary("Tan", np.tan, INEXACT)
asin = unary("Asin", np.arcsin, INEXACT)
acos = unary("Acos", np.arccos, INEXACT)
atan = unary("Atan", np.arctan, INEXACT)
sinh = unary("Sinh", np.sinh, INEXACT)
cosh = unary("Cosh", np.cosh, INEXACT)
tanh = unary("Tanh", np.tanh, INEXACT)
asinh = unary("Asinh", np.arcsinh, INEXACT)
acosh = unary("Acosh", np.arccosh, INEXACT)
atanh = unary("Atanh", np.arctanh, INEXACT)
sigmoid = unary("Sigmoid", logistic, INEXACT)
log_sigmoid = unary("LogSigmoid", lambda x: -log_one_plus_exp(-x), FLOAT)
floor = unary("Floor", np.floor, FLOAT)
ceil = unary("Ceil", np.ceil, FLOAT)
round = rint = unary("Round", lambda x: np.rint(x) if x.dtype.kind == "f" else x, REAL)
is_nan = unary("IsNan", np.isnan, FLOAT, _truth)
is_inf = unary("IsInf", np.isinf, FLOAT, _truth)
is_finite = unary("IsFinite", np.isfinite, FLOAT, _truth)
real = unary("Real", np.real, NUMBER, _real)
imag = unary("Imag", np.imag, NUMBER, _real)
conj = unary("Conj", np.conjugate, NUMBER)


def erf(x: Any, name: str | None = None) -> Tensor:
    x = as_tensor(x, None, FLOAT)
    return apply("Erf", np.vectorize(math.erf, [float]), [x], x.static, name, on_host=True)


def identity(input: Any, name: str | None = None) -> Tensor:
    """The same value under a new name, and under the current control dependencies."""
    return elementwise("Identity", unchanged, [input], ANY, name)


stop_gradient = identity


def add_n(inputs: Sequence[Any], name: str | None = None) -> Tensor:
    """The sum of tensors of one shape."""
    terms = alike(listed(inputs, "inputs"), NUMBER)
    return apply("AddN", lambda *arrays: functools.reduce(np.add, arrays), terms, shapes.merge, name)


accumulate_n = add_n


def clip_by_value(t: Any, clip_value_min: Any, clip_value_max: Any, name: str | None = None) -> Tensor:
    def clip(x: Any, low: Any, high: Any) -> Any:
        return np.maximum(np.minimum(x, high), low)

    return elementwise("ClipByValue", clip, [t, clip_value_min, clip_value_max], REAL, name or "clip_by_value")


def cast(x: Any, dtype: Any, name: str | None = None) -> Tensor:
    """`x.astype(dtype)`: floats truncate and integers wrap."""
    x, target = as_tensor(x, None, BOOL + NUMBER), as_dtype(dtype)
    if target is dtypes.string:
        raise TypeError("a number cannot be cast to a string")

    def convert(x: Any) -> Any:
        return (np.real(x) if x.dtype.kind == "c" and not target.is_complex else x).astype(target.dtype)

    return apply("Cast", unchanged if target is x.dtype else convert, [x], x.static, name, dtype=target)


def saturated(x: Any, target: DType) -> Any:
    """`x` as `target`, with what does not fit moved to the nearest limit."""
    source = as_dtype(x.dtype)
    scalar = float if source.is_floating else int
    low, high = max(scalar(source.min), scalar(target.min)), min(scalar(source.max), scalar(target.max))
    clipped = np.clip(x, low, high).astype(target.dtype)
    # The largest integer of a wide type rounds up, out of range, when it becomes a float.
    overshoots = source.is_floating and target.is_integer and int(source.as_numpy_dtype(high)) > target.max
    return np.where(x >= high, target.as_numpy_dtype(target.max), clipped) if overshoots else clipped


def saturate_cast(value: Any, dtype: Any, name: str | None = None) -> Tensor:
    target = as_dtype(dtype)
    return elementwise("SaturateCast", lambda x: saturated(x, target), [value], REAL, name, lambda _: target)


def _cast_to(dtype: DType, default_name: str) -> Unary:
    return lambda x, name=None: cast(x, dtype, name or default_name)


to_float = _cast_to(dtypes.float32, "ToFloat")
to_double = _cast_to(dtypes.float64, "ToDouble")
to_int32 = _cast_to(dtypes.int32, "ToInt32")
to_int64 = _cast_to(dtypes.int64, "ToInt64")

name_functions(globals())
