"""Rules for the operations whose result is exact, so that it must have NumPy's bits."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from jitgraph.ops.floats import format_of, product_minus, with_sign

if TYPE_CHECKING:
    from jitgraph.ops.lanes import Lanes


def add(a: Lanes, b: Lanes) -> Lanes:
    return a | b if a.dtype.kind == "b" else a + b


def multiply(a: Lanes, b: Lanes) -> Lanes:
    return a & b if a.dtype.kind == "b" else a * b


def lesser(a: Lanes, b: Lanes) -> Lanes:
    """`b` when either is NaN, which is what one machine instruction gives."""
    return (a < b).select(a, b)


def greater(a: Lanes, b: Lanes) -> Lanes:
    """`b` when either is NaN."""
    return (a > b).select(a, b)


def minimum(a: Lanes, b: Lanes) -> Lanes:
    return (a != a).select(a, lesser(a, b))


def maximum(a: Lanes, b: Lanes) -> Lanes:
    return (a != a).select(a, greater(a, b))


def fmin(a: Lanes, b: Lanes) -> Lanes:
    return (b != b).select(a, lesser(a, b))


def fmax(a: Lanes, b: Lanes) -> Lanes:
    return (b != b).select(a, greater(a, b))


def sign(a: Lanes) -> Lanes:
    return (a > 0).select(1, (a < 0).select(-1, (a != a).select(a, 0)))


def _integer_division(a: Lanes, b: Lanes) -> tuple[Lanes, Lanes]:
    """C's quotient and remainder, made total: both are 0 for `b == 0`, and `MIN / -1` wraps."""
    negating = b == -1 if a.dtype.kind == "i" else b != b
    divisor = ((b == 0) | negating).select(1, b)
    quotient = a.quotient(divisor)
    return (b == 0).select(0, negating.select(-a, quotient)), a - quotient * divisor


def fmod(a: Lanes, b: Lanes) -> Lanes:
    if a.dtype.kind != "f":
        return _integer_division(a, b)[1]
    # A quotient small enough to be a whole float is right or 1 too large, and either leaves an exact remainder.
    top, bottom = abs(a), abs(b)
    quotient = (top / bottom).intrinsic("trunc")
    rest = -product_minus(quotient, bottom, top)
    ordinary = (quotient < 1 / format_of(a).epsilon) & (abs(rest) < np.inf)
    return (~ordinary).rarely_call("fmod", [a, b], with_sign((rest < 0).select(rest + bottom, rest), a))


def _crosses_zero(rest: Lanes, b: Lanes) -> Lanes:
    """Where truncated division and floored division differ."""
    return (rest != 0) & ((rest < 0) != (b < 0))


def remainder(a: Lanes, b: Lanes) -> Lanes:
    rest = fmod(a, b)
    floored = _crosses_zero(rest, b).select(rest + b, rest)
    return (rest == 0).select(with_sign(a.like(0), b), floored) if a.dtype.kind == "f" else floored


def floor_divide(a: Lanes, b: Lanes) -> Lanes:
    if a.dtype.kind != "f":
        quotient, rest = _integer_division(a, b)
        return quotient - _crosses_zero(rest, b).convert(a.dtype)
    rest = fmod(a, b)
    nearly = (a - rest) / b - _crosses_zero(rest, b).convert(a.dtype)
    whole = nearly.intrinsic("floor")
    whole = (nearly - whole > 0.5).select(whole + 1, whole)
    return (b == 0).select(a / b, (nearly == 0).select(with_sign(a.like(0), a / b), whole))


def _too_far(count: Lanes) -> Lanes:
    return count.view(f"u{count.dtype.itemsize}") >= count.bits


def left_shift(a: Lanes, count: Lanes) -> Lanes:
    return _too_far(count).select(0, a << count)


def right_shift(a: Lanes, count: Lanes) -> Lanes:
    return _too_far(count).select(a >> (a.bits - 1) if a.dtype.kind == "i" else 0, a >> count)


def integer_power(base: Lanes, exponent: Lanes) -> Lanes:
    """Square and multiply until no lane has an exponent bit left. A negative exponent is checked elsewhere."""
    builder = base.builder
    start = [base.like(1), base, exponent.view(f"u{base.dtype.itemsize}")]
    before, loop, done = builder.block, builder.append_basic_block(), builder.append_basic_block()
    builder.branch(loop)
    builder.position_at_end(loop)
    carried = result, square, bits = [lanes.holding(builder.phi(lanes.value.type)) for lanes in start]
    following = [((bits & 1) != 0).select(result * square, result), square * square, bits >> 1]
    for variable, first, later in zip(carried, start, following):
        variable.value.add_incoming(first.value, before)
        variable.value.add_incoming(later.value, loop)
    builder.cbranch((following[2] != 0).any(), loop, done)
    builder.position_at_end(done)
    return following[0]


def staging_type(target: np.dtype) -> np.dtype:
    """The signed integer that a float passes through on its way to `target`."""
    return np.dtype(np.int32 if np.can_cast(target, np.int32) else np.int64)


def cast(a: Lanes, target: np.dtype) -> Lanes:
    """`astype`. A float is truncated and then wraps; one that the staging type cannot hold is its minimum."""
    if a.dtype.kind != "f" or target.kind in "fb":
        return a.convert(target)
    staging = staging_type(target)
    limit = 1 << (8 * staging.itemsize - 1)
    result = (abs(a) < limit).select(a.convert(staging), -limit).convert(target)
    if target == np.uint64:
        return ((a >= limit) & (a < 2 * limit)).select(a.convert(target), result)
    return result
