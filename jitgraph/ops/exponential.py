"""Exponentials and hyperbolic functions, from `exp(x) = 2**n * exp(r)` with `r = x - n * ln 2` near zero.

No input leaves the vector path: arguments are clamped to where the result has just overflowed or vanished.
"""

from __future__ import annotations

from math import log
from typing import TYPE_CHECKING

from jitgraph.ops.coefficients import EXP, EXP2, EXPM1, LN2, TANH
from jitgraph.ops.floats import (
    Whole,
    at_least,
    at_most,
    bits_of,
    encoded,
    exact_sum,
    format_of,
    from_bits,
    nearest_whole,
    odd_polynomial,
    polynomial,
    scale,
    with_sign,
)

if TYPE_CHECKING:
    from jitgraph.ops.lanes import Lanes


def _clamped(x: Lanes, doubling: float) -> Lanes:
    """`doubling` is the step in `x` that doubles the result."""
    layout = format_of(x)
    limit = (layout.bias + layout.fraction_bits + 8) * doubling
    return at_most(at_least(x, -limit), limit)


def _reduce(x: Lanes, offset: int) -> tuple[Whole, Lanes]:
    n = nearest_whole(x, 1 / log(2), offset)
    high, low = LN2[x.bits]
    return n, n.value.multiply_add(-low, n.value.multiply_add(-high, x))


def exp(x: Lanes) -> Lanes:
    n, r = _reduce(_clamped(x, log(2)), 2 * format_of(x).bias)
    return scale(polynomial(r, (1, *EXP[x.bits])), n)


def exp2(x: Lanes) -> Lanes:
    x = _clamped(x, 1)
    n = nearest_whole(x, offset=2 * format_of(x).bias)
    return scale(polynomial(x - n.value, (1, *EXP2[x.bits])), n)


def exp_of_sum(x: Lanes, correction: Lanes) -> Lanes:
    """`exp(x + correction)`, so close before its last rounding that a result which a float can hold is exact.

    `correction` is a rounding error of `x`. It is ignored, and may be NaN, where `x` is far out of range.
    """
    clamped = _clamped(x, log(2))
    n = nearest_whole(clamped, 1 / log(2), 2 * format_of(x).bias)
    high, low = LN2[x.bits]
    correction = n.value.multiply_add(-low, (clamped == x).select(correction, 0))
    r, r_error = exact_sum(n.value.multiply_add(-high, clamped), correction)
    head, head_error = exact_sum(r.like(1), r)
    tail = (r * r).multiply_add(polynomial(r, EXPM1[x.bits]), r_error.multiply_add(head, head_error))
    return scale(head + tail, n)


def _unless_tiny(x: Lanes, result: Lanes) -> Lanes:
    """Near zero a function with slope 1 is `x` itself, which keeps -0 and every bit of a subnormal number."""
    return (abs(x) < format_of(x).epsilon / 4).select(x, result)


def expm1(x: Lanes) -> Lanes:
    layout = format_of(x)
    clamped = at_most(at_least(x, -(layout.fraction_bits + 4) * log(2)), (layout.bias + 1.25) * log(2))
    n, r = _reduce(clamped, layout.bias - 1)
    half = n.power_of_two()  # 2**n itself can overflow when the result does not
    expm1_r = (r * r).multiply_add(polynomial(r, EXPM1[x.bits]), r)
    return _unless_tiny(x, half.multiply_add(expm1_r, half - 0.5) * 2)


def tanh(x: Lanes) -> Lanes:
    """By the addition formula for `n * ln 2 / 2 + r`. The first term has the tanh `(2**n - 1) / (2**n + 1)`."""
    layout = format_of(x)
    size = at_most(abs(x), (layout.fraction_bits + 5) * log(2) / 2)
    n = nearest_whole(size, 2 / log(2), layout.bias)
    r = n.value.multiply_add(-log(2) / 2, size)  # in one part, as tanh flattens faster than the error grows with n
    tanh_r = odd_polynomial(r, r * r, TANH[x.bits])
    power = n.power_of_two()
    below, above = power - 1, power + 1
    return with_sign(above.multiply_add(tanh_r, below) / below.multiply_add(tanh_r, above), x)


def _hyperbolic(x: Lanes, sign: int) -> Lanes:
    """`(exp(|x|) + sign * exp(-|x|)) / 2`, by the addition formulas for `n * ln 2 + r`, which need no division."""
    layout = format_of(x)
    n, r = _reduce(at_most(abs(x), (layout.bias + 2.25) * log(2)), layout.bias - 2)
    rising = n.power_of_two()  # 2**n / 4, so that nothing overflows before the result does
    falling = from_bits(encoded(1 / 16, x) + encoded(1, x) - bits_of(at_most(rising, 1 / layout.epsilon))) * sign
    square, coefficients = r * r, EXPM1[x.bits]
    cosh_r_minus_1 = square * polynomial(square, coefficients[::2])
    sinh_r = odd_polynomial(r, square, coefficients[1::2])
    same, other = rising + falling, rising - falling
    return (other.multiply_add(sinh_r, same * cosh_r_minus_1) + same) * 2


def sinh(x: Lanes) -> Lanes:
    return _unless_tiny(x, with_sign(_hyperbolic(x, -1), x))


def cosh(x: Lanes) -> Lanes:
    return _hyperbolic(x, 1)
