"""Powers and roots of floats.

`x ** y` is `exp(y * log(x))`, which multiplies the error of the logarithm by `y`. So the exponent chooses between
a quick method in the operands' own precision and a precise one in more. A literal exponent leaves only one of them.
"""

from __future__ import annotations

from math import inf, log, nan
from typing import TYPE_CHECKING

import numpy as np

from jitgraph.ops.coefficients import ARCTANH_SHORT, CBRT, EXP2_SHORT, EXPM1
from jitgraph.ops.exponential import exp_of_sum
from jitgraph.ops.floats import (
    at_least,
    at_most,
    exact_product,
    format_of,
    nearest_whole,
    polynomial,
    product_minus,
    split,
    split_normal,
    with_sign,
)
from jitgraph.ops.logarithm import extended_log, reduced_log1p, with_limits

if TYPE_CHECKING:
    from jitgraph.ops.lanes import Lanes

LARGEST_QUICK_EXPONENT = 2.5


def _is_whole(x: Lanes) -> Lanes:
    return x.intrinsic("trunc") == x


def _quick_power(x: Lanes, y: Lanes, wanted: Lanes) -> Lanes:
    """For a small `y` that is not whole. With `x = 2**e * m`, only `y * e` is large, and that product is exact."""
    layout = format_of(x)
    exponent, mantissa = split_normal(x)
    rest = reduced_log1p(mantissa - 1)
    n = nearest_whole(rest.multiply_add(1 / log(2), exponent), y, layout.bias)
    r = y.multiply_add(rest, product_minus(y, exponent, n.value) * log(2))
    result = polynomial(r, (1, 1, *EXPM1[x.bits])) * n.power_of_two()
    result = (x == 0).select((y < 0).select(y.like(inf), 0), result)
    extreme = abs(exponent) > (layout.bias - 4) / at_least(abs(y), 1)
    return (wanted & extreme & (x != 0)).rarely_call("pow", [x, y], result)


def _power_in_float64(x: Lanes, y: Lanes) -> Lanes:
    """For float32, with polynomials only as long as it needs."""
    exponent, mantissa = split(x)
    f = (mantissa - 1).convert(np.float64)
    s = f / (f + 2)
    series = polynomial(s * s, [c * 2 / log(2) for c in (1, *ARCTANH_SHORT[64])])
    log2_x = s.multiply_add(series, with_limits(x, exponent).convert(np.float64))
    product = at_most(at_least(y.convert(np.float64) * log2_x, -200), 200)
    n = nearest_whole(product, offset=format_of(product).bias)
    return (polynomial(product - n.value, (1, *EXP2_SHORT[64])) * n.power_of_two()).convert(np.float32)


def _power_in_pairs(x: Lanes, y: Lanes) -> Lanes:
    """For float64, with each rounding error carried in a second number."""
    logarithm, logarithm_error = extended_log(x)
    product, product_error = exact_product(y, logarithm)
    return exp_of_sum(product, y.multiply_add(logarithm_error, product_error))


def _precise_power(x: Lanes, y: Lanes) -> Lanes:
    """For any operands. A result that the dtype can hold is exact."""
    result = _power_in_float64(abs(x), y) if x.bits == 32 else _power_in_pairs(abs(x), y)
    whole = _is_whole(y)
    result = ((y == 0) | (x == 1) | ((x == -1) & whole)).select(1, result)
    result = (whole & ~_is_whole(y * 0.5)).select(with_sign(result, x), result)
    return (~whole & (x < 0) & (x > -inf)).select(nan, result)


def float_power(x: Lanes, y: Lanes) -> Lanes:
    # Only a multiple of 1/32 can give an exact result, unless x is a power of two. Users expect one of 1/3 too.
    quick = (abs(y) <= LARGEST_QUICK_EXPONENT) & ~_is_whole(y * 32) & (y != 1 / 3)
    return (~quick).rarely(lambda: _precise_power(x, y), quick.rarely(lambda: _quick_power(x, y, quick), x))


def cbrt(x: Lanes) -> Lanes:
    """With `|x| = 8**n * 2**j * m`, a polynomial estimates the root of `2**j * m` and Newton's method refines it."""
    size = abs(x)
    exponent, mantissa = split(size)
    n = nearest_whole(exponent, 1 / 3, format_of(x).bias)
    j = n.value.multiply_add(-3, exponent)

    def to_the_j(base: float) -> Lanes:
        """The parabola that is `base ** j` at -1, 0 and 1."""
        return polynomial(j, (1, (base - 1 / base) / 2, (base + 1 / base) / 2 - 1))

    cube = mantissa * to_the_j(2)
    root = polynomial(mantissa - 1, (1, *CBRT[x.bits])) * to_the_j(2 ** (1 / 3))
    for _ in range(x.bits // 32):
        square = root * root
        root = (product_minus(square, root, cube) / square).multiply_add(-1 / 3, root)
    return ((size > 0) & (size < inf)).select(with_sign(root * n.power_of_two(), x), x)


def hypot(a: Lanes, b: Lanes) -> Lanes:
    layout = format_of(a)
    total = a.multiply_add(a, b * b)
    small = total < layout.smallest_normal / layout.epsilon

    def rescaled() -> Lanes:
        step = 2.0 ** (layout.bias * 3 // 4)
        factor = small.select(a.like(step), 1 / step)
        x, y = a * factor, b * factor
        result = x.multiply_add(x, y * y).intrinsic("sqrt") / factor
        return ((abs(a) == inf) | (abs(b) == inf)).select(inf, result)

    return (~(total < inf) | (small & ((a != 0) | (b != 0)))).rarely(rescaled, total.intrinsic("sqrt"))
