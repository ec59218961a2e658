"""Write jitgraph/ops/coefficients.py: minimax polynomials, and constants split into several floats.

python scripts/fit_coefficients.py
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import mpmath as mp
from mpmath import mpf

mp.mp.prec = 300
PRECISION = {32: 24, 64: 53}
GRID_POINTS = 600
OUTPUT = Path(__file__).parent.parent / "jitgraph" / "ops" / "coefficients.py"


class Fit(NamedTuple):
    """A polynomial P for which `head(x) + factor(x) * P(x)` has the least relative error from `function(x)`."""

    formula: str
    function: Callable[[mpf], mpf]
    head: Callable[[mpf], mpf]
    factor: Callable[[mpf], mpf]
    interval: tuple[mpf, mpf]
    terms: dict[int, int]
    """The number of coefficients, by the bits of the dtype."""


def odd(formula: str, function: Callable[[mpf], mpf], limit: mpf, terms: dict[int, int]) -> Fit:
    """`x + x**3 * P(x**2)`, fitted in the variable `x**2`."""
    return Fit(formula, lambda z: function(mp.sqrt(z)), mp.sqrt, lambda z: z**1.5, (mpf(0), limit**2), terms)


def one(x: mpf) -> mpf:
    return mpf(1)


def identity(x: mpf) -> mpf:
    return x


def square(x: mpf) -> mpf:
    return x * x


# Rounding can leave a reduced argument slightly outside its ideal interval.
HALF_LN2 = mp.ln2 / 2 * 1.0001
QUARTER_PI = mp.pi / 4 * 1.006
FRACTION = (mp.sqrt(0.5) - 1, mp.sqrt(2) - 1)
RATIO = 3 - mp.sqrt(8)  # the largest f / (2 + f) of such a fraction

FITS = {
    "EXP": Fit("exp(r) = 1 + r P(r)", mp.exp, one, identity, (-HALF_LN2, HALF_LN2), {32: 5, 64: 11}),
    "EXP2": Fit("2**r = 1 + r P(r)", lambda r: 2**r, one, identity, (mpf(-0.5), mpf(0.5)), {32: 5, 64: 11}),
    "EXP2_SHORT": Fit("2**r = 1 + r P(r)", lambda r: 2**r, one, identity, (mpf(-0.5), mpf(0.5)), {64: 6}),
    "EXPM1": Fit("expm1(r) = r + r**2 P(r)", mp.expm1, identity, square, (-HALF_LN2, HALF_LN2), {32: 5, 64: 10}),
    "TANH": odd("tanh(r) = r + r**3 P(r**2)", mp.tanh, HALF_LN2 / 2, {32: 2, 64: 6}),
    "LOG1P": Fit("log1p(f) = f + f**2 P(f)", mp.log1p, identity, square, FRACTION, {32: 8}),
    "ARCTANH": odd("arctanh(s) = s + s**3 P(s**2)", mp.atanh, RATIO, {64: 7}),
    "ARCTANH_SHORT": odd("arctanh(s) = s + s**3 P(s**2)", mp.atanh, RATIO, {64: 4}),
    "ARCTANH_TAIL": Fit(
        "arctanh(s) = s + s**3 / 3 + s**5 P(s**2)",
        lambda z: mp.atanh(mp.sqrt(z)),
        lambda z: mp.sqrt(z) + z**1.5 / 3,
        lambda z: z**2.5,
        (mpf(0), RATIO**2),
        {64: 7},
    ),
    "SIN": odd("sin(r) = r + r**3 P(r**2)", mp.sin, QUARTER_PI, {32: 3, 64: 6}),
    "COS": Fit(
        "cos(r) = 1 + r**2 P(r**2)",
        lambda z: mp.cos(mp.sqrt(z)),
        one,
        identity,
        (mpf(0), QUARTER_PI**2),
        {32: 3, 64: 6},
    ),
    "TAN": odd("tan(r) = r + r**3 P(r**2)", mp.tan, QUARTER_PI, {32: 6, 64: 14}),
    "ARCSIN": odd("arcsin(s) = s + s**3 P(s**2)", mp.asin, mpf(0.5), {32: 5, 64: 12}),
    "ARCTAN": odd("arctan(t) = t + t**3 P(t**2)", mp.atan, mpf(0.5), {32: 5, 64: 11}),
    "CBRT": Fit("cbrt(1 + f) = 1 + f P(f)", lambda f: mp.cbrt(1 + f), one, identity, FRACTION, {32: 4, 64: 4}),
}

# For each constant: the significant bits of each part. A short part has an exact product with a whole number.
SPLITS = {
    "LN2": (mp.ln2, {32: (15, 24), 64: (41, 53)}),
    "LOG10_2": (mp.log10(2), {32: (15, 24), 64: (41, 53)}),
    "THIRD": (1 / mpf(3), {64: (53, 53)}),
    "HALF_PI": (mp.pi / 2, {32: (24, 24, 24), 64: (53, 53, 53)}),
    "HALF_PI_SHORT": (mp.pi / 2, {64: (33, 33, 33, 53)}),
}


def rounded(value: mpf, bits: int, direction: str = "n") -> mpf:
    return mp.fadd(value, 0, prec=bits, rounding=direction)


def remez(grid: list[mpf], targets: list[mpf], weights: list[mpf], terms: int) -> tuple[list[mpf], mpf]:
    """The polynomial with the least weighted error on `grid`, and that error, by Remez's exchange."""
    reference = [(len(grid) - 1) * (3 * k + 1) // (3 * terms + 3) for k in range(terms + 1)]
    while True:
        rows = [[grid[i] ** k for k in range(terms)] + [(-1) ** j / weights[i]] for j, i in enumerate(reference)]
        *polynomial, level = mp.lu_solve(rows, [targets[i] for i in reference])
        errors = [(mp.polyval(polynomial[::-1], x) - y) * weight for x, y, weight in zip(grid, targets, weights)]
        sizes = [abs(error) for error in errors]
        if max(sizes) < abs(level) * 1.001:
            return polynomial, max(sizes)
        large = [(error > 0, abs(error), i) for i, error in enumerate(errors) if abs(error) > abs(level) * 0.999999]
        reference = [max(run)[2] for _, run in itertools.groupby(large, lambda point: point[0])]
        while len(reference) > terms + 1:
            reference.pop(0 if sizes[reference[0]] < sizes[reference[-1]] else -1)


def fit_polynomial(fit: Fit, bits: int) -> tuple[list[mpf], mpf]:
    """Round one coefficient at a time, lowest first, and refit the others so that they make up for it."""
    low, high = fit.interval
    grid = [low + (high - low) * (1 - mp.cospi(mpf(i + 0.5) / GRID_POINTS)) / 2 for i in range(GRID_POINTS)]
    targets = [(fit.function(x) - fit.head(x)) / fit.factor(x) for x in grid]
    weights = [abs(fit.factor(x) / fit.function(x)) for x in grid]
    coefficients = []
    for terms in range(fit.terms[bits], 0, -1):
        polynomial, error = remez(grid, targets, weights, terms)
        coefficients.append(rounded(polynomial[0], PRECISION[bits]))
        targets = [(y - coefficients[-1]) / x for x, y in zip(grid, targets)]
        weights = [weight * abs(x) for x, weight in zip(grid, weights)]
    return coefficients, error


def split(value: mpf, lengths: tuple[int, ...]) -> list[mpf]:
    """Parts that add up to `value`. All are positive, so that subtracting zero times each keeps the sign of -0."""
    parts: list[mpf] = []
    for bits in lengths[:-1]:
        parts.append(rounded(value - sum(parts), bits, "d"))
    return [*parts, rounded(value - sum(parts), lengths[-1])]


def table(name: str, rows: dict[int, list[mpf]]) -> Iterator[str]:
    yield f"{name}: Table = {{"
    for bits, numbers in rows.items():
        yield from [f"    {bits}: (", *[f"        {float(number)!r}," for number in numbers], "    ),"]
    yield "}"


def source() -> Iterator[str]:
    yield '"""Written by scripts/fit_coefficients.py. Keys are the bits of the dtype; low degrees come first."""'
    yield "\nTable = dict[int, tuple[float, ...]]"
    for name, fit in FITS.items():
        results = {bits: fit_polynomial(fit, bits) for bits in fit.terms}
        errors = " and ".join(f"{float(error):.1e}" for _, error in results.values())
        low, high = map(float, fit.interval)
        yield f"\n# {fit.formula}, with P on [{low:.3g}, {high:.3g}], to a relative error of {errors}."
        yield from table(name, {bits: coefficients for bits, (coefficients, _) in results.items()})
    for name, (value, lengths) in SPLITS.items():
        sizes = " and ".join(" + ".join(map(str, parts)) for parts in lengths.values())
        yield f"\n# A sum of parts with {sizes} significant bits."
        yield from table(name, {bits: split(value, parts) for bits, parts in lengths.items()})


if __name__ == "__main__":
    OUTPUT.write_text("\n".join(source()) + "\n")
