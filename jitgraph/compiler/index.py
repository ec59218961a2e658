"""Index expressions in a linear normal form, with ranges.

An index is `offset + sum(coefficient * atom)`. An atom is a loop variable, or something that is not linear:
a quotient, a remainder, a minimum or maximum, or a value read from an array. Ranges remove most of those:

    (8 * y + x) // 8   ->   y          where x < 8
    max(y + 1, 0)      ->   y + 1
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

_numbers = itertools.count()


class Atom:
    low: int
    high: int
    variables: frozenset[Variable]
    depth = 0
    """How many operations are nested in it."""

    @property
    def rank(self) -> int:
        """Orders the terms of an index by when their variables were made."""
        return min([variable.number for variable in self.variables], default=-1)


class Variable(Atom):
    """A loop counter that runs from 0 to `extent - 1`."""

    def __init__(self, extent: int) -> None:
        self.extent, self.number = extent, next(_numbers)
        self.low, self.high, self.variables = 0, extent - 1, frozenset([self])

    @property
    def rank(self) -> int:
        return self.number


@dataclass(unsafe_hash=True)
class Operation(Atom):
    op: Literal["//", "%", "&", "min", "max"]
    left: Index
    right: Index
    low: int = field(compare=False)
    high: int = field(compare=False)
    variables: frozenset[Variable] = field(compare=False)

    def __post_init__(self) -> None:
        self.depth = 1 + max([atom.depth for atom, _ in self.left.terms + self.right.terms], default=0)


@dataclass(frozen=True)
class Lookup(Atom):
    """An index that is data: `term` is the loop term that computes it."""

    term: Any
    low: int
    high: int
    variables: frozenset[Variable]


class Index(NamedTuple):
    terms: tuple[tuple[Atom, int], ...] = ()
    offset: int = 0

    def scaled(self, factor: int, shift: int = 0) -> Index:
        """`factor * self + shift`."""
        terms = self.terms if factor == 1 else tuple([(atom, factor * c) for atom, c in self.terms if factor])
        return Index(terms, factor * self.offset + shift)

    def shifted(self, shift: int) -> Index:
        return Index(self.terms, self.offset + shift)

    @property
    def bounds(self) -> tuple[int, int]:
        low = high = self.offset
        for atom, coefficient in self.terms:
            low += coefficient * (atom.low if coefficient > 0 else atom.high)
            high += coefficient * (atom.high if coefficient > 0 else atom.low)
        return low, high

    @property
    def variables(self) -> frozenset[Variable]:
        if len(self.terms) == 1:
            return self.terms[0][0].variables
        return frozenset().union(*[atom.variables for atom, _ in self.terms])

    @property
    def magnitude(self) -> int:
        """A bound on every number that computing it can involve."""
        inner = [part.magnitude for a, _ in self.terms if isinstance(a, Operation) for part in (a.left, a.right)]
        return max([abs(self.offset) + sum([abs(c) * max(-a.low, a.high, 1) for a, c in self.terms]), *inner])

    @property
    def is_linear(self) -> bool:
        return all(isinstance(atom, Variable) for atom, _ in self.terms)

    @property
    def lookups(self) -> list[Lookup]:
        found = []
        for atom, _ in self.terms:
            if isinstance(atom, Operation):
                found += atom.left.lookups + atom.right.lookups
            elif isinstance(atom, Lookup):
                found.append(atom)
        return found

    def within(self, start: int, stop: int) -> bool:
        low, high = self.bounds
        return start <= low and high < stop

    def outside(self, start: int, stop: int) -> bool:
        low, high = self.bounds
        return high < start or stop <= low


Position = tuple[Index, ...]
"""One index for each axis of an array."""

ZERO = Index()


def constant(value: int) -> Index:
    return Index((), value)


def of(atom: Atom | None) -> Index:
    return ZERO if atom is None else Index(((atom, 1),))


def variables_of(position: Position) -> frozenset[Variable]:
    return frozenset().union(*[atom.variables for index in position for atom, _ in index.terms])


def depth_of(position: Position) -> int:
    return max([atom.depth for index in position for atom, _ in index.terms], default=0)


def combine(parts: Iterable[tuple[Index, int]], offset: int = 0) -> Index:
    """`offset + sum(factor * index)`."""
    terms: dict[Atom, int] = {}
    for index, factor in parts:
        offset += factor * index.offset
        for atom, coefficient in index.terms:
            terms[atom] = terms.get(atom, 0) + factor * coefficient
    kept = [term for term in terms.items() if term[1]]
    if len(kept) < 2:
        return Index(tuple(kept), offset)
    total = Index(tuple(sorted(kept, key=lambda term: term[0].rank)), offset)
    for atom, coefficient in kept:  # d * (i // d) + i % d == i
        if isinstance(atom, Operation) and atom.op == "%":
            divisor = atom.right.offset
            whole = quotient(atom.left, divisor)
            if whole.terms and all(terms.get(part) == c * coefficient * divisor for part, c in whole.terms):
                undone = [(of(atom), -coefficient), (whole, -coefficient * divisor), (atom.left, coefficient)]
                rest = [(of(part), c) for part, c in kept]
                return combine(rest + undone, offset)
    return total


def _split(index: Index, divisor: int) -> tuple[Index, Index]:
    """`whole` and `rest` such that `index == divisor * whole + rest`, with `rest` as small as it can be made."""
    whole = tuple([(atom, c // divisor) for atom, c in index.terms if c % divisor == 0])
    rest = Index(tuple([(atom, c) for atom, c in index.terms if c % divisor]), index.offset)
    carried = rest.bounds[0] // divisor
    return Index(whole, carried), rest.shifted(-carried * divisor)


def quotient(index: Index, divisor: int) -> Index:
    whole, rest = _split(index, divisor)
    high = rest.bounds[1] // divisor
    if high == 0:
        return whole
    match rest:
        case Index(((Operation(op="//") as inner, 1),), 0):  # (i // a) // b == i // (a * b)
            part = quotient(inner.left, inner.right.offset * divisor)
        case _:
            part = of(Operation("//", rest, constant(divisor), 0, high, rest.variables))
    return combine([(whole, 1), (part, 1)])


def remainder(index: Index, divisor: int) -> Index:
    rest = _split(index, divisor)[1]
    if rest.bounds[1] < divisor:
        return rest
    return of(Operation("%", rest, constant(divisor), 0, divisor - 1, rest.variables))


def extremum(op: Literal["min", "max"], left: Index, right: Index, known: tuple[int, int] | None = None) -> Index:
    """The lesser or greater of two indices. `known` bounds the result where intervals alone would overshoot."""
    least, most = combine([(left, 1), (right, -1)]).bounds
    if most <= 0 or least >= 0:
        return left if (most <= 0) == (op == "min") else right
    low, high = map(min if op == "min" else max, left.bounds, right.bounds)
    if known:
        low, high = max(low, known[0]), min(high, known[1])
    return of(Operation(op, left, right, low, high, left.variables | right.variables))


def remap(index: Index, length: int, mode: str = "edge") -> Index:
    """The element of an axis that `np.pad` puts at `index`, which may lie beyond either end."""
    if index.within(0, length):
        return index
    if length == 1:
        return ZERO
    if mode == "wrap":
        return remainder(index, length)
    if mode not in ("reflect", "symmetric"):
        return extremum("min", extremum("max", index, ZERO), constant(length - 1))
    repeated = int(mode == "symmetric")  # whether the edge element appears twice
    period = 2 * (length - 1 + repeated)
    if index.within(1 - length, period):
        index = extremum("max", index, index.scaled(-1, -repeated), (0, period))
    else:
        index = remainder(index, period)
    return extremum("min", index, index.scaled(-1, period - repeated), (0, length - 1))


def substitute(index: Index, values: Mapping[Any, Any]) -> Index:
    """Replace variables by indices, and the terms of lookups by other terms, and simplify again."""
    return combine([(_substituted(atom, values), c) for atom, c in index.terms], index.offset)


def _substituted(atom: Atom, values: Mapping[Any, Any]) -> Index:
    if isinstance(atom, Variable):
        return values.get(atom) or of(atom)
    if isinstance(atom, Lookup):
        variables = variables_of(tuple([_substituted(variable, values) for variable in atom.variables]))
        return of(Lookup(values.get(atom.term, atom.term), atom.low, atom.high, variables))
    assert isinstance(atom, Operation)
    left, right = substitute(atom.left, values), substitute(atom.right, values)
    if atom.op == "min" or atom.op == "max":
        return extremum(atom.op, left, right, (atom.low, atom.high))
    return (quotient if atom.op == "//" else remainder)(left, right.offset)


_FUNCTIONS: dict[str, Any] = {"//": np.floor_divide, "%": np.remainder, "min": np.minimum, "max": np.maximum}


def evaluate(index: Index, values: Mapping[Variable, Any]) -> Any:
    """The value of an index that has no lookups, for numbers or arrays of them."""
    total = index.offset
    for atom, coefficient in index.terms:
        if isinstance(atom, Operation):
            value = _FUNCTIONS[atom.op](evaluate(atom.left, values), evaluate(atom.right, values))
        else:
            value = values[atom]  # type: ignore[index]
        total = total + coefficient * value
    return total
