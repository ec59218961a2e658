"""The statements of one loop nest, as Python in the kernel language. Each goes in the outermost loop that it can."""

from __future__ import annotations

import abc
import functools
from collections.abc import Hashable, Iterable
from typing import NamedTuple

import numpy as np

from jitgraph.compiler import index as indices
from jitgraph.compiler import tuning
from jitgraph.compiler.index import Atom, Index, Lookup, Operation, Variable
from jitgraph.compiler.layout import Layout
from jitgraph.compiler.loops import Access, Buffer, Term
from jitgraph.compiler.signature import Signature, type_name
from jitgraph.compiler.vectorise import Nest
from jitgraph.ops import OPS

_LINE_BUDGET = 64
_BAKED_SECOND_OPERAND = {"left_shift", "right_shift", "floor_divide", "remainder", "fmod", "power"}
_NONE: frozenset[Variable] = frozenset()


class Code(NamedTuple):
    text: str
    variables: frozenset[Variable] = _NONE
    is_compound: bool = False
    """Whether it needs parentheses as an operand."""

    @property
    def operand(self) -> str:
        return f"({self.text})" if self.is_compound else self.text


def call(function: str, *arguments: Code | str) -> Code:
    codes = [Code(argument) if isinstance(argument, str) else argument for argument in arguments]
    return Code(f"{function}({', '.join([c.text for c in codes])})", _NONE.union(*[c.variables for c in codes]))


def infix(a: Code, symbol: str, b: Code) -> Code:
    return Code(f"{a.operand} {symbol} {b.operand}", a.variables | b.variables, True)


def total(parts: Iterable[Code]) -> Code:
    parts = list(parts) or [Code("0")]
    text = " + ".join([part.text for part in parts]).replace("+ -", "- ")
    return Code(text, _NONE.union(*[part.variables for part in parts]), len(parts) > 1 or parts[0].is_compound)


def literal(value: np.generic) -> str:
    """Python reads the text as a float64, so a float32's short form serves only if it survives that."""
    if value.dtype.kind != "f":
        return str(int(value))
    return str(value) if value.dtype.type(float(str(value))) == value else repr(float(value))


def _is_baked(term: Term, place: int) -> bool:
    """Whether an operand is a number whose value LLVM makes use of. Its partner must give it a dtype."""
    operand, partner = term.operands[place], term.operands[-1 - place]
    if operand.op != "number" or partner.op == "number":
        return False
    if operand.dtype.kind == "f":
        return term.op == "power" and place == 1 and bool(np.isfinite(operand.detail))
    is_small = abs(int(operand.detail)) <= tuning.SHORT_AXIS
    return (term.op in _BAKED_SECOND_OPERAND and place == 1) or (term.op == "multiply" and is_small)


class Expressions(abc.ABC):
    """Writes a nest's terms into `self.levels`: one list of lines for each loop, and one for before them all."""

    def __init__(
        self,
        nest: Nest,
        names: dict[Variable, str],
        loops: list[Variable],
        signature: Signature,
        layouts: dict[Buffer, Layout],
        target: tuning.Target,
    ) -> None:
        self.nest, self.names, self.signature, self.layouts, self.target = nest, names, signature, layouts, target
        self.depth = {variable: depth for depth, variable in enumerate(loops, 1)}
        self.levels: list[list[str]] = [[] for _ in range(len(loops) + 1)]
        self.lane, self.channels = nest.loop.lane, frozenset(nest.loop.channels)
        self.in_tile = self.channels | ({self.lane} if self.lane else _NONE)
        self.codes: dict[Term, Code] = {}
        self.bound: dict[Hashable, Code] = {}
        self.bases: dict[Hashable, list[tuple[int, Code]]] = {}
        self.checks = False
        self._levels: dict[frozenset[Variable], int] = {}
        self._write_terms()

    @abc.abstractmethod
    def load(self, access: Access, is_widened: bool = False) -> Code: ...

    @functools.cached_property
    def index_type(self) -> str:
        """The integer that holds every index of the nest, and every step on the way to one."""
        found = [address.flat for address in self.nest.addresses.values()]
        found += [term.detail[0] for term in self.nest.terms if term.op in ("index", "within")]
        return "i32" if max(index.magnitude for index in found) < 2**30 and self.nest.loop.size < 2**30 else "i64"

    @property
    def in_lanes(self) -> list[str]:
        """The lines of the loop over the lanes."""
        assert self.lane
        return self.levels[self.depth[self.lane]]

    @property
    def whole_tile(self) -> str:
        """The pattern of a value that differs in every lane and channel."""
        return self.tile(self.nest.interleaved)

    def tile(self, interleaved: bool) -> str:
        return self.signature.pattern(self.nest.lanes, 1, tuple(range(len(self.nest.channel_values))), interleaved)

    @property
    def overlap(self) -> str:
        """How many lanes this vector shares with the one before it."""
        assert self.lane
        return f"{self.names[self.lane]}_step - {self.names[self.lane]}"

    def level(self, code: Code) -> int:
        if code.variables not in self._levels:
            self._levels[code.variables] = max([self.depth.get(variable, 0) for variable in code.variables], default=0)
        return self._levels[code.variables]

    def bind(self, code: Code, stem: str = "v") -> Code:
        """Give a value a name, in the outermost loop that it can be computed in."""
        if code.text.isidentifier() or not (code.is_compound or "(" in code.text or " " in code.text):
            return code
        if code.text not in self.bound:
            name = self.signature.fresh(stem)
            self.levels[self.level(code)].append(f"{name} = {code.text}")
            self.bound[code.text] = Code(name, code.variables)
        return self.bound[code.text]

    # Values

    def _write_terms(self) -> None:
        uses: dict[Term, int] = {}
        narrow = {store.value for store in self.nest.loop.stores}
        for user in self.nest.terms:
            if user.op != "cast" or user.dtype.itemsize < 4:
                narrow.update(user.operands)
            for operand in user.operands:
                uses[operand] = uses.get(operand, 0) + (1 if user.op != "load" else 2)
        for store in self.nest.loop.stores:
            uses[store.value] = uses.get(store.value, 0) + 1
        for term in self.nest.terms:
            if term.op != "number":
                code = self.load(term.detail, term not in narrow) if term.op == "load" else self._term(term)
                self.codes[term] = self.bind(code) if uses[term] > 1 or len(code.text) > _LINE_BUDGET else code

    def value(self, term: Term) -> Code:
        """A term as a tile."""
        if term.op != "number":
            return self.codes[term]
        is_plain = term.detail.tobytes() in (term.dtype.type(0).tobytes(), term.dtype.type(1).tobytes())
        return (
            call(type_name(term.dtype), literal(term.detail)) if is_plain else Code(self.signature.number(term.detail))
        )

    def stored(self, term: Term) -> Code:
        """A term as a store should get it. A store drops high bits itself, at no cost where it shuffles anyway."""
        shuffles = self.channels and not self.nest.interleaved
        if shuffles and term.op == "cast" and not self.codes[term].text.isidentifier():
            (wide,) = term.operands
            if {wide.dtype.kind, term.dtype.kind} <= {"i", "u"} and wide.dtype.itemsize > term.dtype.itemsize:
                return self.value(wide)
        return self.value(term)

    def _term(self, term: Term) -> Code:
        match term.op:
            case "index":
                return call("i64", self.index(*term.detail))
            case "within":
                index, length = term.detail
                if index.variables and index.variables <= self.channels and not index.lookups:
                    inside = [int(0 <= indices.evaluate(index, values) < length) for values in self.nest.channel_values]
                    return call("boolean", self._per_channel(inside))
                return call("within", self.index(index), self.signature.integer("length", length))
        operands = self._operands(term)
        match term.op:
            case "same":
                return operands[0]
            case "cast":
                return call(type_name(term.dtype), operands[0])
            case "convert":
                return call("convert", operands[0], type_name(term.dtype))
            case "pick":
                channel, k = term.detail
                return Code(call("pick", operands[0], str(k), "1").text, operands[0].variables - {channel})
            case "check":
                self.checks = True
                self.levels[self.level(operands[1])].append(f"failed |= fails({operands[1].text})")
                return operands[0]
        symbol = OPS[term.op].symbol if term.op in OPS else ""
        return infix(operands[0], symbol, operands[1]) if symbol else call(term.op, *operands)

    def _operands(self, term: Term) -> list[Code]:
        codes = [Code(literal(x.detail)) if _is_baked(term, n) else self.value(x) for n, x in enumerate(term.operands)]
        deepest = max(map(self.level, codes))
        return [self.bind(code) if self.level(code) < deepest else code for code in codes]

    # Indices

    def _integer(self, value: int, stem: str, use: Hashable = None) -> str:
        is_baked = abs(value) <= (tuning.CHANNELS if self.target.bakes_offsets or stem != "offset" else 0)
        return str(value) if is_baked else self.signature.integer(stem, value, use)

    def _per_channel(self, values: Iterable[int]) -> Code:
        pattern = self.signature.pattern(1, 0, tuple(values), self.nest.interleaved)
        return Code(f"offsets({pattern}, {self.index_type})", self.channels)

    def index(self, index: Index) -> Code:
        """A Python integer, or a tile of them if the index differs between lanes or channels."""
        parts = [self.scaled(atom, coefficient, None) for atom, coefficient in index.terms]
        return total(parts + [Code(self._integer(index.offset, "offset"))] * bool(index.offset))

    def scaled(self, atom: Atom, coefficient: int, use: Hashable) -> Code:
        code = self.atom(atom)
        if coefficient == 1:
            return code
        return Code(f"{self._integer(coefficient, 'pitch', use)} * {code.operand}", code.variables, True)

    def atom(self, atom: Atom) -> Code:
        if atom not in self.bound:
            self.bound[atom] = self.bind(self._atom(atom), "index")
        return self.bound[atom]

    def _atom(self, atom: Atom) -> Code:
        if isinstance(atom, Lookup):
            value = self.value(atom.term)
            return call(self.index_type if value.variables & self.in_tile else "integer", value)
        if atom in self.channels:
            return self._per_channel([values[atom] for values in self.nest.channel_values])
        if isinstance(atom, Variable):
            counter = Code(self.names[atom], atom.variables)
            if atom is not self.lane:
                return counter
            ramp = call("offsets", self.signature.pattern(self.nest.lanes, 1, (0,), False), self.index_type)
            return infix(ramp, "+", counter)
        assert isinstance(atom, Operation)
        left = self.index(atom.left)
        if atom.op in ("min", "max"):
            return call(atom.op, left, self.index(atom.right))
        divisor = atom.right.offset
        if atom.op == "&":
            return infix(left, "&", Code(self.signature.integer("mask", divisor)))
        right = str(divisor) if divisor <= tuning.SHORT_AXIS else self.signature.integer("length", divisor)
        return call("quotient" if atom.op == "//" else "modulo", left, right)
