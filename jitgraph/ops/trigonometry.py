"""Trigonometric functions, from `x = n * pi / 2 + r` with `|r| <= pi / 4`, and their inverses."""

from __future__ import annotations

from math import pi
from typing import TYPE_CHECKING

import numpy as np

from jitgraph.ops.coefficients import ARCSIN, ARCTAN, COS, HALF_PI, HALF_PI_SHORT, SIN, TAN
from jitgraph.ops.floats import bits_of, from_bits, nearest_whole, odd_polynomial, polynomial, with_sign

if TYPE_CHECKING:
    from jitgraph.ops.lanes import Lanes


def _too_large(x: Lanes) -> Lanes:
    """Where `_reduce` has too few digits of pi. The C library has them all."""
    return abs(x) > (2.0**16 if x.bits == 32 else 2.0**36 if x.has_fma else 2.0**20)


def _reduce(x: Lanes, quarter_turns: int = 0) -> tuple[Lanes, Lanes]:
    """`n + quarter_turns` in the low bits of an integer, and `r`."""
    n = nearest_whole(x, 2 / pi, quarter_turns)
    # The leading products must be exact. Without FMA that takes short parts, which only float64 has room for.
    dtype, parts = (x.dtype, HALF_PI[x.bits]) if x.has_fma else (np.dtype(np.float64), HALF_PI_SHORT[64])
    r, multiple = x.convert(dtype), n.value.convert(dtype)
    for part in parts:
        r = multiple.multiply_add(-part, r)
    return n.bits, r.convert(x.dtype)


def _is_odd(quadrant: Lanes) -> Lanes:
    return (quadrant & 1) != 0


def _sine(x: Lanes, quarter_turns: int) -> Lanes:
    """Each peak is the cosine's polynomial, 1 minus a little, so it is exact and is never exceeded."""
    quadrant, r = _reduce(x, quarter_turns)
    odd, square = _is_odd(quadrant), r * r
    coefficients = [odd.select(x.like(cosine), sine) for cosine, sine in zip(COS[x.bits], SIN[x.bits])]
    factor = polynomial(square, (1, *coefficients))
    sign = (quadrant << (x.bits - 2)) & (1 << (x.bits - 1))
    return from_bits(bits_of(odd.select(factor, factor * r)) ^ sign)


def sin(x: Lanes) -> Lanes:
    return _too_large(x).rarely_call("sin", [x], _sine(x, 0))


def cos(x: Lanes) -> Lanes:
    return _too_large(x).rarely_call("cos", [x], _sine(x, 1))


def tan(x: Lanes) -> Lanes:
    quadrant, r = _reduce(x)
    tangent = odd_polynomial(r, r * r, TAN[x.bits])
    return _too_large(x).rarely_call("tan", [x], _is_odd(quadrant).select(-1 / tangent, tangent))


def _folded_arcsin(x: Lanes) -> tuple[Lanes, Lanes]:
    """Whether `|x| > 1/2`; and then half of `arccos(|x|)`, or otherwise `arcsin(|x|)`."""
    size = abs(x)
    outer = size > 0.5
    square = outer.select(size.multiply_add(-0.5, 0.5), x * x)
    return outer, odd_polynomial(outer.select(square.intrinsic("sqrt"), size), square, ARCSIN[x.bits])


def arcsin(x: Lanes) -> Lanes:
    outer, angle = _folded_arcsin(x)
    return with_sign(outer.select(angle.multiply_add(-2, pi / 2), angle), x)


def arccos(x: Lanes) -> Lanes:
    outer, angle = _folded_arcsin(x)
    angle = with_sign(angle, x)
    return outer.select(angle.multiply_add(2, (x < 0).select(x.like(pi), 0)), pi / 2 - angle)


def _first_quadrant(rise: Lanes, run: Lanes) -> Lanes:
    """The angle of a point with no negative coordinate, by one division whose quotient is at most 1/2 in size."""
    steep = rise > run
    short, long = steep.select(run, rise), steep.select(rise, run)
    diagonal = short + short > long  # then measure from the diagonal; the difference below is exact
    slope = diagonal.select(short - long, short) / diagonal.select(short + long, (long == 0).select(1, long))
    angle = odd_polynomial(slope, slope * slope, ARCTAN[rise.bits])
    angle = diagonal.select(angle + pi / 4, angle)
    return steep.select(pi / 2 - angle, angle)


def arctan(x: Lanes) -> Lanes:
    return with_sign(_first_quadrant(abs(x), x.like(1)), x)


def arctan2(y: Lanes, x: Lanes) -> Lanes:
    rise, run = abs(y), abs(x)
    angle = _first_quadrant(rise, run)
    angle = (x.view(f"i{x.dtype.itemsize}") < 0).select(pi - angle, angle)
    return (rise + run == np.inf).rarely_call("atan2", [y, x], with_sign(angle, y))


def radians(x: Lanes) -> Lanes:
    return x * (x.like(pi) / 180)  # NumPy works the factor out in the operand's dtype


def degrees(x: Lanes) -> Lanes:
    return x * (180 / x.like(pi))
