"""Every elementwise operation, one row each. Adding a ufunc here is all it takes to fuse it."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from jitgraph.ops import arithmetic, exponential, logarithm, power, trigonometry

if TYPE_CHECKING:
    from jitgraph.ops.lanes import Lanes


class Op(NamedTuple):
    function: Callable[..., Any]
    """What the operation means: the interpreter calls it."""
    kinds: str
    """The dtype kinds for which `rule` holds. NumPy computes any other, between kernels."""
    cost: int
    """Roughly the vector instructions that it takes."""
    rule: Callable[..., Lanes]
    """How a kernel computes it. All operands have one dtype, except for the condition of `where`."""
    symbol: str = ""
    """The Python operator that spells it in generated source."""


def _intrinsic(name: str) -> Callable[..., Lanes]:
    return lambda a, *others: a.intrinsic(name, *others) if a.dtype.kind == "f" else a


def _power(a: Lanes, b: Lanes) -> Lanes:
    return power.float_power(a, b) if a.dtype.kind == "f" else arithmetic.integer_power(a, b)


ANY, NUMBER, BITS, INTEGER, FLOAT = "biuf", "iuf", "biu", "iu", "f"

_ROWS = [
    Op(np.add, ANY, 1, arithmetic.add, "+"),
    Op(np.subtract, NUMBER, 1, operator.sub, "-"),
    Op(np.multiply, ANY, 1, arithmetic.multiply, "*"),
    Op(np.divide, FLOAT, 6, operator.truediv, "/"),
    Op(np.floor_divide, NUMBER, 12, arithmetic.floor_divide, "//"),
    Op(np.remainder, NUMBER, 12, arithmetic.remainder, "%"),
    Op(np.fmod, NUMBER, 12, arithmetic.fmod),
    Op(np.power, NUMBER, 40, _power),
    Op(np.negative, NUMBER, 1, operator.neg),
    Op(np.positive, NUMBER, 0, lambda a: a),
    Op(np.conjugate, NUMBER, 0, lambda a: a),
    Op(np.absolute, ANY, 1, abs),
    Op(np.fabs, FLOAT, 1, abs),
    Op(np.sign, NUMBER, 3, arithmetic.sign),
    Op(np.square, NUMBER, 1, lambda a: a * a),
    Op(np.reciprocal, FLOAT, 6, lambda a: 1 / a),
    Op(np.sqrt, FLOAT, 8, _intrinsic("sqrt")),
    Op(np.floor, ANY, 1, _intrinsic("floor")),
    Op(np.ceil, ANY, 1, _intrinsic("ceil")),
    Op(np.trunc, ANY, 1, _intrinsic("trunc")),
    Op(np.rint, FLOAT, 1, _intrinsic("rint")),
    Op(np.copysign, FLOAT, 1, _intrinsic("copysign")),
    Op(np.heaviside, FLOAT, 4, lambda a, b: (a == 0).select(b, (a < 0).select(0, arithmetic.sign(a)))),
    Op(np.minimum, ANY, 1, arithmetic.minimum),
    Op(np.maximum, ANY, 1, arithmetic.maximum),
    Op(np.fmin, ANY, 1, arithmetic.fmin),
    Op(np.fmax, ANY, 1, arithmetic.fmax),
    Op(np.equal, ANY, 1, operator.eq, "=="),
    Op(np.not_equal, ANY, 1, operator.ne, "!="),
    Op(np.less, ANY, 1, operator.lt, "<"),
    Op(np.less_equal, ANY, 1, operator.le, "<="),
    Op(np.greater, ANY, 1, operator.gt, ">"),
    Op(np.greater_equal, ANY, 1, operator.ge, ">="),
    Op(np.isnan, ANY, 1, lambda a: a != a),
    Op(np.isinf, FLOAT, 2, lambda a: abs(a) == np.inf),
    Op(np.isfinite, FLOAT, 2, lambda a: abs(a) < np.inf),
    Op(np.signbit, FLOAT, 1, lambda a: a.view(f"i{a.dtype.itemsize}") < 0),
    Op(np.logical_and, ANY, 1, lambda a, b: (a != 0) & (b != 0)),
    Op(np.logical_or, ANY, 1, lambda a, b: (a != 0) | (b != 0)),
    Op(np.logical_xor, ANY, 1, lambda a, b: (a != 0) ^ (b != 0)),
    Op(np.logical_not, ANY, 1, lambda a: a == 0),
    Op(np.bitwise_and, BITS, 1, operator.and_, "&"),
    Op(np.bitwise_or, BITS, 1, operator.or_, "|"),
    Op(np.bitwise_xor, BITS, 1, operator.xor, "^"),
    Op(np.invert, BITS, 1, operator.invert),
    Op(np.left_shift, INTEGER, 1, arithmetic.left_shift, "<<"),
    Op(np.right_shift, INTEGER, 1, arithmetic.right_shift, ">>"),
    Op(np.where, ANY, 1, lambda condition, a, b: condition.select(a, b)),
    Op(np.exp, FLOAT, 17, exponential.exp),
    Op(np.exp2, FLOAT, 15, exponential.exp2),
    Op(np.expm1, FLOAT, 20, exponential.expm1),
    Op(np.sinh, FLOAT, 26, exponential.sinh),
    Op(np.cosh, FLOAT, 24, exponential.cosh),
    Op(np.tanh, FLOAT, 22, exponential.tanh),
    Op(np.log, FLOAT, 26, logarithm.natural_log),
    Op(np.log2, FLOAT, 26, logarithm.log2),
    Op(np.log10, FLOAT, 28, logarithm.log10),
    Op(np.log1p, FLOAT, 30, logarithm.log1p),
    Op(np.logaddexp, FLOAT, 60, logarithm.logaddexp),
    Op(np.logaddexp2, FLOAT, 70, logarithm.logaddexp2),
    Op(np.arcsinh, FLOAT, 45, logarithm.arcsinh),
    Op(np.arccosh, FLOAT, 40, logarithm.arccosh),
    Op(np.arctanh, FLOAT, 40, logarithm.arctanh),
    Op(np.float_power, FLOAT, 40, power.float_power),
    Op(np.cbrt, FLOAT, 40, power.cbrt),
    Op(np.hypot, FLOAT, 15, power.hypot),
    Op(np.sin, FLOAT, 22, trigonometry.sin),
    Op(np.cos, FLOAT, 22, trigonometry.cos),
    Op(np.tan, FLOAT, 26, trigonometry.tan),
    Op(np.arcsin, FLOAT, 26, trigonometry.arcsin),
    Op(np.arccos, FLOAT, 28, trigonometry.arccos),
    Op(np.arctan, FLOAT, 28, trigonometry.arctan),
    Op(np.arctan2, FLOAT, 34, trigonometry.arctan2),
    Op(np.radians, FLOAT, 1, trigonometry.radians),
    Op(np.degrees, FLOAT, 1, trigonometry.degrees),
    Op(np.deg2rad, FLOAT, 1, trigonometry.radians),
    Op(np.rad2deg, FLOAT, 1, trigonometry.degrees),
]

OPS: dict[str, Op] = {row.function.__name__: row for row in _ROWS}
