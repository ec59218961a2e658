"""What the transcendental rules are made of: polynomials, the fields of a float, and arithmetic without error.

Each rule is written once for float32 and float64, and is within 4 ULP with or without fused multiply-add.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from jitgraph.ops.lanes import Lanes, Operand


class Format(NamedTuple):
    """The layout of a float dtype."""

    fraction_bits: int
    bias: int

    @property
    def epsilon(self) -> float:
        return 2.0**-self.fraction_bits

    @property
    def smallest_normal(self) -> float:
        return 2.0 ** (1 - self.bias)


def format_of(x: Lanes) -> Format:
    return Format(23, 127) if x.bits == 32 else Format(52, 1023)


def bits_of(x: Lanes) -> Lanes:
    return x.view(f"u{x.dtype.itemsize}")


def from_bits(bits: Lanes) -> Lanes:
    return bits.view(f"f{bits.dtype.itemsize}")


def encoded(number: float, model: Lanes) -> int:
    """The bits of `number` in the dtype of `model`."""
    return int(np.array(number, model.dtype).view(f"u{model.dtype.itemsize}"))


def with_sign(size: Lanes, sign: Lanes) -> Lanes:
    return size.intrinsic("copysign", sign)


def at_most(x: Lanes, limit: Operand) -> Lanes:
    """One instruction, which lets a NaN through."""
    return (x > limit).select(limit, x)


def at_least(x: Lanes, limit: Operand) -> Lanes:
    return (x < limit).select(limit, x)


def polynomial(x: Lanes, coefficients: Sequence[Operand]) -> Lanes:
    """Horner's rule, lowest degree first. A kernel is several registers wide, which hides its latency."""
    total = x.like(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total = total.multiply_add(x, coefficient)
    return total


def odd_polynomial(x: Lanes, square: Lanes, coefficients: Sequence[float]) -> Lanes:
    """`x + x**3 * P(x**2)`. The leading term is added last, so the polynomial's rounding errors hardly count."""
    return (x * square).multiply_add(polynomial(square, coefficients), x)


class Whole(NamedTuple):
    """A whole number, both as a float and in the low bits of an unsigned integer, where an offset is added to it."""

    value: Lanes
    bits: Lanes

    def power_of_two(self) -> Lanes:
        """The float whose exponent field is `bits`."""
        return from_bits(self.bits << format_of(self.value).fraction_bits)


def nearest_whole(x: Lanes, factor: Operand = 1, offset: int = 0) -> Whole:
    """Round `x * factor` by adding a number so large that floats near it are 1 apart."""
    shifter = 1.5 / format_of(x).epsilon + offset
    shifted = x.multiply_add(factor, shifter)
    return Whole(shifted - shifter, bits_of(shifted))


def scale(x: Lanes, exponent: Whole) -> Lanes:
    """`x * 2**exponent`, for an exponent with twice the bias as its offset.

    The power is applied in two halves, so that the result can overflow, or round to a subnormal number.
    """
    fraction_bits = format_of(x).fraction_bits
    half = (exponent.bits >> 1) << fraction_bits
    return x * from_bits(half) * from_bits((exponent.bits << fraction_bits) - half)


def split_normal(x: Lanes, scaled_by: Operand = 0) -> tuple[Lanes, Lanes]:
    """`e` and `m` with `x == 2**(e + scaled_by) * m` and `m` between the square roots of 1/2 and 2.

    A number that is not positive and normal gets an exponent at least as large in size as the bias.
    """
    layout, lowest = format_of(x), encoded(0.5**0.5, x)
    moved = bits_of(x) + (encoded(1, x) - lowest)
    mantissa = from_bits((moved & ((1 << layout.fraction_bits) - 1)) + lowest)
    # Most CPUs cannot convert 64-bit integers, so the field becomes the low bits of a large float instead.
    shifter = 1 / layout.epsilon
    field = from_bits((moved >> layout.fraction_bits) | encoded(shifter, x))
    return field - (x.like(scaled_by) + (shifter + layout.bias)), mantissa


def split(x: Lanes) -> tuple[Lanes, Lanes]:
    """`split_normal` for any positive finite number."""
    layout = format_of(x)
    subnormal = x < layout.smallest_normal
    return split_normal(
        subnormal.select(x * (1 / layout.epsilon), x), subnormal.select(x.like(layout.fraction_bits), 0)
    )


def exact_sum(larger: Lanes, smaller: Lanes) -> tuple[Lanes, Lanes]:
    """The rounded sum and its error. `larger` is zero or at least as large in size as `smaller`."""
    total = larger + smaller
    return total, smaller - (total - larger)


def _halves(x: Lanes) -> tuple[Lanes, Lanes]:
    """Veltkamp's split into two numbers of half the precision, whose products are exact."""
    spread = x * (2.0 ** (format_of(x).fraction_bits // 2 + 1) + 1)
    high = spread - (spread - x)
    return high, x - high


def exact_product(a: Lanes, b: Lanes) -> tuple[Lanes, Lanes]:
    """The rounded product and its error, where nothing is near overflow or underflow."""
    product = a * b
    if a.has_fma:
        return product, a.intrinsic("fma", b, -product)
    (a_high, a_low), (b_high, b_low) = _halves(a), _halves(b)
    return product, a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low


def product_minus(a: Lanes, b: Lanes, nearby: Lanes) -> Lanes:
    """`a * b - nearby`, without the rounding of the product that the cancellation would magnify."""
    if a.has_fma:
        return a.intrinsic("fma", b, -nearby)
    product, error = exact_product(a, b)
    return product - nearby + error
