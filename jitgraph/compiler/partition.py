"""Loops are cut where an array changes from one piece to another, so that no inner loop asks which piece it is in.

for x < n:  out[x] = a[x] if x < m else b[x - m]      ->      for x < m:      out[x] = a[x]
                                                              for x < n - m:  out[m + x] = b[x]
"""

from __future__ import annotations

import dataclasses
import itertools
from typing import Any

import numpy as np

from jitgraph.compiler import index as indices
from jitgraph.compiler import tuning
from jitgraph.compiler.index import Variable
from jitgraph.compiler.loops import Access, HandOver, Loop, Stage, Store, Term, looked_up


def partition(steps: list[Stage | HandOver]) -> list[Stage | HandOver]:
    result: list[Stage | HandOver] = []
    for step in steps:
        if isinstance(step, HandOver):
            result.append(step)
            continue
        for loops in _cut_rows(step.loops):
            loops = [piece for loop in loops for piece in _cut(loop, loop.lane, tuning.CHANNELS)]
            # Loops can share a stage only by sharing its rows.
            result += [Stage(part, step.reason) for part in ([loops] if loops[0].outer else [[x] for x in loops])]
    return result


def _cut_rows(loops: list[Loop]) -> list[list[Loop]]:
    """Bands of rows become stages of their own, unless that would keep a temporary out of a ring."""
    first = loops[0]
    if len(loops) == 1 and all(not store.access.buffer.is_temporary for store in first.stores):
        for variable in first.outer:
            edges = sorted(cut for cut in first.cuts.get(variable, ()) if 0 < cut < variable.extent)
            widths = [stop - start for start, stop in itertools.pairwise([0, *edges, variable.extent])]
            is_short = variable.extent <= tuning.SHORT_AXIS and variable is not first.outer[-1]
            narrow = 0 if is_short else min(tuning.SHORT_AXIS, variable.extent // tuning.SHORT_AXIS + 2)
            if sum(width > narrow for width in widths) > 1:
                return [[band] for band in _cut(first, variable, min(narrow, tuning.CHANNELS))]
    return [loops]


def _cut(loop: Loop, variable: Variable | None, narrow: int) -> list[Loop]:
    if variable not in loop.cuts:
        return [loop]
    assert variable
    edges = sorted({0, variable.extent} | {cut for cut in loop.cuts[variable] if 0 < cut < variable.extent})
    # Each tap of a stencil has its own boundary. One general piece serves for all of a narrow border.
    inner = [b for a, b, c in zip(edges, edges[1:], edges[2:]) if max(b - a, c - b) > narrow]
    if not inner or len(inner) > tuning.INLINED_PIECES:
        return [loop]
    return [_piece(loop, variable, *ends) for ends in itertools.pairwise([0, *inner, variable.extent])]


def _piece(loop: Loop, variable: Variable, start: int, stop: int) -> Loop:
    """The loop for `start <= variable < stop`, simplified in the light of that range."""
    part = Variable(stop - start) if stop - start > 1 else None
    new: dict[Any, Any] = {variable: indices.of(part).shifted(start)}

    def moved(access: Access) -> Access:
        return Access(access.buffer, tuple([indices.substitute(index, new) for index in access.position]))

    for term in loop.terms():
        operands = tuple([new[operand] for operand in term.operands])
        if term.op == "load":
            new[term] = Term("", term.dtype).load(*moved(term.detail))
        elif term.op == "index":
            index = indices.substitute(term.detail[0], new)
            new[term] = Term("index", term.dtype, looked_up((index,)), (index,))
        elif term.op == "within":
            index, length = indices.substitute(term.detail[0], new), term.detail[1]
            is_settled = index.within(0, length) or index.outside(0, length)
            answer = Term("number", term.dtype, (), np.bool_(index.within(0, length)))
            new[term] = answer if is_settled else Term("within", term.dtype, looked_up((index,)), (index, length))
        else:
            new[term] = _settled(term.op, operands) or Term(term.op, term.dtype, operands, term.detail)
    return dataclasses.replace(
        loop,
        outer=[part if v is variable else v for v in loop.outer if part or v is not variable],  # type: ignore[misc]
        lane=part if loop.lane is variable else loop.lane,
        stores=[Store(moved(store.access), new[store.value], store.fold) for store in loop.stores],
    )


def _settled(op: str, operands: tuple[Term, ...]) -> Term | None:
    """The outcome of a choice whose condition is known."""
    if op == "where" and operands[0].op == "number":
        return operands[1] if operands[0].detail else operands[2]
    if op == "bitwise_and" and operands[0].dtype == bool:
        for known, other in (operands, operands[::-1]):
            if known.op == "number":
                return other if known.detail else known
    return None
