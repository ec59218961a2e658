"""A reduction as accumulators: vectors of them in the loop, folded across their lanes after it."""

from __future__ import annotations

from math import prod

import numpy as np

from jitgraph.compiler import tuning
from jitgraph.compiler.expressions import Code, Expressions, call, literal
from jitgraph.compiler.loops import Store
from jitgraph.compiler.ranges import limits
from jitgraph.compiler.signature import type_name
from jitgraph.compiler.vectorise import Nest


class Fold:
    """The lines of one reduction: before its loops, within them, and the value after them."""

    def __init__(self, store: Store, nest: Nest, statements: Expressions) -> None:
        loop, signature, op, dtype = nest.loop, statements.signature, store.fold, store.value.dtype
        is_along = loop.lane in loop.reducing
        pattern = statements.whole_tile
        neutral = f"{type_name(dtype)}({literal(_identity(op, dtype))})"
        self.identity = f"spread({neutral}, {pattern})"
        self.total = self.part = signature.fresh("total")
        self.start = [f"{self.total} = {self.identity}"]
        value = statements.value(store.value)
        if op.startswith("arg"):
            place, wins = signature.fresh("place"), signature.fresh("wins")
            value, (counter,) = statements.bind(value), loop.reducing
            self.start.append(f"{place} = spread({statements.index_type}(0), {pattern})")
            self.step = [
                f"{wins} = {op}_improves({value.text}, {self.total})",
                f"{self.total} = where({wins}, {value.text}, {self.total})",
                f"{place} = where({wins}, {statements.atom(counter).text}, {place})",
            ]
            best = "minimum" if op == "argmin" else "maximum"
            self.result = call("i64", f"first_place({best}, {self.total}, {place})" if is_along else place)
            return
        if is_along and nest.lanes > 1 and op in ("add", "multiply"):
            x = statements.names[loop.lane]  # type: ignore[index]
            value = call("unrepeated", value, f"{x}_step - {x}", neutral, pattern)
        if op == "add" and dtype.kind == "f":
            op = "accumulate"
            if is_along or prod([variable.extent for variable in loop.reducing]) > 2 * tuning.SUMMED_IN_SEQUENCE:
                self.part = signature.fresh("part")
        self.step = [f"{self.part} = {op}({self.part}, {value.text})"]
        self.result = Code(self.total)
        if is_along:
            self.result = call("fold", op, self.result)
        if any(channel in loop.reducing for channel in loop.channels):
            self.result = call("fold_channels", op, self.result)


def _identity(op: str, dtype: np.dtype) -> np.generic:
    low, high, _ = limits(dtype)
    return dtype.type({"add": 0, "multiply": 1, "minimum": high, "argmin": high, "maximum": low, "argmax": low}[op])
