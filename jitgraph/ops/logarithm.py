"""Logarithms and inverse hyperbolic functions, from `log(x) = e * ln 2 + log1p(f)` with `f` near zero."""

from __future__ import annotations

from collections.abc import Callable
from math import inf, log, nan
from typing import TYPE_CHECKING

from jitgraph.ops.coefficients import ARCTANH, ARCTANH_TAIL, LN2, LOG1P, LOG10_2, THIRD
from jitgraph.ops.exponential import exp_of_sum
from jitgraph.ops.floats import (
    at_least,
    at_most,
    bits_of,
    encoded,
    exact_product,
    exact_sum,
    format_of,
    from_bits,
    polynomial,
    product_minus,
    split,
    split_normal,
    with_sign,
)

if TYPE_CHECKING:
    from jitgraph.ops.lanes import Lanes


def reduced_log1p(f: Lanes) -> Lanes:
    """`log1p(f)` for `1 + f` between the square roots of 1/2 and 2."""
    if f.bits == 32:
        return (f * f).multiply_add(polynomial(f, LOG1P[32]), f)
    # A division saves a dozen terms here: log1p(f) = 2 * arctanh(s), and 2 * s = f - s * f.
    s = f / (f + 2)
    square = s * s
    return s.multiply_add(square.multiply_add(polynomial(square, [2 * c for c in ARCTANH[64]]), -f), f)


def with_limits(x: Lanes, result: Lanes) -> Lanes:
    """`result` where `x` is positive and finite, and what any logarithm of `x` gives elsewhere."""
    return (x > 0).select((x == inf).select(x, result), (x == 0).select(x.like(-inf), nan))


def _in_base_e(exponent: Lanes, rest: Lanes) -> Lanes:
    return exponent.multiply_add(log(2), rest)


def _in_base_2(exponent: Lanes, rest: Lanes) -> Lanes:
    return rest.multiply_add(1 / log(2), exponent)


def _in_base_10(exponent: Lanes, rest: Lanes) -> Lanes:
    high, low = LOG10_2[rest.bits]  # in two parts, so that powers of ten give whole numbers
    return exponent.multiply_add(high, rest.multiply_add(1 / log(10), exponent * low))


def _logarithm(x: Lanes, in_base: Callable[[Lanes, Lanes], Lanes]) -> Lanes:
    exponent, mantissa = split(x)
    return with_limits(x, in_base(exponent, reduced_log1p(mantissa - 1)))


def natural_log(x: Lanes) -> Lanes:
    return _logarithm(x, _in_base_e)


def log2(x: Lanes) -> Lanes:
    return _logarithm(x, _in_base_2)


def log10(x: Lanes) -> Lanes:
    return _logarithm(x, _in_base_10)


def extended_log(x: Lanes) -> tuple[Lanes, Lanes]:
    """The logarithm of a float64 as a sum of two, good to 63 bits. Only the first is valid at 0 and infinity."""
    exponent, mantissa = split(x)
    f = mantissa - 1
    divisor, divisor_error = exact_sum(f.like(2), f)
    reciprocal = 1 / divisor
    s = f * reciprocal
    s_error = s.multiply_add(divisor_error, product_minus(s, divisor, f)) * -reciprocal

    # arctanh(s) = s + s**3 / 3 + tail, where only the tail is small enough for plain arithmetic.
    square, square_error = exact_product(s, s)
    cube, cube_error = exact_product(square, s)
    high, low = THIRD[64]
    third, third_error = exact_product(cube, s.like(high))
    errors = square_error.multiply_add(s, cube_error).multiply_add(high, cube.multiply_add(low, third_error))
    errors = s_error.multiply_add(polynomial(square, (1, 1, 1)), errors)
    tail = (cube * square).multiply_add(polynomial(square, ARCTANH_TAIL[64]), errors)

    high, low = LN2[64]
    total, first_error = exact_sum(exponent * (high / 2), s)
    total, second_error = exact_sum(total, third)
    total, error = exact_sum(total, exponent.multiply_add(low / 2, first_error + second_error) + tail)
    return with_limits(x, total * 2), error * 2


def _log1p_parts(x: Lanes) -> tuple[Lanes, Lanes]:
    """`e` and `log1p(f)` for `1 + x`, with what the addition rounds away put back into `f`."""
    total = x + 1
    exponent, mantissa = split_normal(total)
    inverse_power = from_bits(bits_of(mantissa) + encoded(1, x) - bits_of(at_most(total, 2.0**64)))
    return exponent, reduced_log1p((x - (total - 1)).multiply_add(inverse_power, mantissa - 1))


def log1p(x: Lanes) -> Lanes:
    return with_sign(with_limits(x + 1, _in_base_e(*_log1p_parts(x))), x)


def _log_of_added_powers(a: Lanes, b: Lanes, increase: Callable[[Lanes, Lanes], Lanes]) -> Lanes:
    """The greater operand plus `increase` of the gap down to the lesser, given with its rounding error.

    The two cancel when the result is near zero. Float32 then turns to float64, which has nothing to turn to: as in
    NumPy, its error there is a few ULP of the operand.
    """
    greater, lesser = (a > b).select(a, b), (a > b).select(b, a)
    gap = lesser - greater
    part = gap - lesser
    error = (lesser - (gap - part)) - (greater + part)
    added = increase((a == b).select(0, gap), (a == b).select(0, error))  # equal infinities have no gap
    result = greater + added
    if a.bits == 64:
        return result
    cancels = (greater < 0) & (abs(result) < added * 2)
    return cancels.rarely(
        lambda: _log_of_added_powers(a.convert("f8"), b.convert("f8"), increase).convert("f4"), result
    )


def logaddexp(a: Lanes, b: Lanes) -> Lanes:
    return _log_of_added_powers(a, b, lambda gap, error: _in_base_e(*_log1p_parts(exp_of_sum(gap, error))))


def logaddexp2(a: Lanes, b: Lanes) -> Lanes:
    def increase(gap: Lanes, error: Lanes) -> Lanes:
        high, low = LN2[gap.bits]
        gap, error = at_least(gap, -2048), (gap < -2048).select(0, error)
        product, product_error = exact_product(gap, gap.like(high))
        product_error = gap.multiply_add(low, error.multiply_add(high + low, product_error))
        return _in_base_2(*_log1p_parts(exp_of_sum(*exact_sum(product, product_error))))

    return _log_of_added_powers(a, b, increase)


def _log_of_sum(size: Lanes, excess: Lanes) -> Lanes:
    """`log1p(excess)`, where `excess` tends to `2 * size` but overflows on the way."""
    large = size > 1 / format_of(size).epsilon
    excess = large.select(size, excess)
    exponent, rest = _log1p_parts(excess)
    return (size == inf).select(size, _in_base_e(large.select(exponent + 1, exponent), rest))


def arcsinh(x: Lanes) -> Lanes:
    size, square = abs(x), x * x
    return with_sign(_log_of_sum(size, size + square / ((square + 1).intrinsic("sqrt") + 1)), x)


def arccosh(x: Lanes) -> Lanes:
    above = x - 1
    return (x < 1).select(nan, _log_of_sum(x, above + above.multiply_add(above, above + above).intrinsic("sqrt")))


def arctanh(x: Lanes) -> Lanes:
    size = abs(x)
    ratio = size / (1 - size)
    return with_sign(log1p(ratio + ratio) * 0.5, x)
