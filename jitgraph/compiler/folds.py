"""A reduction as accumulators: vectors of them in the loop, folded across their lanes after it."""

from __future__ import annotations

from math import prod

import numpy as np

from jitgraph.compiler import tuning
from jitgraph.compiler.accesses import Statements
from jitgraph.compiler.expressions import Code, call, literal
from jitgraph.compiler.loops import Store
from jitgraph.compiler.ranges import limits
from jitgraph.compiler.signature import type_name
from jitgraph.compiler.vectorise import Nest


class Fold:
    """The lines of one reduction: before its loops, within them, and the value to store after them."""

    def __init__(self, store: Store, statements: Statements) -> None:
        nest = statements.nest
        self.loop, self.statements, self.op = nest.loop, statements, store.fold
        self.is_along = nest.loop.lane in nest.loop.reducing
        self.overlaps = self.is_along and nest.lanes > 1
        self.start: list[str] = []
        self.step: list[str] = []
        self.result: Code | None = None
        self.parts: list[str] = []
        """Accumulators, each of which takes `run` terms and is then added to the one before it."""
        self.run = tuning.SUMMED_IN_SEQUENCE * (4 if store.value.op == "product" and nest.loop.channels else 1)
        value, dtype = statements.value(store.value), store.value.dtype
        if self.op == "count":
            spare = statements.signature.number(dtype.type(store.access.buffer.shape[1] - 1))
            self.step.append(statements.tally(store.access, self._unrepeated(value, spare)))
            return
        neutral = f"{type_name(dtype)}({literal(_identity(self.op, dtype))})"
        self.identity = f"spread({neutral}, {statements.whole_tile})"
        self.parts.append(statements.signature.fresh("total"))
        self.start.append(f"{self.parts[0]} = {self.identity}")
        if self.op.startswith("arg"):
            self._find(statements.bind(value))
        elif self.op == "add" and dtype.kind == "f":
            self.parts += [statements.signature.fresh("part") for _ in range(self._further_levels(nest))]
            self._accumulate("accumulate", self._unrepeated(value, neutral))
        else:
            self._accumulate(self.op, self._unrepeated(value, neutral) if self.op in ("add", "multiply") else value)

    def _unrepeated(self, value: Code, neutral: str) -> Code:
        if self.overlaps:
            return call("unrepeated", value, self.statements.overlap, neutral, self.statements.whole_tile)
        return call("spread", value, self.statements.whole_tile) if self.op == "count" else value

    def _accumulate(self, op: str, value: Code) -> None:
        # The value comes first, so that the test for NaN in a minimum or maximum does not wait for the accumulator.
        self.step.append(f"{self.parts[-1]} = {op}({value.text}, {self.parts[-1]})")
        self.result = call("fold", op, self.parts[0]) if self.is_along else Code(self.parts[0])
        if any(channel in self.loop.reducing for channel in self.loop.channels):
            self.result = call("fold_channels", op, self.result)

    def _find(self, value: Code) -> None:
        statements, (best,), (counter,) = self.statements, self.parts, self.loop.reducing
        place, wins = statements.signature.fresh("place"), statements.signature.fresh("wins")
        self.start.append(f"{place} = spread({statements.index_type}(0), {statements.whole_tile})")
        self.step += [
            f"{wins} = {self.op}_improves({value.text}, {best})",
            f"{best} = where({wins}, {value.text}, {best})",
            f"{place} = where({wins}, {statements.atom(counter).text}, {place})",
        ]
        op = "minimum" if self.op == "argmin" else "maximum"
        self.result = call("i64", f"first_place({op}, {best}, {place})" if self.is_along else place)

    def _further_levels(self, nest: Nest) -> int:
        loop = self.loop
        if not self.is_along and prod([variable.extent for variable in loop.reducing]) <= 2 * self.run:
            return 0
        innermost = 2 * loop.block.size if loop.block else loop.nesting[-1].extent
        steps, levels = innermost // (nest.lanes if self.is_along else 1), 1
        while steps > 4 * self.run ** (levels + 1):
            levels += 1
        return levels


def _identity(op: str, dtype: np.dtype) -> np.generic:
    low, high, _ = limits(dtype)
    return dtype.type({"add": 0, "multiply": 1, "minimum": high, "argmin": high, "maximum": low, "argmax": low}[op])
